"""Thresholds on a table of measured clips. A filter gives its reason, and counts follow."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ray_pipeline.records import Reason


@dataclass(frozen=True)
class Filter:
    setting: str
    measurement: str
    keeps: Literal["at least", "at most", "under"]
    reason: Reason

    def fails(self, values: NDArray[np.float64], limit: float | None) -> NDArray[np.bool_]:
        """What was not measured is NaN here, and passes."""
        if limit is None:
            return np.zeros(len(values), bool)
        if self.keeps == "at least":
            return values < limit
        # Nothing is under zero, so that limit is taken to mean "none at all".
        return values >= limit if self.keeps == "under" and limit else values > limit


# A clip that fails several is rejected for the first.
FILTERS = (
    Filter("min_s", "length_s", "at least", Reason.TOO_SHORT),
    Filter("max_s", "length_s", "at most", Reason.TOO_LONG),
    Filter("min_words", "word_count", "at least", Reason.TOO_FEW_WORDS),
    Filter("max_overlap", "overlap", "at most", Reason.OVERLAPPED_SPEECH),
    Filter("min_edge_db", "edge_db", "at least", Reason.CUT_MID_WORD),
    Filter("min_agreement", "agreement", "at least", Reason.READERS_DISAGREE),
    Filter("max_unmatched_words", "unmatched_words", "at most", Reason.READERS_DISAGREE),
    Filter("min_cps", "cps", "at least", Reason.SPEAKING_RATE),
    Filter("max_cps", "cps", "at most", Reason.SPEAKING_RATE),
    Filter("min_snr_db", "snr_db", "at least", Reason.LOW_SNR),
    Filter("max_clipping", "clipping", "under", Reason.CLIPPED),
    Filter("max_silence", "silence", "under", Reason.MOSTLY_SILENT),
    Filter("min_bandwidth_hz", "bandwidth_hz", "at least", Reason.LOW_BANDWIDTH),
)


def measurement(clips: pa.Table, name: str) -> NDArray[np.float64]:
    """A column as numbers, with NaN for null. `length_s` is the clip's length in its source."""
    if name == "length_s":  # rounded, or 31.1 - 1.1 would be longer than 30
        return np.round(measurement(clips, "end") - measurement(clips, "start"), 6)
    return np.asarray(clips[name].to_numpy(), np.float64)


def with_text_measurements(clips: pa.Table) -> pa.Table:
    """Add `word_count` and `cps`, both of the normalised text."""
    text = clips["text_normalized"]
    characters = pc.utf8_length(text).to_numpy()
    words = pc.count_substring(text, " ").to_numpy() + (characters > 0)
    length_s = measurement(clips, "length_s")
    cps = pa.array(characters / np.where(length_s > 0, length_s, np.nan), from_pandas=True)
    return clips.append_column("word_count", pa.array(words, pa.int32())).append_column("cps", cps)


def failures(
    clips: pa.Table, limits: Mapping[str, float | None]
) -> dict[Filter, NDArray[np.bool_]]:
    """Which clips fail each filter that is on. `limits` is keyed by setting."""
    return {
        rule: rule.fails(measurement(clips, rule.measurement), limits[rule.setting])
        for rule in FILTERS
        if limits[rule.setting] is not None
    }
