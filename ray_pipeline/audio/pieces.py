"""A recording as a stream of pieces, in constant memory."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import soxr
from numpy.typing import NDArray

from ray_pipeline.audio import fidelity
from ray_pipeline.audio.channels import downmix
from ray_pipeline.audio.encode import to_pcm
from ray_pipeline.audio.frames import FRAME, FRAMES_PER_S, frame_power
from ray_pipeline.audio.loudness import gain_to, loudness_lufs, peak_of
from ray_pipeline.audio.media import MediaError
from ray_pipeline.audio.opening import open_recording
from ray_pipeline.audio.settings import AudioSettings
from ray_pipeline.audio.timeline import Block, Timeline
from ray_pipeline.audio.voice import speech_frames
from ray_pipeline.records import SAMPLE_RATE, Ending, Piece, Reason, Recording, Samples, Sound, Span

_VAD_LUFS = -23.0
_SEARCH_S = 45.0  # a piece ends in the longest pause of its last seconds
_USUAL_RATE = 48_000  # kept audio at a higher rate makes pieces shorter, not larger


def read_pieces(recording: Recording, settings: AudioSettings) -> Iterator[Piece | Ending]:
    """Every piece in order, then one Ending. Bad media gives a reason; a storage error raises."""
    count, spoke = 0, False
    reason = detail = None
    with open_recording(recording) as file:
        timeline = Timeline(file, recording.chapter)
        try:
            for piece in _with_text(cut_pieces(timeline.blocks(), settings), recording.text):
                yield replace(piece, recording_id=recording.id, index=count)
                count, spoke = count + 1, spoke or bool(piece.speech or piece.given_text)
        except MediaError as error:
            reason, detail = error.reason, error.detail
    warnings = timeline.warnings
    if recording.text is not None and count > 1:
        warnings += ("its transcript was not used, because the audio is broken or too long",)
    if not reason and not spoke:
        reason, detail = Reason.NO_SPEECH, "no speech was found in it"
    start = recording.chapter.start if recording.chapter else 0.0
    yield Ending(recording.id, count, (timeline.end or start) - start, warnings, reason, detail)


def cut_pieces(blocks: Iterable[Block], settings: AudioSettings) -> Iterator[Piece]:
    """Pieces that do not know yet which recording they belong to."""
    for _, stretch in itertools.groupby(blocks, key=lambda block: block.stretch):
        mixed = downmix(stretch)
        first = next(mixed)
        pending = _Pending(first[0], settings)
        for block, mono in itertools.chain([first], mixed):
            pending.add(block, mono)
            while pending.is_overfull:
                yield pending.take()
        pending.finish()
        while pending.length:
            yield pending.take()


def _with_text(pieces: Iterator[Piece], text: str | None) -> Iterator[Piece]:
    """A transcript describes the whole file, so only a lone piece can carry it."""
    if text is not None:
        head = list(itertools.islice(pieces, 2))
        yield from [replace(head[0], given_text=text)] if len(head) == 1 else head
    yield from pieces


class _Pending:
    """The audio of one unbroken stretch that is decoded and not yet in a piece."""

    def __init__(self, first: Block, settings: AudioSettings) -> None:
        self._settings, self._start, self._rate = settings, first.start, first.rate
        self._resampler = None
        if first.rate != SAMPLE_RATE:
            self._resampler = soxr.ResampleStream(first.rate, SAMPLE_RATE, 1)
        shrink = min(1.0, _USUAL_RATE / first.rate) if settings.keep_source_rate else 1.0
        self._most_frames = int(settings.piece_max_s * shrink * FRAMES_PER_S)
        self._audio: list[Samples] = []
        self._source: deque[Samples] = deque()
        # Per block: its first frame, the clipped share of its frames, and its spectrum.
        self._measured: list[tuple[int, NDArray[np.float32], NDArray[np.float64]]] = []
        self._source_added = 0
        self._frames_taken = 0
        self.length = 0  # samples at 16 kHz

    @property
    def is_overfull(self) -> bool:
        return self.length > self._most_frames * FRAME

    def add(self, block: Block, mono: Samples) -> None:
        self._append(self._resampler.resample_chunk(mono) if self._resampler else mono)
        if self._settings.keep_source_rate:
            self._source.append(mono)
        first = self._source_added * FRAMES_PER_S // self._rate
        clipped = (fidelity.clipped_positions(block) + self._source_added) * FRAMES_PER_S
        shares = np.bincount(clipped // self._rate - first) * (FRAMES_PER_S / self._rate)
        spectrum = fidelity.power_spectrum(mono, self._rate)
        self._measured.append((first, shares.astype(np.float32), spectrum))
        self._source_added += len(mono)

    def finish(self) -> None:
        if self._resampler:
            self._append(self._resampler.resample_chunk(np.zeros(0, np.float32), last=True))

    def take(self) -> Piece:
        """All that is pending or, if that is too much, the audio up to a good pause."""
        audio = np.concatenate(self._audio)
        self._audio.clear()
        heard = audio[: self._most_frames * FRAME]
        lufs = loudness_lufs(heard)
        speech = speech_frames(heard, gain_to(_VAD_LUFS, lufs), self._settings)
        frames = _pause_near_end(heard, speech) if self.is_overfull else -(-len(audio) // FRAME)
        audio, rest = audio[: frames * FRAME], audio[frames * FRAME :].copy()
        self._audio, self.length = [rest], len(rest)

        source = self._take_source(frames)
        peak = max(map(peak_of, [audio, *source]))
        gain = gain_to(self._settings.loudness_lufs, lufs, peak)
        clipped, bandwidth = self._take_measurements(frames)
        source_pcm = np.concatenate([to_pcm(block, gain) for block in source]) if source else None
        sound = Sound(to_pcm(audio, gain), self._rate, source_pcm, clipped, bandwidth)

        def time(frame: float) -> float:
            return round(self._start + (self._frames_taken + frame) / FRAMES_PER_S, 7)

        spans = tuple(Span(time(a), time(min(b, frames))) for a, b in speech if a < frames)
        piece = Piece("", 0, time(0), time(len(audio) / FRAME), sound, spans)
        self._frames_taken += frames
        return piece

    def _append(self, audio: Samples) -> None:
        self._audio.append(audio)
        self.length += len(audio)

    def _take_source(self, frames: int) -> list[Samples]:
        """Left in blocks: joining this many floats would cost more than encoding them."""
        taken = self._frames_taken * self._rate // FRAMES_PER_S
        wanted = (self._frames_taken + frames) * self._rate // FRAMES_PER_S - taken
        blocks = []
        while self._source and wanted:
            block = self._source.popleft()
            if len(block) > wanted:
                self._source.appendleft(block[wanted:])
            blocks.append(block[:wanted])
            wanted -= len(blocks[-1])
        return blocks

    def _take_measurements(self, frames: int) -> tuple[NDArray[np.float32], float | None]:
        after = self._frames_taken + frames
        used = [entry for entry in self._measured if entry[0] < after] or self._measured[:1]
        del self._measured[: len(used) - 1]  # the last block may reach into the next piece
        clipped = np.zeros(frames, np.float32)
        for first, shares, _ in used:
            index = np.arange(len(shares)) + (first - self._frames_taken)
            inside = (index >= 0) & (index < frames)
            clipped[index[inside]] += shares[inside]
        spectrum = np.sum([spectrum for *_, spectrum in used], axis=0)
        return np.minimum(clipped, np.float32(1)), fidelity.bandwidth_hz(spectrum, self._rate)


def _pause_near_end(audio: Samples, speech: list[tuple[int, int]]) -> int:
    """The frame to cut at: mid-way through the longest late pause, or else the quietest spot."""
    frames = len(audio) // FRAME
    earliest = frames - min(int(_SEARCH_S * FRAMES_PER_S), frames // 2)
    edges = [0, *itertools.chain.from_iterable(speech), frames]
    pauses = [(max(a, earliest), b) for a, b in zip(edges[::2], edges[1::2], strict=True)]
    first, after = max(pauses, key=lambda pause: pause[1] - pause[0])
    if after - first >= 10:
        return max((first + after) // 2, after - FRAMES_PER_S)
    power = np.convolve(frame_power(audio[earliest * FRAME :]), np.ones(10), "valid")
    return earliest + int(power.argmin()) + 5
