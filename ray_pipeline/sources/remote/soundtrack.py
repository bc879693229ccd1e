"""Take the sound out of a downloaded video without decoding it."""

from pathlib import Path

import av

from ray_pipeline.audio.media import Bytes, Media, MediaError, open_media


def soundtrack(download: Path) -> Path:
    """A file beside `download` with only its audio packets, or itself if it has no picture."""
    target = download.with_suffix(".sound")
    for fallback in (False, True):
        try:
            with download.open("rb") as file, open_media(Bytes(file)) as media:
                cover_art = av.stream.Disposition.attached_pic
                if all(stream.disposition & cover_art for stream in media.container.streams.video):
                    return download
                # A transport stream may change its sample rate on the way, which only its own
                # packaging can express. NUT takes the old codecs that Matroska does not.
                usual = "mpegts" if media.kind == "mpegts" else "matroska"
                _copy_audio(media, target, "nut" if fallback else usual)
                return target
        except (MediaError, av.FFmpegError, ValueError):
            continue
    return download  # the inventory says what is wrong with it, if anything is


def _copy_audio(media: Media, target: Path, container: str) -> None:
    # Without random ids in the header, equal sound gives equal bytes and is seen as a duplicate.
    with av.open(str(target), "w", container, container_options={"fflags": "+bitexact"}) as copy:
        track = copy.add_stream_from_template(media.track)
        shift, last, last_length = 0, None, 0
        for packet in media.packets():
            if packet is None or not packet.size or packet.dts is None:
                continue
            if last is not None and packet.dts + shift < last:  # the clock was set back
                shift = last + last_length - packet.dts
            last, last_length = packet.dts + shift, packet.duration or 1
            packet.pts = packet.dts = last
            packet.stream = track
            copy.mux(packet)
