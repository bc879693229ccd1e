"""Open a media file so that the decoder sees those bytes and nothing else, and read its header."""

import contextlib
import io
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import av

from ray_pipeline.errors import VorbaError
from ray_pipeline.records import Reason, Seconds, Span

MAX_HOURS = 48
MAX_CHANNELS = 64
MIN_RATE, MAX_RATE = 4_000, 384_000

# Containers that hold their own audio. Playlists (HLS, DASH, concat, SDP) are not among them.
_FORMATS = (
    "aa,aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dss,dts,dtshd,dv,eac3,flac,flv,iff,ircam,loas,"
    "matroska,mlp,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,nistsphere,nsv,nut,ogg,oma,qcp,rm,shn,sox,tak,"
    "truehd,tta,voc,w64,wav,wtv,wv,xwma"
)
_SEALED = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
# FFmpeg searches a WAV's samples for a disguised stream, which takes as long as decoding a short
# file. Those that may start late, such as DTS, pose as stereo.
_MONO_WAV = {"max_probe_packets": "4"}
# Bare runs of frames: their timestamps are only a count, and their length may be a guess.
_BARE = frozenset({"mp3", "aac", "ac3", "eac3", "loas", "dts", "amr"})
_READ_BYTES = 1 << 18  # each read may be a request to S3


class MediaError(VorbaError):
    """The bytes were read, and they are not usable audio."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail

    def __str__(self) -> str:
        return self.detail


class Bytes:
    """A nameless range of a file. It keeps a storage error, which FFmpeg would take for damage."""

    def __init__(self, file: BinaryIO, start: int = 0, end: int | None = None) -> None:
        self._file, self._start, self._position = file, start, 0
        self.size = (file.seek(0, io.SEEK_END) if end is None else end) - start
        self._failure: OSError | None = None

    def read(self, count: int) -> bytes:
        count = min(count, self.size - self._position)
        if count <= 0 or self._failure:
            return b""
        try:
            self._file.seek(self._start + self._position)
            content = self._file.read(count)
        except OSError as failure:
            self._failure = failure
            return b""
        self._position += len(content)
        return content

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            return -1
        self._position = position
        return position

    def tell(self) -> int:
        return self._position

    def peek(self, position: int, count: int) -> bytes:
        """Bytes from anywhere, without moving the demuxer's place."""
        before, self._position = self._position, position
        content = self.read(count)
        self._position = before
        return content

    def raise_storage_error(self) -> None:
        if self._failure:
            raise self._failure


@dataclass
class Media:
    """An open file and the audio track chosen in it."""

    content: Bytes
    container: Any
    track: Any
    _last_packet: Any = None

    @property
    def kind(self) -> str:
        return str(self.container.format.name).partition(",")[0]

    @property
    def is_bare(self) -> bool:
        return self.kind in _BARE

    @property
    def seeks_exactly(self) -> bool:
        return self.kind in ("mov", "matroska")

    @property
    def origin(self) -> Seconds:
        """The timestamp that a player shows as 0:00."""
        return float((self.container.start_time or 0) / av.time_base)

    @property
    def declared_end(self) -> Seconds | None:
        if self.track.duration:
            start = (self.track.start_time or 0) * self.track.time_base
            return float(start + self.track.duration * self.track.time_base) - self.origin
        if self.container.duration:
            counted_from = self.origin if self.kind in ("matroska", "flv") else 0.0
            return float(self.container.duration / av.time_base) - counted_from
        return None

    @property
    def unread_bytes(self) -> int:
        """What lies after the last packet of a file that holds nothing but this track."""
        last = self._last_packet
        if self.is_bare or len(self.container.streams) > 1 or last is None or last.pos is None:
            return 0
        packed = 65_536 if self.kind in ("ogg", "mpeg", "mpegts") else 0  # `pos` is its page's
        return int(self.content.size - last.pos - last.size - packed)

    def chapters(self, end: Seconds) -> list[tuple[Span, str | None]]:
        """Chapters with their titles, widened so that together they leave no audio out."""
        if not self.seeks_exactly:
            return []
        titles = {
            max(0.0, float(mark["start"] * mark["time_base"])): mark["metadata"].get("title")
            for mark in self.container.chapters()
        }
        starts = sorted(start for start in titles if start < end)
        if len(starts) < 2:
            return []
        spans = itertools.pairwise([0.0, *starts[1:], end])
        return [(Span(*span), titles[start]) for span, start in zip(spans, starts, strict=True)]

    def packets(self) -> Iterator[Any]:
        """The track's packets, with None wherever the container could not be followed."""
        stuck = 0
        while stuck < 100:
            try:
                for packet in self.container.demux(self.track):
                    if packet.size:
                        stuck, self._last_packet = 0, packet
                    yield packet
                break
            except av.FFmpegError:
                stuck += 1
                yield None
        self.content.raise_storage_error()


