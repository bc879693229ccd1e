"""Vorba's counters, which Ray exports to Prometheus as `ray_vorba_*_total`.

They may be called from the driver or a worker. Without Ray they do nothing.
"""

import functools
import sys
from collections.abc import Mapping
from typing import Any

COUNTERS = {
    "vorba_audio_hours": ("stage", "Hours of audio that have passed a stage"),
    "vorba_busy_seconds": ("stage", "Seconds that a stage's workers have spent working"),
    "vorba_rejects": ("reason", "Inputs and clips that were rejected"),
}


def record_stage(stage: str, audio_s: float, busy_s: float) -> None:
    _add("vorba_audio_hours", stage, audio_s / 3600)
    _add("vorba_busy_seconds", stage, busy_s)


def record_rejects(counts: Mapping[str, int]) -> None:
    for reason, count in counts.items():
        _add("vorba_rejects", reason, count)


def _add(name: str, label: str, amount: float) -> None:
    ray = sys.modules.get("ray")
    if amount > 0 and ray and ray.is_initialized():  # Ray refuses to add zero
        _counter(name).inc(float(amount), {COUNTERS[name][0]: str(label)})


@functools.cache
def _counter(name: str) -> Any:
    from ray.util.metrics import Counter

    label, description = COUNTERS[name]
    return Counter(name, description, tag_keys=(label,))
