"""Rejects as a running build sees them, for its metrics. Publishing has the last word."""

from collections import Counter
from collections.abc import Mapping, Sequence

import pyarrow as pa

from ray_pipeline.clips.filters import FILTERS, failures, with_text_measurements
from ray_pipeline.records import Clip, Ending, Piece

_STORED = {"start", "end", *(rule.measurement for rule in FILTERS)} - {
    "length_s",
    "word_count",
    "cps",
}


def count_rejects(
    pieces: Sequence[Piece], endings: Sequence[Ending], limits: Mapping[str, float | None]
) -> Counter[str]:
    """By reason. Those that need the whole corpus, such as duplicates, are not known yet."""
    clips = [clip for piece in pieces for clip in piece.clips]
    reasons = [clip.reason for clip in clips]
    for rule, failing in failures(_measurements(clips), limits).items() if clips else ():
        reasons = [
            reason or (rule.reason if fails else None)
            for reason, fails in zip(reasons, failing, strict=True)
        ]
    return Counter(filter(None, (*reasons, *(ending.reason for ending in endings))))


def _measurements(clips: Sequence[Clip]) -> pa.Table:
    columns = {
        name: pa.array(
            [getattr(clip if hasattr(clip, name) else clip.quality, name) for clip in clips],
            pa.float64(),
        )
        for name in _STORED
    }
    texts = [clip.text_normalized for clip in clips]
    return with_text_measurements(pa.table(columns | {"text_normalized": texts}))