@contextlib.contextmanager
def open_media(content: Bytes, options: dict[str, str] | None = None) -> Iterator[Media]:
    """Raises MediaError for what is not audio or is past a limit, OSError if storage fails."""
    if not content.size:
        raise MediaError(Reason.EMPTY, "the file is empty")
    head = content.peek(0, 24)
    is_mono_wav = head[8:16] == b"WAVEfmt " and head[22:] == b"\x01\x00"
    content.seek(0)
    try:
        container = av.open(
            content,
            "r",
            container_options=_SEALED | (_MONO_WAV if is_mono_wav else {}) | (options or {}),
            metadata_errors="replace",
            buffer_size=_READ_BYTES,
        )
    except av.FFmpegError as error:
        raise _diagnosis(content, error) from None
    with container:
        content.raise_storage_error()
        yield Media(content, container, _choose_track(container))


def check_length(seconds: Seconds) -> None:
    if seconds > MAX_HOURS * 3600:
        raise MediaError(
            Reason.OVER_LIMIT, f"it runs past the limit of {MAX_HOURS} hours a recording"
        )


def check_format(rate: int, channels: int) -> None:
    if channels > MAX_CHANNELS:
        raise MediaError(Reason.OVER_LIMIT, f"{channels} channels; the limit is {MAX_CHANNELS}")
    if not MIN_RATE <= rate <= MAX_RATE:
        raise MediaError(
            Reason.OVER_LIMIT,
            f"a sample rate of {rate} Hz; the limits are {MIN_RATE} and {MAX_RATE} Hz",
        )


def _choose_track(container: Any) -> Any:
    """The track that a player would play."""
    tracks = container.streams.audio
    if not tracks:
        raise MediaError(Reason.NOT_AUDIO, "it has no audio stream")
    usable = [t for t in tracks if t.codec_context and t.codec_context.sample_rate]
    if not usable:
        raise MediaError(Reason.UNREADABLE, "its audio is in an unknown or damaged encoding")
    track = max(usable, key=lambda t: bool(t.disposition & av.stream.Disposition.default))
    check_format(track.codec_context.sample_rate, track.codec_context.channels)
    for stream in container.streams:
        if stream is not track:
            stream.discard = av.stream.Discard.all
    track.codec_context.thread_count = 1
    return track


def _diagnosis(content: Bytes, error: Any) -> MediaError:
    head = content.peek(0, 512)
    content.raise_storage_error()
    text = head.lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if text.startswith((b"#extm3u", b"ffconcat", b"[playlist]", b"v=0")) or b"<mpd" in text:
        return MediaError(Reason.NOT_AUDIO, "it is a playlist, whose entries are never opened")
    if text.startswith(b"<"):
        return MediaError(Reason.NOT_AUDIO, "it is a web page or XML, not audio")
    if head[4:8] == b"ftyp":
        return MediaError(Reason.UNREADABLE, "its MP4 index is missing: a download cut short?")
    if head.startswith(
        (b"RIFF", b"RF64", b"fLaC", b"OggS", b"ID3", b"FORM", b"caff", b"\x1aE\xdf\xa3")
    ):
        return MediaError(Reason.UNREADABLE, f"its header is damaged ({error.strerror})")
    return MediaError(Reason.NOT_AUDIO, "it is not in any known audio or video format")
