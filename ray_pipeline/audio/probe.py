"""What a media file holds, found without decoding it."""

from dataclasses import dataclass, replace
from typing import BinaryIO

from ray_pipeline.audio.media import Media, MediaError, check_length, open_media
from ray_pipeline.audio.parts import parts
from ray_pipeline.records import Reason, Seconds, Span

# Up to this size the packets are counted, so a tiny file cannot hide days behind a false header.
COUNTED_BYTES = 64 << 20


@dataclass(frozen=True)
class Probe:
    duration: Seconds | None
    sample_rate: int
    channels: int
    bit_rate: int | None
    chapters: tuple[tuple[Span, str | None], ...]  # with their titles


def probe(file: BinaryIO) -> Probe:
    """Raises MediaError for what is not audio or is past a limit."""
    first, *joined = parts(file)
    with open_media(first.content, first.options) as media:
        found = _probe(media)
    for part in joined:
        try:
            with open_media(part.content, part.options) as media:
                duration = (found.duration or 0) + (_duration(media) or 0)
        except MediaError:
            continue  # decoding reports it as damage
        check_length(duration)
        found = replace(found, duration=duration, chapters=())
    return found


def _probe(media: Media) -> Probe:
    codec, duration = media.track.codec_context, _duration(media)
    chapters = tuple(media.chapters(duration)) if duration else ()
    bit_rate = codec.bit_rate or media.container.bit_rate or None
    return Probe(duration, codec.sample_rate, codec.channels, bit_rate, chapters)


def _duration(media: Media) -> Seconds | None:
    declared = media.declared_end
    if declared and not media.is_bare:
        check_length(declared)
    if media.content.size > COUNTED_BYTES:
        return declared
    tick, origin = float(media.track.time_base), media.origin
    packets, total, end = 0, 0.0, 0.0
    for packet in media.packets():
        if packet is not None and packet.size:
            length = (packet.duration or 0) * tick
            packets, total = packets + 1, total + length
            if packet.pts is not None:
                end = packet.pts * tick + length - origin
            check_length(total)
    if not packets:
        raise MediaError(Reason.EMPTY, "it has a header and no samples")
    # Packets include the encoder's padding, which a truthful header leaves out.
    counted = max(total, end)
    check_length(counted)
    return declared if declared and (not counted or 0 <= counted - declared < 0.2) else counted
