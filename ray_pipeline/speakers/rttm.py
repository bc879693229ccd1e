"""Who spoke when in whole recordings, from their pieces, and its RTTM."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ray_pipeline.records import Piece, Seconds, Span
from ray_pipeline.speakers.ensemble import joined
from ray_pipeline.speakers.linkage import average_linkage
from ray_pipeline.speakers.linking import FULL_WEIGHT_S
from ray_pipeline.speakers.settings import SpeakerSettings
from ray_pipeline.speakers.spans import merged
from ray_pipeline.speakers.vectors import unit


@dataclass(frozen=True, slots=True)
class SpeakerTurn:
    start: Seconds
    end: Seconds
    speaker: str


def linked_turns(
    pieces: Sequence[Piece], settings: SpeakerSettings
) -> dict[str, tuple[SpeakerTurn, ...]]:
    """Each recording's turns in order, with one name for a speaker in all of these pieces."""
    speaker_of = _link(pieces, settings) if len(pieces) > 1 else {}
    names: dict[object, str] = {}
    spans: dict[str, dict[str, list[Span]]] = {p.recording_id: defaultdict(list) for p in pieces}
    for index, piece in enumerate(pieces):
        for turn in piece.turns:
            speaker = speaker_of.get((index, turn.voice), (index, turn.voice))
            name = names.setdefault(speaker, f"SPEAKER_{len(names):02d}")
            spans[piece.recording_id][name].append(Span(turn.start, turn.end))
    return {recording: _in_order(own) for recording, own in spans.items()}


def _link(pieces: Sequence[Piece], settings: SpeakerSettings) -> dict[tuple[int, int], int]:
    voices = {
        (index, number): voice
        for index, piece in enumerate(pieces)
        for number, voice in enumerate(piece.voices)
        if voice.embeddings
    }
    if not voices:
        return {}
    by_model = zip(*(voice.embeddings for voice in voices.values()), strict=True)
    vectors, cut = joined([unit(np.nan_to_num(np.array(m, "f"))) for m in by_model], settings)
    weights = np.array([voice.seconds for voice in voices.values()], "f").clip(1, FULL_WEIGHT_S)
    within = np.unique([pieces[index].recording_id for index, _ in voices], return_inverse=True)[1]
    labels = average_linkage(vectors, weights, cut, first_within=within)
    return dict(zip(voices, labels.tolist(), strict=True))


def _in_order(spans: Mapping[str, Sequence[Span]]) -> tuple[SpeakerTurn, ...]:
    turns = (
        SpeakerTurn(span.start, span.end, name) for name in spans for span in merged(spans[name])
    )
    return tuple(sorted(turns, key=lambda turn: turn.start))


def rttm(name: str, turns: Sequence[SpeakerTurn]) -> str:
    name = "_".join(name.split()) or "_"  # white space parts the fields
    return "".join(
        f"SPEAKER {name} 1 {turn.start:.3f} {turn.end - turn.start:.3f} <NA> <NA> "
        f"{turn.speaker} <NA> <NA>\n"
        for turn in turns
    )
