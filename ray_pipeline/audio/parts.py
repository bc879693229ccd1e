"""Some containers declare where they end. Notice when the bytes say otherwise.

FFmpeg believes the header, so it would silently drop a second file joined to the first,
or all that a recorder wrote after it last updated the length.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

from ray_pipeline.audio.media import Bytes

_CHUNK_NAME = re.compile(rb"[A-Za-z_][A-Za-z0-9_ ]{3}|ID3.|TAG.", re.DOTALL)
_UNKNOWN_LENGTH = 0x7FFF0000  # programs that write to a pipe declare this much or more
_MOST_CHUNKS = 1000
_SLACK_BYTES = 512  # careless writers miscount by the size of a header
_CUT_SHORT = "truncated: the file stops before its declared end"
_OGG_PAGE_BYTES, _OGG_HEADER_BYTES = 65_307, 27


@dataclass(frozen=True)
class Part:
    """Bytes that are one media file."""

    content: Bytes
    options: dict[str, str] = field(default_factory=dict)  # for the demuxer
    warning: str | None = None


def parts(file: BinaryIO) -> Iterator[Part]:
    size, start = Bytes(file).size, 0
    while True:
        head = _read(file, start, 12)
        if head[:4] == b"RIFF" and head[8:] == b"WAVE":
            part = _wav_part(file, start, size)
        elif head[:4] in (b"RIFF", b"FORM"):  # AVI, AIFF
            length = 8 + int.from_bytes(head[4:8], "little" if head[:4] == b"RIFF" else "big")
            is_joined = start + length < size and _read(file, start + length, 12)[8:] == head[8:]
            is_cut = head[:4] == b"RIFF" and size - start + _SLACK_BYTES < length < _UNKNOWN_LENGTH
            content = Bytes(file, start, start + length if is_joined else size)
            part = Part(content, warning=_CUT_SHORT if is_cut else None)
        elif head[:4] == b"OggS":
            content = Bytes(file, start, size)
            part = Part(content, warning=_CUT_SHORT if _ends_inside_a_page(content) else None)
        elif head[4:8] == b"ftyp":
            part = Part(Bytes(file, start, _mp4_end(file, start, size)))
        else:
            part = Part(Bytes(file, start, size))
        yield part
        start += part.content.size
        if start >= size:
            return


def _wav_part(file: BinaryIO, start: int, size: int) -> Part:
    rest = Bytes(file, start, size)
    end = start + 8 + int.from_bytes(_read(file, start + 4, 4), "little")
    if end < size and _read(file, end, 4) == b"RIFF":
        return Part(Bytes(file, start, end))
    position = start + 12
    for _ in range(_MOST_CHUNKS):
        if position + 8 > size:
            break
        name, length = struct.unpack("<4sI", _read(file, position, 8))
        position += 8 + length + length % 2
        if name != b"data":
            continue
        if position > size + _SLACK_BYTES and length < _UNKNOWN_LENGTH:
            missing = (position - size) / length
            return Part(rest, warning=f"truncated: {missing:.0%} of the declared audio is missing")
        if length and position + _SLACK_BYTES < size and not _chunk_at(file, position, length % 2):
            stale = "the header declares less audio than the file holds; all of it was read"
            return Part(rest, {"ignore_length": "1"}, stale)
        break
    return Part(rest)


def _chunk_at(file: BinaryIO, position: int, padding: int) -> bool:
    """Some writers leave out the byte that pads a chunk to an even length."""
    return any(_CHUNK_NAME.match(_read(file, position - n, 4)) for n in {0, padding})


def _ends_inside_a_page(ogg: Bytes) -> bool:
    tail = ogg.peek(max(0, ogg.size - _OGG_PAGE_BYTES), _OGG_PAGE_BYTES)
    page = tail[max(0, tail.rfind(b"OggS\0")) :]
    if len(page) < _OGG_HEADER_BYTES:
        return True
    body = _OGG_HEADER_BYTES + page[_OGG_HEADER_BYTES - 1]  # after the table of segment lengths
    return len(page) < body + sum(page[_OGG_HEADER_BYTES:body])


def _mp4_end(file: BinaryIO, start: int, size: int) -> int:
    position = start
    for _ in range(_MOST_CHUNKS):
        if position + 16 > size:
            break
        length, name, long_length = struct.unpack(">I4sQ", _read(file, position, 16))
        if name == b"ftyp" and position > start:
            return position
        length = long_length if length == 1 else length
        if length < 8:
            break
        position += length
    return size


def _read(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)
