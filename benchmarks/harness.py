"""What every benchmark shares: timing a whole process, and reporting with the hardware named."""

import contextlib
import importlib.metadata
import json
import os
import platform
import resource
import shlex
import subprocess
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

from benchmarks.meters import POLL_S, Meter, Usage, cards
from ray_pipeline.errors import VorbaError

LIBRARIES = ("torch", "transformers", "ray", "faster-whisper", "ctranslate2", "pyannote.audio")
ROOT = Path(__file__).parents[1]


def run_timed(command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> Usage:
    """Run a command to its end, start-up included. Its output goes to standard error."""
    cards()  # found before the clock starts
    process = subprocess.Popen(command, env={**os.environ, **(env or {})}, stdout=sys.stderr)
    meter = Meter(process.pid)
    while process.returncode is None:
        meter.sample()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(POLL_S)
    if process.returncode:
        shown = textwrap.shorten(shlex.join(map(str, command)), 200)
        raise VorbaError(f"exit status {process.returncode} from {shown}")
    return meter.usage()


def own_peak_gb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def machine() -> dict[str, Any]:
    cpu_lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(": ")[2] for line in cpu_lines if line.startswith("model name")]
    torch = sys.modules.get("torch")
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[library] = importlib.metadata.version(library)
    return {
        "cpu": names[0] if names else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
        "gpu": torch.cuda.get_device_name() if torch and torch.cuda.is_available() else None,
        "versions": versions,
    }


def report(results: Mapping[str, Any]) -> None:
    """Print the results as a table, then as one last line of JSON."""
    everything = {**results, "machine": machine()}
    rows = list(_rows(everything))
    width = max(len(name) for name, _ in rows)
    for name, value in rows:
        shown = f"{value:.4g}" if isinstance(value, float) else value
        print(f"{name:<{width}}  {shown}")
    print(json.dumps(everything), flush=True)


def _rows(results: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in results.items():
        if isinstance(value, Mapping):
            yield from _rows(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
