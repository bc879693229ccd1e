"""Joins, damage and truncation in many containers; disguises; limits."""

import io
import os
import random

import av
import numpy as np
import pytest

from ray_pipeline.audio.decode import load_samples
from ray_pipeline.audio.media import MediaError
from ray_pipeline.audio.timeline import Timeline
from ray_pipeline.records import SAMPLE_RATE, Reason, Recording
from ray_pipeline.sources.inventory import inspect
from ray_pipeline.sources.settings import InputSettings
from tests.audio.made import compare, convert, hiss, read, sentence, silence, talk, write
from tests.sources.remote.loopback import Site

ENCODINGS = {
    "a.mp3": "-ar 44100 -b:a 64k",
    "a.aac": "-ar 44100",
    "a.m4a": "-movflags +faststart",
    "a.ogg": "-ar 44100 -c:a libvorbis",
    "a.flac": "",
    "a.wma": "-ar 44100 -c:a wmav2",
    "a.mka": "-c:a libopus -cluster_time_limit 500",
    "a.ts": "-ar 48000 -c:a mp2",
    "a.aiff": "",
    "a.wav": "-c:a pcm_u8",
}
WITH_CHECKS = [name for name in ENCODINGS if name not in ("a.aiff", "a.wav")]


@pytest.fixture(scope="module")
def speech():
    return talk(3)[0]


@pytest.fixture(scope="module")
def encoded(program, speech, tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoded")
    source = write(folder / "source.wav", speech)
    return {
        name: convert(program("ffmpeg"), source, folder / name, options).read_bytes()
        for name, options in ENCODINGS.items()
    }


def decoded(content):
    """The (start, end) of each unbroken stretch, and the warnings."""
    timeline, spans = Timeline(io.BytesIO(content)), {}
    for block in timeline.blocks():
        spans[block.stretch] = (spans.get(block.stretch, (block.start,))[0], block.end)
    return list(spans.values()), " ".join(timeline.warnings)


def inspected(path):
    (row,) = inspect(Recording("", str(path), "test"), InputSettings())
    return row


@pytest.mark.parametrize("name", ENCODINGS)
def test_a_sound_file_is_one_stretch_with_no_warning(name, encoded, speech):
    spans, warnings = decoded(encoded[name])
    assert spans == [pytest.approx((0, len(speech) / SAMPLE_RATE), abs=0.15)]
    assert not warnings


@pytest.mark.parametrize("name", WITH_CHECKS)
@pytest.mark.parametrize("junk", [bytes, random.Random(1).randbytes], ids=["zeros", "noise"])
def test_damage_breaks_the_audio_and_what_follows_keeps_its_time(name, junk, encoded, speech):
    content = bytearray(encoded[name])
    first, count = len(content) * 2 // 5, len(content) // 25
    content[first : first + count] = junk(count)
    spans, warnings = decoded(content)
    assert len(spans) > 1
    assert "damage" in warnings or "hole" in warnings
    start = spans[-1][0]
    samples = load_samples(bytes(content))[round(start * SAMPLE_RATE) :]
    late_s, likeness, _ = compare(samples, start, speech)
    assert abs(late_s) < 0.1
    assert likeness > 0.9


@pytest.mark.parametrize("name", ENCODINGS)
def test_a_second_file_joined_on_is_read_or_reported(name, encoded, speech):
    spans, warnings = decoded(encoded[name] * 2)
    if name == "a.wma":
        assert "could not be read" in warnings
    else:
        assert spans[-1][1] == pytest.approx(2 * len(speech) / SAMPLE_RATE, abs=0.3)
        assert len(spans) == (1 if name == "a.aac" else 2)  # raw AAC keeps no trace of a join


@pytest.mark.parametrize("name", [name for name in ENCODINGS if name != "a.ts"])
def test_half_a_download_is_flagged(name, encoded):
    half = len(encoded[name]) // 2
    if name in ("a.aac", "a.mp3"):  # a bare stream that ends between two frames looks whole
        packets = av.open(io.BytesIO(encoded[name])).demux()
        half = next(packet.pos + packet.size // 2 for packet in packets if packet.pos >= half)
    _, warnings = decoded(encoded[name][:half])
    assert ("damage" if name == "a.wma" else "trunca") in warnings


@pytest.mark.parametrize("name", ENCODINGS)
def test_random_damage_never_raises_and_pieces_never_overlap(name, encoded, tmp_path):
    for seed in range(4):
        rng, content = random.Random(seed), bytearray(encoded[name][:20_000])
        for _ in range(6):
            at = rng.randrange(200 if seed % 2 else len(content))
            content[at : at + rng.randrange(40)] = rng.randbytes(rng.randrange(40))
        (tmp_path / name).write_bytes(content)
        pieces, ending = read(tmp_path / name, keep_source_rate=True)
        assert ending.pieces == len(pieces)
        assert pieces or (ending.reason and ending.detail)
        assert np.all(np.diff([t for p in pieces for t in (p.start, p.end)]) > -1e-3)
        assert inspected(tmp_path / name).id


def test_audio_written_after_the_last_update_of_a_wav_header_is_read(speech, tmp_path):
    content = write(tmp_path / "a.wav", speech[:16_000]).read_bytes()
    spans, warnings = decoded(
        content + write(tmp_path / "b.wav", speech[16_000:]).read_bytes()[44:]
    )
    assert spans == [pytest.approx((0, len(speech) / SAMPLE_RATE), abs=0.01)]
    assert "declares less" in warnings


def test_a_tag_after_a_wav_files_samples_is_not_audio(speech, tmp_path):
    content = write(tmp_path / "a.wav", speech[:16_000]).read_bytes()
    assert decoded(content + b"LIST" + (4000).to_bytes(4, "little") + b"x" * 4000) == ([(0, 1)], "")


def test_numbers_that_are_not_samples_are_cut_out(speech, tmp_path):
    broken = speech.copy()
    broken[48_000:48_100] = np.nan
    (before, after), ending = read(write(tmp_path / "a.wav", broken, subtype="FLOAT"))
    assert (before.end, after.start) == pytest.approx((3, 3.00625))
    assert ending.warnings == ("damage at 3.00 s (0.01 s missing)",)


def test_a_channel_that_turns_over_half_way_never_cancels(speech, tmp_path):
    turned = speech * np.where(np.arange(len(speech)) < len(speech) // 2, 1, -1)
    (piece,), _ = read(write(tmp_path / "a.wav", np.stack([speech, turned], axis=1)))
    _, likeness, level = compare(piece.samples(piece.end - 3), piece.end - 3, speech)
    assert likeness > 0.99
    assert level == pytest.approx(1, abs=0.1)


def test_two_voices_on_a_channel_each_are_both_kept(tmp_path):
    loud, soft = sentence(0)[:30_000], sentence(1)[:30_000] / 20
    mono = load_samples(write(tmp_path / "a.wav", np.stack([loud, soft], axis=1)).read_bytes())
    assert np.corrcoef(mono, loud + soft)[0, 1] > 0.9999


def test_a_playlist_opens_neither_files_nor_urls(tmp_path):
    os.mkfifo(tmp_path / "pipe.wav")  # opening it would hang this test
    with Site() as site:
        segments = "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{}\n#EXT-X-ENDLIST\n"
        for text in (
            segments.format(f"{site.url}/a.ts"),
            segments.format(tmp_path / "pipe.wav"),
            "ffconcat version 1.0\nfile pipe.wav\n",
        ):
            (tmp_path / "talk.mp3").write_text(text)
            row = inspected(tmp_path / "talk.mp3")
            assert row.reason == read(row)[1].reason == Reason.NOT_AUDIO
            assert "playlist" in row.detail
        assert not site.requests


def test_the_last_of_64_channels_is_heard(tmp_path):
    channels = np.zeros((len(sentence(0)), 64), np.float32)
    channels[:, -1] = sentence(0)
    mono = load_samples(write(tmp_path / "a.wav", channels).read_bytes())
    assert mono == pytest.approx(sentence(0), abs=1e-3)


@pytest.mark.parametrize(("channels", "rate"), [(65, 16_000), (1, 768_000), (1, 10)])
def test_a_format_past_a_limit_is_refused(channels, rate, tmp_path):
    row = inspected(write(tmp_path / "a.wav", np.zeros((1000, channels)), rate))
    assert row.reason == Reason.OVER_LIMIT
    assert "limit" in row.detail


def silent_packets(path, format, starts_s, **options):
    """The same 8 s packet of silence, stamped with each of those times."""
    with av.open(str(path), "w", format, container_options=options) as container:
        stream = container.add_stream("flac", 8000, layout="mono", options={"frame_size": "64000"})
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 64_000), np.int16), "s16", "mono")
        frame.sample_rate, frame.pts = 8000, 0
        (model,) = stream.encode(frame)
        for start_s in starts_s:
            packet = av.Packet(bytes(model))
            packet.stream, packet.time_base, packet.duration = stream, model.time_base, 64_000
            packet.pts = packet.dts = start_s * 8000
            container.mux(packet)
    return path


