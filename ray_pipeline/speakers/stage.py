"""The speaker stage of a build: who speaks when in each piece, and what each voice is like."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ray_pipeline.audio.pitch import median_f0_hz
from ray_pipeline.records import Piece, Samples, Span, Turn, Voice
from ray_pipeline.speakers.models import locate_embedder, locate_pipeline, locate_speaker_models
from ray_pipeline.speakers.settings import DiarizationSettings
from ray_pipeline.speakers.spans import MIN_STRETCH_S, middle, phrases, spoken_alone, stretches
from ray_pipeline.speakers.vectors import TYPICAL, Vectors, typical_similarities

if TYPE_CHECKING:
    from ray_pipeline.speakers.diarizer import Diarizer
    from ray_pipeline.speakers.embedders import Embedder

PITCH_SAMPLE_S = 20.0


class SpeakerModel:
    """A diarizer, embedders or both. With no diarizer, a piece is taken to have one voice."""

    def __init__(
        self, diarizer: Diarizer | None, embedders: Sequence[Embedder], sample_s: float
    ) -> None:
        self._diarizer = diarizer
        self._embedders = embedders
        self._sample_s = sample_s

    def diarize(self, pieces: Sequence[Piece]) -> list[Piece]:
        """The pieces in order, with turns and voices. Those with no speech pass through."""
        spoken = {
            index: piece
            for index, piece in enumerate(pieces)
            if piece.sound is not None and piece.speech and piece.reason is None
        }
        find_turns = self._diarizer.diarize if self._diarizer else self._one_voice
        found = find_turns(list(spoken.values()))
        if self._embedders:
            found = self._embedded(found)
        spoken = dict(zip(spoken, map(_with_pitch, found), strict=True))
        return [spoken.get(index, piece) for index, piece in enumerate(pieces)]

    def _one_voice(self, pieces: Sequence[Piece]) -> list[Piece]:
        spans = [
            [part for phrase in phrases(piece.speech) for part in stretches(phrase)]
            for piece in pieces
        ]
        audios = [
            piece.samples(span.start, span.end)
            for piece, own in zip(pieces, spans, strict=True)
            for span in own
            if span.duration >= MIN_STRETCH_S
        ]
        vectors = iter(self._embedders[0].embed(audios))
        found = []
        for piece, own in zip(pieces, spans, strict=True):
            long = [span for span in own if span.duration >= MIN_STRETCH_S]
            similarity = _to_main_voice(long, [next(vectors) for _ in long])
            turns = tuple(Turn(span.start, span.end, 0, similarity.get(span)) for span in own)
            voice = Voice(sum(span.duration for span in own), ())
            found.append(replace(piece, turns=turns, voices=(voice,)))
        return found

    def _embedded(self, pieces: Sequence[Piece]) -> list[Piece]:
        audios = [
            _sample(piece, voice, self._sample_s)
            for piece in pieces
            for voice in range(len(piece.voices))
        ]
        heard = [audio for audio in audios if len(audio)]
        by_voice = zip(*(embedder.embed(heard) for embedder in self._embedders), strict=True)
        embeddings = (
            tuple(tuple(vector.tolist()) for vector in next(by_voice)) if len(audio) else ()
            for audio in audios
        )
        return [
            replace(p, voices=tuple(replace(v, embeddings=next(embeddings)) for v in p.voices))
            for p in pieces
        ]


def _to_main_voice(spans: Sequence[Span], vectors: Sequence[Vectors]) -> dict[Span, float]:
    """Each stretch's cosine to the mean of those that are like most of the speech."""
    if not spans:
        return {}
    seconds = np.array([span.duration for span in spans], np.float32)
    cosines = typical_similarities(np.nan_to_num(vectors), seconds, np.zeros(len(spans), np.int64))
    return dict(zip(spans, cosines.tolist(), strict=True))


def _sample(piece: Piece, voice: int, seconds: float) -> Samples:
    """The middle of a voice's speech, without what others talk over or what is unlike the rest."""
    own = [turn for turn in piece.turns if turn.voice == voice]
    measured = [turn.similarity for turn in own if turn.similarity is not None]
    floor = TYPICAL * float(np.median(measured)) if measured else 0.0
    typical = [turn for turn in own if turn.similarity is None or turn.similarity >= floor]
    spans = spoken_alone(typical, [turn for turn in piece.turns if turn.voice != voice])
    parts = [piece.samples(span.start, span.end) for span in middle(spans, seconds)]
    return np.concatenate(parts) if parts else np.zeros(0, np.float32)


def _with_pitch(piece: Piece) -> Piece:
    voices = (
        replace(voice, f0_hz=median_f0_hz(_sample(piece, index, PITCH_SAMPLE_S)))
        for index, voice in enumerate(piece.voices)
    )
    return replace(piece, voices=tuple(voices))


def load_speaker_model(settings: DiarizationSettings, *, threads: int) -> SpeakerModel:
    if not settings.enabled:
        raise ValueError("these settings name no speaker model")
    import torch

    from ray_pipeline.asr.devices import pick_device, pick_dtype
    from ray_pipeline.speakers.diarizer import Diarizer
    from ray_pipeline.speakers.embedders import Embedder
    from ray_pipeline.speakers.pipeline import load_pipeline

    torch.set_num_threads(threads)
    device = pick_device()
    dtype = pick_dtype(device, settings.precision)
    diarizer = None
    if settings.model:
        diarizer = Diarizer(
            load_pipeline(locate_pipeline(settings.model, settings.revision).path),
            device=device,
            dtype=dtype,
            step_s=settings.step_s,
            share_frames=settings.share_frames,
            batch_size=settings.batch_size,
        )
    embedders = [
        Embedder(each.kind, locate_embedder(each).path, device=device, dtype=dtype, threads=threads)
        for each in settings.embedders
    ]
    return SpeakerModel(diarizer, embedders, settings.sample_s)


def check_speaker_models(settings: DiarizationSettings) -> dict[str, str]:
    """Each model's revision. One that is gated or missing raises, with the remedy."""
    return {model: found.revision for model, found in locate_speaker_models(settings).items()}
