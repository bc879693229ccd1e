"""Arithmetic on stretches of speech."""

import bisect
import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ray_pipeline.records import Seconds, Span, Turn

STRETCH_S = 6.0  # the longest stretch that gets one similarity
MIN_STRETCH_S = 1.0  # less speech than this says little about who speaks
PHRASE_GAP_S = 0.5


def runs(flags: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The first index of each run of true values, and the index after it."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def merged(spans: Iterable[Span], gap_s: Seconds = 0.0) -> list[Span]:
    """In order, with those that overlap or lie within `gap_s` of each other joined."""
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if joined and span.start - joined[-1].end <= gap_s:
            joined[-1] = Span(joined[-1].start, max(joined[-1].end, span.end))
        else:
            joined.append(span)
    return joined


def stretches(span: Span) -> list[Span]:
    """Equal parts of at most STRETCH_S."""
    parts = max(1, math.ceil(span.duration / STRETCH_S))
    edges = np.linspace(span.start, span.end, parts + 1).tolist()
    return [Span(start, end) for start, end in itertools.pairwise(edges)]


def middle(spans: Sequence[Span], seconds: Seconds) -> list[Span]:
    """The `seconds` at the middle of these spans, pauses not counted."""
    skip = max(0.0, (sum(span.duration for span in spans) - seconds) / 2)
    kept = []
    for span in spans:
        start, end = span.start + max(0.0, skip), min(span.end, span.start + skip + seconds)
        if end > start:
            kept.append(Span(start, end))
        skip -= span.duration
    return kept


def phrases(speech: Sequence[Span]) -> list[Span]:
    """Speech spans, each one that is too short to judge joined to a close neighbour."""
    joined: list[Span] = []
    for span in speech:
        close = joined and span.start - joined[-1].end <= PHRASE_GAP_S
        if close and min(span.duration, joined[-1].duration) < 2 * MIN_STRETCH_S:
            joined[-1] = Span(joined[-1].start, span.end)
        else:
            joined.append(span)
    return joined


def spoken_alone(turns: Iterable[Turn], others: Iterable[Turn]) -> list[Span]:
    """The parts of `turns` that none of `others` overlaps."""
    blocked = merged(Span(turn.start, turn.end) for turn in others)
    ends = [span.end for span in blocked]
    alone = []
    for span in merged(Span(turn.start, turn.end) for turn in turns):
        start = span.start
        for block in itertools.islice(blocked, bisect.bisect_right(ends, start), None):
            if block.start >= span.end:
                break
            alone.append(Span(start, block.start))
            start = block.end
        alone.append(Span(start, span.end))
    return [span for span in alone if span.duration > 0]
