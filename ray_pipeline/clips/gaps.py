"""What lies between each two words of a piece: a pause, a dip, or running speech."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from ray_pipeline.clips.edges import QUIET_DB, Envelope
from ray_pipeline.records import Piece, Seconds, Span, Turn, Word

_WORD_TIME_ERROR_S = 0.35
_MARK_BONUS_S = {**dict.fromkeys(".?!…", 0.3), **dict.fromkeys(",;:", 0.15)}
_UNREAD_SPEECH_S = 0.8  # speech without words, which no clip should hold
_CLOSING = "\"'”»)]"


@dataclass(frozen=True, slots=True)
class Gap:
    """The place before a word, or after the last."""

    speech_ends: Seconds
    latest_end: Seconds  # of the clip before
    earliest_start: Seconds  # of the clip after
    speech_starts: Seconds
    depth_db: float  # under the loud level; infinite in a pause
    is_barrier: bool  # a change of speaker, or speech that has no words

    @property
    def pause_s(self) -> Seconds:
        return self.speech_starts - self.speech_ends

    @property
    def is_quiet(self) -> bool:
        return self.depth_db >= QUIET_DB


def gaps_of(piece: Piece, envelope: Envelope) -> list[Gap]:
    """One more gap than words, in order of time."""
    words = piece.words
    voices = [_voice_of(word, piece.turns) for word in words]
    gaps: list[Gap] = []
    for index, pauses in enumerate(_pauses_by_gap(piece)):
        between = _between(piece, index)
        neighbours = set(voices[max(0, index - 1) : index + 1])
        others = [
            turn
            for turn in piece.turns
            if {turn.voice} != neighbours and _overlap(turn, between) > 0
        ]
        barrier = len(neighbours) > 1 or bool(others)
        if pauses:
            gaps.append(_in_pauses(pauses, piece, barrier))
        else:
            floor = gaps[-1].speech_starts if gaps else piece.start
            gaps.append(_in_speech(piece, index, envelope, floor, barrier))
    return gaps


def mark_after(word: Word) -> str:
    return word.text.rstrip(_CLOSING)[-1:]


def _between(piece: Piece, index: int) -> Span:
    words = piece.words
    return Span(
        words[index - 1].end if index else piece.start,
        words[index].start if index < len(words) else piece.end,
    )


def _pauses_by_gap(piece: Piece) -> list[list[Span]]:
    """Match each pause of the VAD to the nearest gap. Word times are rough; punctuation helps."""
    words = piece.words
    edges = [piece.start, *(t for span in piece.speech for t in (span.start, span.end)), piece.end]
    opens = [_between(piece, index).start for index in range(len(words) + 1)]
    matched: list[list[Span]] = [[] for _ in opens]
    earliest = 0
    for pause in map(Span, edges[::2], edges[1::2]):
        first = max(earliest, bisect.bisect_left(opens, pause.start - _WORD_TIME_ERROR_S) - 1)
        costs = []
        for index in range(first, bisect.bisect_right(opens, pause.end + _WORD_TIME_ERROR_S)):
            distance = max(0.0, -_overlap(_between(piece, index), pause))
            outermost = index in (0, len(words))
            bonus = 0.3 if outermost else _MARK_BONUS_S.get(mark_after(words[index - 1]), 0.0)
            if distance <= _WORD_TIME_ERROR_S:
                costs.append((distance - bonus, index))
        if pause.start == piece.start:
            matched[0].append(pause)
        elif pause.end == piece.end:
            matched[-1].append(pause)
        elif costs:
            earliest = min(costs)[1]
            matched[earliest].append(pause)
    return matched


def _in_pauses(pauses: Sequence[Span], piece: Piece, barrier: bool) -> Gap:
    first, last = pauses[0], pauses[-1]
    unread_s = sum(after.start - before.end for before, after in pairwise(pauses))
    # A pause is shared equally with the speech on its far side, if there is any.
    latest_end = first.end if first.end == piece.end else (first.start + first.end) / 2
    earliest_start = last.start if last.start == piece.start else (last.start + last.end) / 2
    barrier = barrier or unread_s >= _UNREAD_SPEECH_S
    return Gap(first.start, latest_end, earliest_start, last.end, float("inf"), barrier)


def _in_speech(piece: Piece, index: int, envelope: Envelope, floor: Seconds, barrier: bool) -> Gap:
    before, after = piece.words[index - 1], piece.words[index]
    first = max(floor, before.end - 0.1, (before.start + before.end) / 2)
    last = max(first, min(after.start + 0.25, after.end))
    cut, depth_db = envelope.quietest(first, last)
    return Gap(cut, cut, cut, cut, depth_db, barrier)


def _voice_of(word: Word, turns: Sequence[Turn]) -> int | None:
    """The voice that covers most of the word or, if none does, the nearest."""
    return max(turns, key=lambda turn: _overlap(turn, word)).voice if turns else None


def _overlap(a: Span | Turn, b: Span | Word) -> Seconds:
    """Negative for stretches that lie apart."""
    return min(a.end, b.end) - max(a.start, b.start)
