import numpy as np
import pytest

from ray_pipeline.audio.pitch import median_f0_hz

TIME = np.arange(32_000) / 16_000
NOISE = np.random.default_rng(0).standard_normal(len(TIME)).astype(np.float32)


def vowel(f0_hz, first_harmonic=1):
    harmonics = range(first_harmonic, 12)
    return sum(np.sin(2 * np.pi * f0_hz * k * TIME) / k / 10 for k in harmonics).astype("f")


@pytest.mark.parametrize("f0_hz", [85, 120, 165, 220, 300])
@pytest.mark.parametrize("first_harmonic", [1, 2])
def test_pitch_is_found_among_noise_and_pauses_even_on_a_telephone(f0_hz, first_harmonic):
    samples = np.concatenate([NOISE / 500, vowel(f0_hz, first_harmonic) + NOISE / 100, NOISE / 20])
    assert median_f0_hz(samples) == pytest.approx(f0_hz, rel=0.03)


@pytest.mark.parametrize("samples", [NOISE / 10, NOISE * 0, NOISE[:0], vowel(120)[:3000]])
def test_noise_silence_and_an_instant_have_no_pitch(samples):
    assert median_f0_hz(samples) is None
