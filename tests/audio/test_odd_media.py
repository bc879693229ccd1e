"""Each generated odd file is read as its maker says."""

import numpy as np
import pytest
import soundfile

from ray_pipeline.audio.quality import measure
from ray_pipeline.records import Reason
from ray_pipeline.sources.inventory import list_inputs, take_inventory
from ray_pipeline.sources.settings import InputSettings
from tests.audio.made import compare, odd_media, read, talk, write

WHOLE = [(0, 20)]
# name: (its pieces, how late they may be, a word of the warning)
READABLE = {
    **dict.fromkeys(
        [
            *("reference.wav", "float.wav", "pcm_24bit.wav", "mulaw_8k.wav", "plain.mp3"),
            *("stereo_out_of_phase.wav", "stereo_out_of_phase.mp3", "stereo_left_only.wav"),
            *("stereo_right_only.wav", "surround_centre.wav", "surround_fourth_track.wav"),
            *("float_over_full_scale.wav", "clipped_left.wav", "zero_length_header.wav"),
            *("video.mp4", "opus.webm"),
        ],
        (WHOLE, 0.005, None),
    ),
    "two_tracks.mkv": (WHOLE, 0.005, "track 2"),
    "chapters_and_cover.m4b": ([(0, 10), (10, 20)], 0.005, None),
    "video_late_audio.mkv": ([(2, 22)], 0.005, None),
    "vbr_without_header.mp3": (WHOLE, 0.03, None),
    "raw_adts.aac": (WHOLE, 0.07, None),
    "timestamp_gap.ts": ([(0, 8), (13, 20)], 0.025, "hole"),
    "joined_rates.mp3": ([(0, 10), (10, 20.1)], 0.1, "22050 Hz"),
    "joined_channels.mp3": ([(0, 10), (10, 20.1)], 0.1, "2 channel"),
    "joined_tagged.mp3": ([(0, 20), (20, 40)], 0.1, "joined"),
    "truncated.mp3": ([(0, 10)], 0.005, "truncated"),
    "truncated.wav": ([(0, 10)], 0.005, "truncated"),
    "damaged_middle.mp3": ([(0, 5), (5.25, 20)], 0.03, "damage"),
    "damaged_middle.m4a": ([(0, 5), (5.25, 20)], 0.005, "damage"),
}
REJECTED = {
    "video_without_audio.mp4": Reason.NOT_AUDIO,
    "error_page.mp3": Reason.NOT_AUDIO,
    "truncated.mp4": Reason.UNREADABLE,
    "header_only.wav": Reason.EMPTY,
    "empty.mp3": Reason.EMPTY,
}


@pytest.fixture(scope="module")
def folder(shared, program, tmp_path_factory):
    program("ffmpeg")
    scratch = tmp_path_factory.mktemp("odd")
    samples, _ = talk(9, pause_s=0.3)
    speech = write(scratch / "speech.wav", 0.9 * samples / np.abs(samples).max())
    return odd_media(shared, speech, scratch / "media")


@pytest.fixture(scope="module")
def rows(folder):
    inventory = take_inventory(list_inputs([str(folder)]), [], InputSettings())
    return {f.name: [row for row in inventory if row.uri == str(f)] for f in folder.iterdir()}


def test_every_file_has_an_expectation_and_the_unreadable_ones_their_reason(rows):
    assert rows.keys() == READABLE.keys() | REJECTED.keys()
    assert {name: own[0].reason for name, own in rows.items() if own[0].reason} == REJECTED


@pytest.mark.parametrize("name", READABLE)
def test_the_same_speech_comes_at_the_same_times(name, rows, folder):
    spans, most_late_s, warning = READABLE[name]
    results = [read(row) for row in rows[name]]
    pieces = [piece for own, _ in results for piece in own]
    warnings = [text for _, ending in results for text in ending.warnings]

    slack_s = 0.4 if "damaged" in name else 0.11
    assert np.array([(p.start, p.end) for p in pieces]) == pytest.approx(
        np.array(spans), abs=slack_s
    )
    assert [warning in text for text in warnings] == ([True] if warning else [])
    reference = soundfile.read(folder / "reference.wav", dtype="float32")[0]
    for piece in pieces:
        late_s, likeness, level = compare(piece.samples(), piece.start - spans[0][0], reference)
        assert abs(late_s) <= most_late_s
        assert likeness > (0.85 if name == "clipped_left.wav" else 0.95)
        if name.startswith(("stereo", "surround")):
            assert level == pytest.approx(1, abs=0.06)
        clipping = measure(piece, piece.start, piece.end).clipping
        assert clipping > 0.05 if name == "clipped_left.wav" else clipping < 0.001
        assert piece.speech


def test_what_a_source_really_holds_is_recorded(rows):
    assert [row.title for row in rows["chapters_and_cover.m4b"]] == ["Capitolul întâi", "Sfârșit"]
    assert rows["mulaw_8k.wav"][0].sample_rate == 8000
    assert rows["vbr_without_header.mp3"][0].duration == pytest.approx(20, abs=0.1)
    (upsampled,), _ = read(rows["pcm_24bit.wav"][0])
    assert upsampled.sound.source_rate == 48_000
    assert 7000 < upsampled.sound.bandwidth_hz < 9500
