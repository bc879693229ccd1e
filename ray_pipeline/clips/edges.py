"""Where a clip can start and end without cutting into speech, judged by the sound alone.

Every model completes a word that was cut off, so no second reading can tell.
"""

import numpy as np

from ray_pipeline.asr.levels import FRAME_S, Levels, decibels, frame_power, running_db
from ray_pipeline.records import Piece, Samples, Seconds

EDGE_S = 0.08
QUIET_DB = 20.0  # under the loud level
_LOUD_QUANTILE = 0.95
_ATTACK_DB = 10.0  # how much quieter a first 10 ms must be to pass for a quiet edge
_CONTEXT_S = 2.0
_SLACK_S = 0.25  # how far past its margin an edge may move to find quiet
_DB_PER_S = 30.0  # what that move must gain


def edge_db(samples: Samples) -> float:
    """How far the louder of a clip's two edges lies under its loud level."""
    power = frame_power(samples)
    if not len(power):
        return 0.0
    levels = running_db(power, EDGE_S)
    # A tightly trimmed file starts with a sudden but whole sound. No sound ends that suddenly.
    onset = min(levels[0], decibels(power[:1])[0] + _ATTACK_DB)
    return _loud_db(power) - float(max(onset, levels[-1]))


def _loud_db(power: Levels) -> float:
    return float(decibels(np.quantile(power, [_LOUD_QUANTILE]))[0])


class Envelope:
    """A piece's loudness over time."""

    def __init__(self, piece: Piece) -> None:
        self._start, self._end = piece.start, piece.end
        self._power = frame_power(piece.samples())

    def end_after(self, speech_end: Seconds, margin_s: Seconds, limit: Seconds) -> Seconds:
        """A quiet place to end, a margin after speech and no later than `limit`."""
        first = min(speech_end + margin_s, limit)
        levels = self._levels(first - EDGE_S, min(first + _SLACK_S, limit), EDGE_S)
        return min(first + _best_step(levels), limit)

    def start_before(self, speech_start: Seconds, margin_s: Seconds, limit: Seconds) -> Seconds:
        """A quiet place to start, a margin before speech and no earlier than `limit`."""
        last = max(speech_start - margin_s, limit)
        levels = self._levels(max(last - _SLACK_S, limit), last + EDGE_S, EDGE_S)
        return max(last - _best_step(levels[::-1]), limit)

    def quietest(self, first: Seconds, last: Seconds) -> tuple[Seconds, float]:
        """The best cut between two times, and how far under the loud level its two edges lie."""
        first, last = max(first, self._start + EDGE_S), min(last, self._end - EDGE_S)
        levels = self._levels(first - EDGE_S, last + EDGE_S, EDGE_S)
        width = round(EDGE_S / FRAME_S)
        if len(levels) <= width:
            return min(first, self._end), 0.0
        louder_edge = np.maximum(levels[:-width], levels[width:])
        best = int(louder_edge.argmin())
        loud = _loud_db(self._between(first - _CONTEXT_S, last + _CONTEXT_S))
        return first + best * FRAME_S, loud - float(louder_edge[best])

    def _levels(self, start: Seconds, end: Seconds, width_s: Seconds) -> Levels:
        power = self._between(start, end)
        return running_db(power, width_s) if len(power) else power

    def _between(self, start: Seconds, end: Seconds) -> Levels:
        first, last = (max(0, round((time - self._start) / FRAME_S)) for time in (start, end))
        return self._power[first:last]


def _best_step(levels: Levels) -> Seconds:
    steps = np.arange(len(levels)) * FRAME_S
    return float(steps[(levels + _DB_PER_S * steps).argmin()]) if len(levels) else 0.0
