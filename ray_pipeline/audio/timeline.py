"""A file as blocks of samples at their true times, with a warning for every break."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import av
import numpy as np
from numpy.typing import NDArray

from ray_pipeline.audio.media import Media, MediaError, check_format, check_length, open_media
from ray_pipeline.audio.packets import DAMAGE, JOIN, Break, frames_and_breaks
from ray_pipeline.audio.parts import parts
from ray_pipeline.records import Reason, Seconds, Span

BLOCK_S = 2.0
_SHORTFALL_S = 0.5
_PREROLL_S = 1.0  # lets a decoder settle after a seek
_MOST_WARNINGS = 8
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
_UNREAD_SHARE, _UNREAD_BYTES = 0.2, 16_384  # more than a tag or an index at the end would take


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    stretch: int  # blocks with the same number follow each other with nothing lost
    start: Seconds
    rate: int
    samples: NDArray[np.float32]  # channels × time, full scale at 1.0
    has_headroom: bool  # stored as floats, which may pass full scale undistorted

    @property
    def end(self) -> Seconds:
        return self.start + len(self.samples[0]) / self.rate

    def within(self, span: Span) -> "Block":
        first, after = (max(0, round((t - self.start) * self.rate)) for t in (span.start, span.end))
        start = round(self.start + first / self.rate, 6)
        return replace(self, start=start, samples=self.samples[:, first:after])


class Timeline:
    """Decodes one file. `warnings` and `end` are complete once `blocks` is exhausted."""

    def __init__(self, file: BinaryIO, within: Span | None = None) -> None:
        self._file, self._within = file, within
        self._warnings: list[str] = []
        self._unlisted = 0
        self._fifo = av.AudioFifo()
        self._format: tuple[int, int, str] | None = None
        self._has_headroom = False
        self._stretch = 0
        self._cursor = 0.0  # where the next decoded sample goes
        self._broken: str | None = None  # what has happened since the last good frame
        self.end: Seconds | None = None  # of the last block

    @property
    def warnings(self) -> tuple[str, ...]:
        more = [f"and {self._unlisted} more breaks"] if self._unlisted else []
        return (*self._warnings, *more)

    @property
    def is_truncated(self) -> bool:
        return any(warning.startswith("truncated") for warning in self._warnings)

    def blocks(self) -> Iterator[Block]:
        """Raises MediaError if there is no audio at all, or past a limit."""
        for number, part in enumerate(parts(self._file)):
            self._broken = JOIN if number else None
            try:
                with open_media(part.content, part.options) as media:
                    yield from self._read(media)
            except MediaError as error:
                if not number or error.reason == Reason.OVER_LIMIT:
                    raise
                self._warnings.append(f"{DAMAGE} after {self._cursor:.2f} s: {error}")
            if part.warning and not self.is_truncated:
                self._warnings.append(part.warning)
        if self.end is None and self._broken:
            raise MediaError(Reason.UNREADABLE, "none of its audio could be decoded")
        if self.end is None:
            raise MediaError(Reason.EMPTY, "it has a header and no samples")

    def _read(self, media: Media) -> Iterator[Block]:
        tracks = list(media.container.streams.audio)
        if len(tracks) > 1:
            chosen = tracks.index(media.track) + 1
            self._warnings.append(f"{len(tracks)} audio tracks; only track {chosen} was read")
        self._has_headroom = media.track.codec_context.name.startswith(("pcm_f", "wavpack"))
        if self._within and self._within.start > _PREROLL_S and media.seeks_exactly:
            _seek(media, self._within.start - _PREROLL_S)
        began, stop = self._cursor, self._within.end if self._within else np.inf
        gap = 0.0
        for frame in frames_and_breaks(media):
            if isinstance(frame, Break):
                self._broken, gap = self._broken or frame.cause, frame.missing
                continue
            form = (frame.sample_rate, frame.layout.nb_channels, frame.format.name)
            if gap or self._broken or form != self._format:
                yield from self._begin_stretch(form, gap)
                gap = 0.0
            if self._cursor >= stop:
                break
            frame.pts = None  # the queue would insist on exact timestamps
            try:
                self._fifo.write(frame)
            except ValueError:  # the same channels under other names
                yield from self._flush()
                self._fifo.write(frame)
            self._cursor += frame.samples / form[0]
            if self._fifo.samples >= BLOCK_S * form[0]:
                yield from self._flush()
        else:
            self._check_ending(media, self._cursor - began)
        yield from self._flush()

    def _begin_stretch(self, form: tuple[int, int, str], gap: Seconds) -> Iterator[Block]:
        yield from self._flush()
        check_format(*form[:2])
        if self._broken:
            self._note_break(self._broken, self._cursor, gap)
        elif self._format and gap:
            self._note_break("a hole", self._cursor, gap)
        elif self._format:
            change = f"the format changes to {form[0]} Hz, {form[1]} channel(s)"
            self._note_break(change, self._cursor, gap)
        self._format, self._broken = form, None
        self._stretch += 1
        self._cursor += gap
        check_length(self._cursor)

    def _flush(self) -> Iterator[Block]:
        frame, self._fifo = self._fifo.read(), av.AudioFifo()
        if frame is None:
            return
        check_length(self._cursor)
        rate, samples = frame.sample_rate, _as_floats(frame)
        start = self._cursor - frame.samples / rate
        # A decoder fed with damage can give numbers that no recording holds.
        ceiling = 1e10 if self._has_headroom else 32.0
        if -ceiling < samples.min() and samples.max() < ceiling:
            yield from self._block(start, rate, samples)
            return
        wild = np.flatnonzero(~(np.abs(samples) < ceiling).all(axis=0))
        first, after = int(wild[0]), int(wild[-1]) + 1
        yield from self._block(start, rate, samples[:, :first])
        self._note_break(DAMAGE, start + first / rate, (after - first) / rate)
        self._stretch += 1
        yield from self._block(start + after / rate, rate, samples[:, after:])

    def _block(self, start: Seconds, rate: int, samples: NDArray[np.float32]) -> Iterator[Block]:
        block = Block(self._stretch, max(0.0, round(start, 6)), rate, samples, self._has_headroom)
        block = block.within(self._within) if self._within else block
        if block.samples.size:
            self.end = block.end
            yield block

    def _note_break(self, what: str, at: Seconds, lost: Seconds) -> None:
        if self._within and not self._within.start - lost <= at < self._within.end:
            return
        if len(self._warnings) >= _MOST_WARNINGS:
            self._unlisted += 1
            return
        missing = f" ({lost:.2f} s missing)" if lost >= 0.005 else ""
        self._warnings.append(f"{what} at {at:.2f} s{missing}")

    def _check_ending(self, media: Media, decoded: Seconds) -> None:
        declared = media.declared_end or 0.0
        is_short = declared > decoded + _SHORTFALL_S
        if is_short and media.is_bare:
            # A length guessed from the bit rate fits the file's size; one from a header does not.
            bit_rate = media.track.codec_context.bit_rate or 0
            is_short = declared * bit_rate / 8 > 1.01 * media.content.size
        unread = media.unread_bytes
        if unread > max(_UNREAD_BYTES, _UNREAD_SHARE * media.content.size):
            share = unread / media.content.size
            self._warnings.append(f"the last {share:.0%} of the file could not be read")
        elif is_short:
            self._warnings.append(
                f"truncated: the audio ends at {decoded:.2f} s of the {declared:.2f} s declared"
            )
        elif self._broken == DAMAGE:
            self._note_break(f"{DAMAGE} or truncation", self._cursor, 0.0)


def _seek(media: Media, to: Seconds) -> None:
    try:
        media.container.seek(int((to + media.origin) / media.track.time_base), stream=media.track)
    except av.FFmpegError:  # no index: decoding from the start gets there too
        media.content.raise_storage_error()


def _as_floats(frame: Any) -> NDArray[np.float32]:
    name = frame.format.packed.name
    count = frame.samples * (1 if frame.format.is_planar else frame.layout.nb_channels)
    raw = np.stack([np.frombuffer(plane, _SAMPLE_TYPES[name], count) for plane in frame.planes])
    if not frame.format.is_planar:
        raw = raw.reshape(frame.samples, -1).T
    samples: NDArray[np.float32] = np.ascontiguousarray(raw, dtype=np.float32)
    if raw.dtype.kind == "u":
        samples -= 128
    if raw.dtype.kind != "f":
        samples *= 2.0 ** (1 - 8 * raw.dtype.itemsize)
    return samples
