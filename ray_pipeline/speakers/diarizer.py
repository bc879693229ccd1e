"""A pyannote pipeline's models and clustering, run on many pieces at once with no wasted work."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ray_pipeline.records import SAMPLE_RATE, Piece, Span, Turn, Voice
from ray_pipeline.speakers.spans import MIN_STRETCH_S, merged, runs, stretches
from ray_pipeline.speakers.vectors import Vectors, unit
from ray_pipeline.speakers.windows import Frames, Window, WindowEmbedder, batched, cut

Activity = NDArray[np.float32]  # (windows, frames, local speakers), 1 where one speaks

STEP_S = 2.0  # the default of DiarizationSettings, for code that cannot import pydantic
_BATCH_SIZES = {"cpu": (16, 1), "cuda": (256, 32)}  # of segmentation, and of embedding


class Diarizer:
    """Takes over `pipeline`: it is moved to the device and retuned for the step."""

    def __init__(
        self,
        pipeline: Any,
        *,
        device: torch.device,
        dtype: torch.dtype,
        step_s: float,
        share_frames: bool = True,
        batch_size: int | None = None,
    ) -> None:
        self._pipeline = pipeline.to(device)
        self._device = device
        self._segmentation = pipeline._segmentation
        self._frame = self._segmentation.model.receptive_field
        self._length = round(self._segmentation.duration * SAMPLE_RATE)
        self._step = min(round(step_s * SAMPLE_RATE), self._length)
        self._batch_size, embedding_batch = (
            (batch_size, batch_size) if batch_size else _BATCH_SIZES[device.type]
        )
        self._embedder = WindowEmbedder(
            pipeline._embedding,
            length=self._length,
            dtype=dtype,
            batch_size=embedding_batch,
            share_frames=share_frames,
        )
        self._frames = self._segmentation.model.num_frames(self._length)
        self._speakers = len(self._segmentation.model.specifications.classes)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # pyannote finds this by trying ever shorter audio
            shortest = pipeline._embedding.min_num_samples
        self._min_clean_frames = math.ceil(self._frames * shortest / self._length)
        _retune(pipeline.clustering, self._step / SAMPLE_RATE / self._segmentation.step)

    @torch.inference_mode()
    def diarize(self, pieces: Sequence[Piece]) -> list[Piece]:
        """The pieces with their turns and voices. Audio far from `Piece.speech` is not heard."""
        if not pieces:
            return []
        audios = [torch.from_numpy(piece.samples()).to(self._device) for piece in pieces]
        activities = self._segment(pieces, audios)
        heard = Frames()
        windows = [
            Window(audio, index * self._step, masks)
            for audio, activity in enumerate(activities)
            for index, masks in enumerate(self._masks(activity))
        ]
        embeddings = np.split(
            self._embedder.embed(audios, windows, heard),
            np.cumsum([len(activity) for activity in activities])[:-1],
        )
        found = list(map(self._clustered, pieces, activities, embeddings))
        return self._with_similarities(found, audios, heard)

    def _segment(self, pieces: Sequence[Piece], audios: Sequence[torch.Tensor]) -> list[Activity]:
        activities, spoken = [], []
        for audio, piece in enumerate(pieces):
            count = 1 + max(0, math.ceil((len(audios[audio]) - self._length) / self._step))
            activities.append(np.zeros((count, self._frames, self._speakers), np.float32))
            starts = piece.start + np.arange(count)[:, None] * self._step / SAMPLE_RATE
            speech = np.array([(span.start, span.end) for span in piece.speech]).reshape(-1, 2)
            touch = (speech[:, 1] > starts) & (speech[:, 0] < starts + self._length / SAMPLE_RATE)
            spoken += [(audio, index) for index in np.flatnonzero(touch.any(1)).tolist()]
        for batch in batched(spoken, self._batch_size):
            waves = [cut(audios[audio], index * self._step, self._length) for audio, index in batch]
            scores = self._segmentation.infer(torch.stack(waves))
            if not self._segmentation.model.specifications.powerset:
                scores = scores > self._pipeline.segmentation.threshold
            for (audio, index), active in zip(batch, scores, strict=True):
                activities[audio][index] = active
        return activities

    def _masks(self, activity: Activity) -> NDArray[np.float32]:
        """(windows, speakers, frames): where each speaks alone, if that is long enough to embed."""
        if self._pipeline.embedding_exclude_overlap:
            alone = _alone(activity)
            enough = alone.sum(1, keepdims=True) > self._min_clean_frames
            activity = np.where(enough, alone, activity)
        return activity.transpose(0, 2, 1)

    def _clustered(self, piece: Piece, activity: Activity, embeddings: Vectors) -> Piece:
        if not activity.any():
            return replace(piece, turns=(), voices=())
        from pyannote.core import SlidingWindow, SlidingWindowFeature

        grid = SlidingWindow(self._length / SAMPLE_RATE, self._step / SAMPLE_RATE)
        with warnings.catch_warnings():  # of an empty mean, when nobody speaks for two seconds
            warnings.simplefilter("ignore", RuntimeWarning)
            clusters = self._pipeline.clustering(
                embeddings=embeddings, segmentations=SlidingWindowFeature(activity, grid)
            )[0]
        clusters = np.where(activity.any(1), clusters, -1)
        speaking = self._voted(activity, clusters)
        # Mostly the seconds spoken alone; a voice heard only over others still gets a direction.
        weights = _alone(activity).sum(1) + 1e-3
        spans = [self._spans(piece, column) for column in speaking.T]
        turns: list[Turn] = []
        voices: list[Voice] = []
        for cluster in sorted(
            (c for c, own in enumerate(spans) if own), key=lambda c: spans[c][0].start
        ):
            own = (clusters == cluster) & np.isfinite(embeddings).all(2)
            mean = unit(weights[own] @ unit(embeddings[own]))
            turns += [
                Turn(part.start, part.end, len(voices))
                for span in spans[cluster]
                for part in stretches(span)
            ]
            seconds = sum(span.duration for span in spans[cluster])
            voices.append(Voice(seconds, (tuple(mean.tolist()),) if own.any() else ()))
        turns.sort(key=lambda turn: turn.start)
        return replace(piece, turns=tuple(turns), voices=tuple(voices))

    def _voted(self, activity: Activity, clusters: NDArray[np.int64]) -> NDArray[np.bool_]:
        """(frames, clusters). The windows over a frame vote on how many speak, and on who."""
        firsts = np.rint(np.arange(len(activity)) * self._step / SAMPLE_RATE / self._frame.step)
        total = int(firsts[-1]) + self._frames
        votes = np.zeros((total, max(clusters.max() + 1, self._speakers)), np.float32)
        speakers, windows = np.zeros(total), np.zeros(total)
        for first, active, own in zip(firsts.astype(int), activity, clusters, strict=True):
            frames = slice(first, first + self._frames)
            speakers[frames] += active.sum(1)
            windows[frames] += 1
            for cluster in set(own[own >= 0].tolist()):
                votes[frames, cluster] += active[:, own == cluster].max(1)
        count = np.rint(speakers / np.maximum(windows, 1))
        rank = np.argsort(np.argsort(-votes, axis=1, kind="stable"), axis=1)
        speaking: NDArray[np.bool_] = rank < count[:, None]
        return speaking

    def _spans(self, piece: Piece, speaking: NDArray[np.bool_]) -> list[Span]:
        origin, step = piece.start + self._frame.duration / 2, self._frame.step
        spans = [
            Span(origin + first * step, min(piece.end, origin + last * step))
            for first, last in runs(speaking)
            if origin + first * step < piece.end
        ]
        return merged(spans, self._pipeline.segmentation.min_duration_off)

    def _with_similarities(
        self, pieces: Sequence[Piece], audios: Sequence[torch.Tensor], heard: Frames
    ) -> list[Piece]:
        """Compare each turn with its voice, to find a stranger whom clustering folded in."""
        frame_s = self._length / SAMPLE_RATE / self._frames
        places, windows = [], []
        for audio, piece in enumerate(pieces):
            for index, turn in enumerate(piece.turns):
                if turn.end - turn.start >= MIN_STRETCH_S and piece.voices[turn.voice].embeddings:
                    start = round((turn.start - piece.start) * SAMPLE_RATE)
                    first = max(0, min(start, len(audios[audio]) - self._length))
                    times = piece.start + first / SAMPLE_RATE + np.arange(self._frames) * frame_s
                    mask = (times >= turn.start) & (times < turn.end)
                    places.append((audio, index))
                    windows.append(Window(audio, first, mask[None].astype(np.float32)))
        turns = [list(piece.turns) for piece in pieces]
        found = self._embedder.embed(audios, windows, heard)
        for (audio, index), [vector] in zip(places, found, strict=True):
            turn = turns[audio][index]
            similarity = float(unit(vector) @ pieces[audio].voices[turn.voice].embeddings[0])
            if math.isfinite(similarity):
                turns[audio][index] = replace(turn, similarity=similarity)
        return [replace(piece, turns=tuple(own)) for piece, own in zip(pieces, turns, strict=True)]


def _alone(activity: Activity) -> Activity:
    alone: Activity = activity * (activity.sum(2, keepdims=True) < 2)
    return alone


def _retune(clustering: Any, thinning: float) -> None:
    """A wider step gives fewer embeddings of the same speech. Each must count for more."""
    if hasattr(clustering, "Fb"):  # VBx weighs the cost of a speaker against their sum
        clustering.Fb = clustering.Fb / thinning
    else:
        clustering.min_cluster_size = max(1, round(clustering.min_cluster_size / thinning))
