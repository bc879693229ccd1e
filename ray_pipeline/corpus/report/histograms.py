"""Each measurement's histogram, and the audio that other thresholds would keep."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ray_pipeline.clips.filters import FILTERS, Filter, measurement
from ray_pipeline.corpus.settings import PublishSettings
from ray_pipeline.corpus.verdicts import NONE, REASONS, Codes, Floats, Mask
from ray_pipeline.errors import UsageError
from ray_pipeline.recipes.loading import validated
from ray_pipeline.records import Reason

_BINS = 40
_SIMILARITY = Filter("min_similarity", "speaker_similarity", "at least", Reason.SPEAKER_OUTLIER)
RULES = (*FILTERS, _SIMILARITY)


@dataclass(frozen=True)
class Measure:
    title: str
    unit: str
    meaning: str
    least_step: float = 1e-4


MEASURES = {
    "agreement": Measure("Agreement", "", "How alike the two readings are; 1 is identical."),
    "unmatched_words": Measure("Unmatched words", "", "Words that only one reader heard.", 1),
    "edge_db": Measure("Quiet edges", "dB", "A loud edge means that a word was cut."),
    "length_s": Measure("Length", "s", "Of the clip in its recording."),
    "cps": Measure("Speaking rate", "char/s", "Extremes mean missing or invented text."),
    "snr_db": Measure("Signal to noise", "dB", "Speech against the background."),
    "silence": Measure("Silence", "", "Share of silent frames."),
    "clipping": Measure("Clipping", "", "Share of samples at full scale."),
    "overlap": Measure("Overlap", "", "Share in which a second voice speaks."),
    "speaker_similarity": Measure("Speaker similarity", "", "Of the clip to its speaker's voice."),
    "bandwidth_hz": Measure("Bandwidth", "Hz", "The highest frequency really present.", 100),
    "word_count": Measure("Words", "", "In the normalised text.", 1),
    "flatness": Measure("Spectral flatness", "", "Near 1 is noise. Recorded only."),
}


@dataclass(frozen=True)
class Threshold:
    key: str
    keeps: str
    value: float | None
    choices: list[float | None]  # in rising order of the limit; None is no limit
    kept_s: list[float]  # for each choice, with every other setting as it is


@dataclass(frozen=True)
class Histogram:
    name: str
    measure: Measure
    edges: list[float]
    kept_s: list[float]
    failing_s: list[float]  # rejected, and failing on this measurement
    other_s: list[float]  # rejected for something else only
    median: float
    thresholds: list[Threshold]


def limits_of(settings: PublishSettings) -> dict[str, Any]:
    return settings.filters.model_dump() | {"min_similarity": settings.speakers.min_similarity}


def histograms(clips: pa.Table, reasons: Codes, settings: PublishSettings) -> list[Histogram]:
    """`clips` is everything cut. A measurement that no clip has is left out."""
    limits, length_s = limits_of(settings), measurement(clips, "length_s")
    kept = reasons == NONE
    fails = {r: r.fails(measurement(clips, r.measurement), limits[r.setting]) for r in RULES}
    failed = np.sum(list(fails.values()), axis=0, dtype=np.int8)
    exempt = kept & (failed > 0)  # an imported test set
    movable = kept & ~exempt
    for rule, failing in fails.items():
        movable |= failing & (reasons == REASONS.index(rule.reason))

    charts = []
    for name, measure in MEASURES.items():
        values = measurement(clips, name)
        known = np.isfinite(values)
        if not known.any():
            continue
        rules = [rule for rule in RULES if rule.measurement == name]
        edges = _edges(values[known], [limits[r.setting] for r in rules], measure.least_step)
        bins = np.clip(np.searchsorted(edges, values, "right") - 1, 0, len(edges) - 2)
        failing = np.zeros(len(clips), bool)
        thresholds = []
        for rule in rules:
            failing |= fails[rule]
            decides = movable & (failed == fails[rule])  # no other rule rejects them
            base_s = float(length_s[exempt].sum())
            thresholds.append(_threshold(rule, settings, edges, values, length_s, decides, base_s))
        stacks = (
            np.bincount(bins, length_s * (known & part), len(edges) - 1).round(3).tolist()
            for part in (kept, ~kept & failing, ~kept & ~failing)
        )
        kept_s, failing_s, other_s = stacks
        median = float(np.median(values[known]))
        charts.append(
            Histogram(name, measure, edges.tolist(), kept_s, failing_s, other_s, median, thresholds)
        )
    return charts


def _edges(values: Floats, limits: list[float | None], least_step: float) -> Floats:
    """Round steps that cover the thresholds and all but the rarest values."""
    rarest = np.quantile(values, [0.001, 0.999], method="nearest")
    marks = [*rarest, *(limit for limit in limits if limit is not None)]
    low, high = min(marks), max(marks)
    rough = max((high - low or abs(high) or 1) / _BINS, least_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * m for m in (1, 2, 5, 10) if power * m >= rough * 0.75)
    first, last = (math.floor(round(x / step, 6)) for x in (low, high))
    first = max(first - 3, 0) if first >= 0 else first
    return np.round(np.arange(first, max(last + 2, first + 6)) * step, 8)


def _threshold(
    rule: Filter,
    settings: PublishSettings,
    edges: Floats,
    values: Floats,
    length_s: Floats,
    decides: Mask,
    base_s: float,
) -> Threshold:
    group = "speakers" if rule is _SIMILARITY else "filters"
    now = limits_of(settings)[rule.setting]
    numbers = sorted({*edges.tolist(), *([] if now is None else [now])})
    allowed = [n for n in numbers if _is_valid(settings, group, {rule.setting: n})]
    choices = [None, *allowed] if rule.keeps == "at least" else [*allowed, None]

    # Clips between two neighbouring limits, or right on one, all fare alike.
    values, length_s = values[decides], length_s[decides]
    measured = ~np.isnan(values)
    base_s += float(length_s[~measured].sum())
    values, length_s = values[measured], length_s[measured]
    band = np.searchsorted(numbers, values, "left") + np.searchsorted(numbers, values, "right")
    band_s = np.bincount(band, length_s)
    example = np.zeros(len(band_s))
    example[band] = values
    kept_s = [round(base_s + band_s[~rule.fails(example, limit)].sum(), 3) for limit in choices]
    return Threshold(f"{group}.{rule.setting}", rule.keeps, now, choices, kept_s)


def _is_valid(settings: PublishSettings, group: str, change: Mapping[str, float]) -> bool:
    current = getattr(settings, group)
    try:
        validated(type(current), current.model_dump() | change, group)
    except UsageError:
        return False
    return True