@pytest.mark.parametrize(
    "starts_s", [range(0, 3 * 86_400, 8), [0, 8, 3 * 86_400]], ids=["silence", "gap"]
)
@pytest.mark.parametrize("live", ["0", "1"], ids=["declared", "undeclared"])
def test_a_tiny_file_that_runs_for_days_is_refused_undecoded(starts_s, live, tmp_path):
    row = inspected(silent_packets(tmp_path / "a.mka", "matroska", starts_s, live=live))
    assert row.size < 3e6
    assert (row.reason, "48 hours" in row.detail) == (Reason.OVER_LIMIT, True)


def test_decoding_refuses_a_gap_of_days_too(tmp_path):
    path = silent_packets(tmp_path / "a.mka", "matroska", [0, 3 * 86_400], live="1")
    assert read(path)[1].reason == Reason.OVER_LIMIT
    with pytest.raises(MediaError, match="48 hours"):
        load_samples(path.read_bytes())


def test_a_failing_disk_is_not_taken_for_damage(tmp_path):
    class Failing(io.BytesIO):
        def read(self, count):
            if self.tell() > 300_000:
                raise OSError("the disk went away")
            return super().read(count)

    content = write(tmp_path / "a.flac", hiss(len(silence(30)), 0.1), format="FLAC").read_bytes()
    with pytest.raises(OSError, match="went away"):
        list(Timeline(Failing(content)).blocks())


def test_surround_sound_that_poses_as_samples_is_decoded(program, speech, tmp_path):
    options = "-ar 44100 -ac 2 -c:a dca -strict -2 -b:a 1411200"
    dts = convert(program("ffmpeg"), write(tmp_path / "a.wav", speech), tmp_path / "a.dts", options)
    late = np.frombuffer(bytes(100_000) + dts.read_bytes(), np.int16).reshape(-1, 2)
    pieces, _ = read(write(tmp_path / "disc.wav", late, 44_100))
    assert sum(len(piece.speech) for piece in pieces) >= 3
