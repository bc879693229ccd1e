"""Give each clip its voice, and measure how much of it another voice talks over."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ray_pipeline.records import Clip, Piece, Seconds, Span, Turn
from ray_pipeline.speakers.spans import merged

TELLING_S = 1.0  # a turn that has this much of a clip can make the clip an outlier


def attribute(piece: Piece) -> Piece:
    """Fill each clip's voice, voice_similarity and overlap. Without turns they stay null."""
    if not piece.turns:
        return piece
    return replace(piece, clips=tuple(_attributed(clip, piece.turns) for clip in piece.clips))


def _attributed(clip: Clip, turns: Sequence[Turn]) -> Clip:
    heard = [
        replace(turn, start=max(turn.start, clip.start), end=min(turn.end, clip.end))
        for turn in turns
        if turn.start < clip.end and turn.end > clip.start
    ]
    if not heard:  # words where the diarizer heard nobody: better no speaker than a guess
        return clip
    seconds: dict[int, Seconds] = defaultdict(float)
    for turn in heard:
        seconds[turn.voice] += turn.end - turn.start
    voice = max(seconds, key=seconds.__getitem__)
    spans = merged(Span(turn.start, turn.end) for turn in heard if turn.voice != voice)
    others = sum(span.duration for span in spans)
    return replace(
        clip,
        voice=voice,
        voice_similarity=_least_similarity([turn for turn in heard if turn.voice == voice]),
        overlap=others / (clip.end - clip.start) if others else 0.0,
    )


def _least_similarity(turns: Sequence[Turn]) -> float | None:
    """The worst stretch counts: a mean would hide a stranger who has a few of the words."""
    enough = min(TELLING_S, max(turn.end - turn.start for turn in turns))
    telling = [turn.similarity for turn in turns if turn.end - turn.start >= enough]
    return min((value for value in telling if value is not None), default=None)
