import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.gpu import reference
from benchmarks.gpu.random_models import noise, random_parakeet, words
from benchmarks.recordings import manifest
from ray_pipeline.asr.models import locate_model
from ray_pipeline.asr.parakeet import ParakeetEngine
from ray_pipeline.audio.decode import load_samples
from ray_pipeline.audio.synthesis import speak
from ray_pipeline.scoring.rates import error_rates


def text_of(reading):
    return " ".join(word.text for word in reading)


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parakeet")
    model = random_parakeet(folder, torch.float32, tiny=True)
    return model, ParakeetEngine(folder, precision="float32", threads=1)


@pytest.fixture(scope="module")
def real():
    folder = locate_model("nvidia/parakeet-tdt-0.6b-v3").path
    return ParakeetEngine(folder, precision="auto", threads=1, language="ro")


@settings(max_examples=6)
@given(st.lists(st.integers(800, 200_000), min_size=1, max_size=10), st.sampled_from([1, 20, 900]))
def test_any_batch_gives_the_words_and_starts_of_transformers(toy, lengths, group_s):
    model, engine = toy
    engine.group_s, spelt = group_s, words(33)
    batch = [noise(length / 16_000, length) for length in lengths]
    expected = reference.parakeet_tokens(model, reference.parakeet_inputs(model, batch))
    found = [[(w.text, round(w.start / 0.08)) for w in own] for own in engine.read_batch(batch)]
    assert found == [[(spelt[token], first) for token, first, _ in own] for own in expected]


def test_a_model_that_never_moves_on_is_moved_on(tmp_path):
    random_parakeet(tmp_path, torch.float32, tiny=True)
    engine = ParakeetEngine(tmp_path, precision="float32", threads=1)
    engine.decoder.favour([5, 33], 1000)  # one token, with a duration of zero
    (reading,) = engine.read_batch([noise(0.24, 0)])
    assert [word.start for word in reading] == [0] * 10 + [0.08] * 10 + [0.16] * 10


def test_words_are_whole_and_lie_where_they_are_spoken(real):
    speech = speak("The committee will meet again tomorrow morning.", "en")
    late = np.pad(speech, (2 * 16_000, 16_000))
    (reading,) = real.read_batch([late])
    assert text_of(reading).endswith("will meet again tomorrow morning.")
    assert reading[0].start == pytest.approx(2, abs=0.5)
    assert reading[-1].end == pytest.approx(2 + len(speech) / 16_000, abs=0.5)
    assert all(a.start <= a.end <= b.start for a, b in itertools.pairwise(reading))


def test_silence_and_scraps_have_no_words(real):
    assert real.read_batch([]) == []
    assert real.read_batch([np.zeros(n, np.float32) for n in (0, 100, 160, 32_000)]) == [()] * 4


def test_real_romanian_keeps_its_comma_letters(real, shared):
    rows = manifest(shared / "data/ro-commonvoice")
    rows = [row for row in rows if set(row["text"]) & set("şţ")][:10]
    readings = real.read_batch([load_samples(row["audio"].read_bytes()) for row in rows])
    assert error_rates([row["text"] for row in rows], list(map(text_of, readings))).wer < 0.1
