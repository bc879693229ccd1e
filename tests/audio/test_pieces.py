import subprocess
import sys

import numpy as np
import pyloudnorm
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from ray_pipeline.audio.decode import resample
from ray_pipeline.audio.loudness import loudness_lufs
from ray_pipeline.records import SAMPLE_RATE, Reason, Recording
from tests.audio.made import hiss, read, silence, talk, write


@settings(max_examples=12)
@given(
    rate=st.sampled_from([8000, 11_025, 16_000, 22_050, 44_100]),
    length_s=st.floats(0.01, 32) | st.sampled_from([10.0, 10.001, 20.0]),
    most_s=st.floats(10, 15),
)
def test_pieces_hold_every_sample_once(rate, length_s, most_s, tmp_path_factory):
    samples = resample(talk(12)[0], SAMPLE_RATE, rate)[: round(length_s * rate)]
    path = write(tmp_path_factory.mktemp("pieces") / "a.wav", samples, rate)
    pieces, ending = read(path, piece_max_s=most_s, keep_source_rate=True)

    whole = np.concatenate([piece.sound.source_pcm for piece in pieces])
    assert np.array_equal(whole, soundfile.read(path, dtype="int16")[0])
    assert [piece.index for piece in pieces] == list(range(ending.pieces))
    assert [piece.start for piece in pieces] == [0, *(piece.end for piece in pieces[:-1])]
    assert pieces[-1].end == pytest.approx(ending.duration, abs=2e-4)
    for piece in pieces:
        assert piece.duration <= most_s + 1e-6
        assert len(piece.sound.pcm) == round(piece.duration * SAMPLE_RATE)
        assert all(piece.start <= s.start < s.end <= piece.end for s in piece.speech)


def test_pieces_end_in_pauses_and_ignore_the_name_and_container(tmp_path):
    samples, spoken = talk(12)
    pcm = (samples * 32767).astype(np.int16)
    pieces, _ = read(write(tmp_path / "a.wav", pcm), piece_max_s=12)
    again, _ = read(write(tmp_path / "other", pcm, format="FLAC"), piece_max_s=12)
    assert len(pieces) > 3
    assert not [p.end for p in pieces for start, end in spoken if start - 0.1 < p.end < end + 0.1]
    assert [(p.end, p.speech) for p in again] == [(p.end, p.speech) for p in pieces]


@pytest.mark.parametrize("level", [1, 0.02])
def test_speech_spans_are_tight_and_split_at_short_pauses(level, tmp_path):
    samples, spoken = talk(4, pause_s=0.25)
    (piece,), _ = read(write(tmp_path / "a.wav", level * samples))
    found = [(span.start, span.end) for span in piece.speech]
    assert np.array(found) == pytest.approx(np.array(spoken), abs=0.07)


@pytest.mark.parametrize(
    "samples", [silence(5), hiss(80_000, 0.1), 0.3 * np.sin(np.arange(80_000) / 5)]
)
def test_silence_noise_and_a_tone_hold_no_speech(samples, tmp_path):
    assert read(write(tmp_path / "a.wav", samples))[1].reason == Reason.NO_SPEECH


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_loudness_equals_a_reference_meters(rate):
    samples = resample(talk(4, pause_s=1.5)[0], SAMPLE_RATE, rate)
    expected = pyloudnorm.Meter(rate).integrated_loudness(samples)
    assert loudness_lufs(samples, rate) == pytest.approx(expected, abs=0.2)


def test_the_gain_reaches_the_target_unless_it_would_clip(tmp_path):
    quiet = talk(3)[0] / 30
    (piece,), _ = read(write(tmp_path / "a.wav", quiet), loudness_lufs=-23)
    assert loudness_lufs(piece.samples()) == pytest.approx(-23, abs=0.1)
    quiet[100] = 0.5
    (piece,), _ = read(write(tmp_path / "b.wav", quiet), loudness_lufs=-23)
    assert piece.samples() == pytest.approx(2 * quiet, abs=1e-3)


def test_only_a_lone_piece_carries_the_files_transcript(tmp_path):
    recording = Recording("id", str(write(tmp_path / "a.wav", talk(4)[0])), "test", text="Da.")
    assert [piece.given_text for piece in read(recording)[0]] == ["Da."]
    pieces, ending = read(recording, piece_max_s=10)
    assert [piece.given_text for piece in pieces] == [None, None]
    assert "transcript was not used" in ending.warnings[0]


def test_decoding_loads_no_heavy_library(tmp_path, request):
    code = (
        "import sys, ray_pipeline.audio.quality; from tests.audio.made import read;"
        f"assert read({str(write(tmp_path / 'a.wav', talk(1)[0]))!r})[0][0].speech;"
        "sys.exit(' '.join({'torch', 'scipy', 'transformers', 'ray'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=request.config.rootpath)
