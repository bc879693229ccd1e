"""Decode packet by packet, and notice whatever was lost between the good frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import av

from ray_pipeline.audio.media import Bytes, Media
from ray_pipeline.records import Seconds

DAMAGE, JOIN = "damage", "files were joined"

_JUMP_S = 0.05  # timestamps jitter by less than this from one frame to the next
_COARSE_JUMP_S = {"asf": 0.15, "rm": 0.3, "ogg": 0.1}
_DRIFT_S = 0.5  # how far slow drift may take the samples from the timestamps
_PAST_THE_END_S = 60.0  # a timestamp this far past the declared end is itself damaged
_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"fLaC", b"OpusHead", b"OpusTags", b"\x01vorbis")
_SEARCH_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Break:
    """The next frame does not follow on from the last."""

    cause: str | None  # None: a hole, or the place where the audio starts
    missing: Seconds = 0.0


def frames_and_breaks(media: Media) -> Iterator[Any]:
    """Good frames in order, with a Break wherever something lies between or after them."""
    has_timestamps = not media.is_bare and media.kind != "wav"
    return _by_timestamp(media) if has_timestamps else _by_count(media)


def _by_timestamp(media: Media) -> Iterator[Any]:
    jump_s = _COARSE_JUMP_S.get(media.kind, _JUMP_S)
    latest = media.origin + (media.declared_end or float("inf")) + _PAST_THE_END_S
    clock = media.origin  # the timestamp that the samples so far add up to
    expected = cause = None  # the timestamp that the last frame predicts; the trouble since
    for packet in media.packets():
        frames, trouble = _decode(packet, trust_flag=True)
        cause = cause or trouble
        for frame in frames:
            stamp, length = frame.time, frame.samples / frame.sample_rate
            if stamp is None:
                stamp = clock if expected is None else expected
            ahead = stamp - clock
            jumped = expected is not None and abs(stamp - expected) > jump_s
            if jumped and (ahead <= 0 or stamp > latest):
                yield Break(cause or "the timestamps jump")
                clock = stamp
            elif expected is None or jumped or cause or ahead > _DRIFT_S + jump_s:
                yield Break(cause, max(ahead, 0.0))
                clock = stamp
            yield frame
            clock, expected, cause = clock + length, stamp + length, None
    if cause:
        yield Break(cause)


def _by_count(media: Media) -> Iterator[Any]:
    """Without real timestamps, lost time is estimated from the bytes that held no audio."""
    good_bytes, good_s, lost_bytes, cause = 0, 0.0, 0, None
    kind, follower = media.kind, _Follower(media.content)
    for packet in media.packets():
        size = 0 if packet is None else packet.size
        if size and kind == "aac" and (junk := follower.skipped_before(packet)):
            cause, lost_bytes = cause or _cause(junk), lost_bytes + len(junk)
        frames: list[Any] = []
        if size and kind == "mp3" and memoryview(packet)[0] != 0xFF:  # junk, then a frame
            trouble: str | None = _cause(bytes(packet))
        else:  # the last packet of a sound WAV file may be flagged only for being short
            frames, trouble = _decode(packet, trust_flag=kind != "wav")
        cause = cause or trouble
        if trouble:
            lost_bytes += size
        elif frames:
            if cause:
                is_loss = cause == DAMAGE and good_bytes
                yield Break(cause, lost_bytes * good_s / good_bytes if is_loss else 0.0)
            good_bytes, lost_bytes, cause = good_bytes + size, 0, None
            good_s += sum(frame.samples / frame.sample_rate for frame in frames)
            yield from frames
    if cause:
        yield Break(cause)


def _decode(packet: Any, *, trust_flag: bool) -> tuple[list[Any], str | None]:
    if packet is None or (trust_flag and packet.is_corrupt):
        return [], DAMAGE
    try:
        return [frame for frame in packet.decode() if frame.samples and frame.sample_rate], None
    except av.FFmpegError:
        return [], _cause(bytes(packet)) if packet.size else None


def _cause(junk: bytes) -> str:
    return JOIN if junk.startswith(_TAGS) else DAMAGE


class _Follower:
    """Finds each packet in the file again: the raw AAC demuxer skips junk without a sign."""

    def __init__(self, content: Bytes) -> None:
        self._content = content
        self._window, self._window_start = b"", 0
        self._next: int | None = None

    def skipped_before(self, packet: Any) -> bytes:
        start = max(packet.pos or 0, 0) if self._next is None else self._next
        offset = start - self._window_start
        window_end = self._window_start + len(self._window)
        if window_end - start < _SEARCH_BYTES and window_end < self._content.size:
            self._window = self._content.peek(start, 4 * _SEARCH_BYTES)
            self._window_start, offset = start, 0
        found = max(self._window.find(bytes(packet)[:64], offset), offset)
        is_first, self._next = self._next is None, self._window_start + found + packet.size
        return b"" if is_first else self._window[offset:found]
