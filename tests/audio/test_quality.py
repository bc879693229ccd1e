import io
import json

import numpy as np
import pytest
import soundfile

from ray_pipeline.audio.decode import resample
from ray_pipeline.audio.quality import finish_clip, measure
from ray_pipeline.records import SAMPLE_RATE, Clip
from tests.audio.made import hiss, read, sentence, silence, talk, write


def quality_of(path, start=0.0, end=None):
    (piece,), _ = read(path, loudness_lufs=-23)
    return measure(piece, start, end or piece.end)


@pytest.mark.parametrize("snr_db", [5, 12, 20, 35])
def test_snr_of_a_tightly_cut_sentence_is_the_one_mixed_in(snr_db, tmp_path):
    samples, spoken = talk(3, noise=sentence(1).std() / 10 ** (snr_db / 20))
    start, end = spoken[1]
    quality = quality_of(write(tmp_path / "a.wav", samples / 2), start - 0.15, end + 0.15)
    assert quality.snr_db == pytest.approx(snr_db, abs=2)


def test_digital_silence_around_a_noisy_clip_does_not_hide_its_noise(tmp_path):
    noisy, _ = talk(1, pause_s=0.2, noise=sentence(0).std() / 10**0.5)
    path = write(tmp_path / "a.wav", np.concatenate([silence(1), noisy / 2, silence(1)]))
    assert quality_of(path).snr_db == pytest.approx(10, abs=2)


def test_silent_frames_are_counted_and_noise_is_flatter_than_speech(tmp_path):
    samples, ((start, end),) = talk(1, pause_s=3)
    path = write(tmp_path / "a.wav", samples)
    whole, spoken = quality_of(path), quality_of(path, start, end)
    assert 6 / (end + 3) <= whole.silence < 0.85
    assert spoken.silence < 0.25
    assert spoken.flatness < 0.2 < 0.5 < quality_of(path, 0, 2).flatness


@pytest.mark.parametrize("afterwards", [1, 0.4], ids=["at full scale", "turned down since"])
def test_clipping_is_found_in_the_clip_that_has_it(afterwards, tmp_path):
    samples, spoken = talk(2)
    samples = resample(samples / 2, SAMPLE_RATE, 44_100)
    second = slice(*(round(time * 44_100) for time in spoken[1]))
    samples[second] = np.clip(20 * samples[second], -1, 1)
    path = write(tmp_path / "a.wav", afterwards * samples, 44_100)
    assert quality_of(path, *spoken[0]).clipping == 0
    truth = np.mean(np.abs(samples[second]) == 1)
    assert quality_of(path, *spoken[1]).clipping == pytest.approx(truth, rel=0.1)


@pytest.mark.parametrize("true_rate", [8000, 22_050, 48_000])
def test_bandwidth_shows_the_rate_that_audio_was_upsampled_from(true_rate, tmp_path):
    samples = resample(hiss(2 * true_rate, 0.1), true_rate, 48_000)
    samples += 0.01 * np.sin(
        2 * np.pi * 15_625 / 48_000 * np.arange(len(samples))
    )  # a TV's whistle
    quality = quality_of(write(tmp_path / "a.wav", samples, 48_000))
    assert quality.bandwidth_hz == pytest.approx(true_rate / 2, rel=0.05)


@pytest.mark.parametrize(("keep", "rate"), [(False, 16_000), (True, 44_100)])
def test_the_stored_audio_is_the_cut_plus_silence_that_is_not_measured(keep, rate, tmp_path):
    path = write(tmp_path / "a.wav", resample(talk(2)[0], SAMPLE_RATE, 44_100), 44_100)
    (piece,), _ = read(path, keep_source_rate=keep)
    clip = finish_clip(piece, Clip(1.0, 3.0, "text"), 0.3)
    stored, stored_rate = soundfile.read(io.BytesIO(clip.flac), dtype="int16")
    pcm = piece.sound.source_pcm if keep else piece.sound.pcm
    assert (stored_rate, clip.duration) == (rate, 2.3)
    assert np.array_equal(stored, np.pad(pcm[rate : 3 * rate], (0, round(0.3 * rate))))
    assert clip.quality == measure(piece, 1.0, 3.0)


def test_clean_read_speech_passes_the_usual_thresholds(shared):
    folder = shared / "data/ro-commonvoice"
    for line in (folder / "manifest.jsonl").read_text().splitlines()[:25]:
        (piece,), ending = read(folder / json.loads(line)["audio"], loudness_lufs=-23)
        quality = measure(piece, piece.speech[0].start - 0.12, piece.speech[-1].end + 0.12)
        assert not ending.warnings
        assert (quality.snr_db > 15, quality.silence < 0.5, quality.clipping < 0.01) == (True,) * 3
