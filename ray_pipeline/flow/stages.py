"""What each stage of a build does to pieces. Nothing here needs Ray."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from ray_pipeline.asr.protocol import Reader, Utterance
from ray_pipeline.asr.readers import load_reader
from ray_pipeline.asr.settings import ReaderSettings
from ray_pipeline.audio.quality import finish_clip
from ray_pipeline.clips.cutting import cut
from ray_pipeline.clips.labels import labelled
from ray_pipeline.recipes.recipe import Recipe
from ray_pipeline.records import SAMPLE_RATE, Clip, LabelOrigin, Piece, Reason, Sound, Span, Word
from ray_pipeline.speakers.attribution import attribute

Stage: TypeAlias = Callable[[Sequence[Piece]], list[Piece]]


def model_stages(recipe: Recipe) -> list[str]:
    wanted = {
        "diarize": recipe.diarization.enabled,
        "transcribe": True,
        "validate": recipe.validator is not None,
    }
    return [name for name, is_wanted in wanted.items() if is_wanted]


def load_stage(name: str, recipe: Recipe, threads: int) -> Stage:
    if name == "diarize":
        from ray_pipeline.speakers.stage import load_speaker_model

        return load_speaker_model(recipe.diarization, threads=threads).diarize
    if name == "validate" and recipe.validator:
        return reader_stage(validate, recipe.validator, recipe.language, threads)
    transcriber = load_reader(recipe.transcriber, recipe.language, threads=threads)
    return lambda pieces: [
        cut(piece, recipe.cutting, recipe.language) for piece in transcribe(pieces, transcriber)
    ]


def reader_stage(
    read: Callable[[Sequence[Piece], Reader], list[Piece]],
    settings: ReaderSettings,
    language: str,
    threads: int,
) -> Stage:
    reader = load_reader(settings, language, threads=threads)
    return lambda pieces: read(pieces, reader)


def harmless_piece() -> Piece:
    """Two seconds of faint noise, which any working stage gets through."""
    noise = np.random.default_rng(0).integers(-300, 300, 2 * SAMPLE_RATE, np.int16)
    clip = Clip(0.0, 2.0, "da", first_reading="da")
    return Piece("", 0, 0.0, 2.0, Sound(noise, SAMPLE_RATE), (Span(0.0, 2.0),), clips=(clip,))


def transcribe(pieces: Sequence[Piece], reader: Reader) -> list[Piece]:
    """The pieces with their timed words."""
    utterances = [
        Utterance(piece.samples(), _moved(piece.speech, -piece.start)) for piece in pieces
    ]
    return [
        replace(
            piece,
            words=tuple(
                Word(word.text, word.start + piece.start, word.end + piece.start)
                for word in reading.words
            ),
            foreign=_moved(reading.foreign, piece.start),
        )
        for piece, reading in zip(pieces, reader.read(utterances, timed=True), strict=True)
    ]


def validate(pieces: Sequence[Piece], reader: Reader) -> list[Piece]:
    """The pieces with a second reading of each clip, made from that clip's audio alone."""

    def is_open(piece: Piece, clip: Clip) -> bool:
        return clip.reason is None and piece.given_text is None

    utterances = [
        Utterance(piece.samples(clip.start, clip.end), draft=clip.first_reading)
        for piece in pieces
        for clip in piece.clips
        if is_open(piece, clip)
    ]
    readings = iter(reader.read(utterances, timed=False))

    def read(clip: Clip) -> Clip:
        reading = next(readings)
        reason = Reason.OTHER_LANGUAGE if reading.foreign else None
        return replace(clip, second_reading=reading.text, reason=reason)

    return [
        replace(piece, clips=tuple(read(c) if is_open(piece, c) else c for c in piece.clips))
        for piece in pieces
    ]


def finish(piece: Piece, recipe: Recipe) -> Piece:
    """The piece as it is committed: clips labelled, measured and encoded, and no other audio."""
    origin = LabelOrigin(recipe.clips.wording)
    clips = piece.clips
    if piece.given_text is not None:
        origin = LabelOrigin.SOURCE
        clips = tuple(replace(clip, second_reading=piece.given_text) for clip in clips)
    finished = tuple(
        finish_clip(
            piece,
            labelled(clip, origin, recipe.language, restore_letters=recipe.clips.restore_letters),
            recipe.clips.append_silence_s,
        )
        for clip in clips
    )
    return replace(attribute(replace(piece, clips=finished)), sound=None)


def _moved(spans: Sequence[Span], by: float) -> tuple[Span, ...]:
    return tuple(Span(span.start + by, span.end + by) for span in spans)
