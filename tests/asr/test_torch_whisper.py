import functools
import itertools
import json
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.gpu import reference
from benchmarks.gpu.random_models import noise, random_whisper, words
from ray_pipeline.asr.models import locate_model
from ray_pipeline.asr.torch_whisper import TOKEN_CAP, TorchWhisperEngine
from ray_pipeline.asr.torch_whisper_times import first_frames, median_filter
from ray_pipeline.audio.synthesis import speak
from ray_pipeline.errors import UsageError

SENTENCES = [
    "Ședința de astăzi începe cu votul asupra ordinii de zi.",
    "Mulțumesc.",
    "Guvernul a trimis ieri proiectul de buget, iar comisia îl va discuta mâine.",
]
ENGLISH = "The committee will meet again tomorrow morning."


def load(folder, language="ro", precision="float32"):
    return TorchWhisperEngine(folder, language=language, precision=precision, threads=1)


@pytest.fixture(scope="module")
def tiny():
    return locate_model("openai/whisper-tiny").path


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """A random model's folder, some windows, and transformers' greedy tokens for them."""
    folder = tmp_path_factory.mktemp("whisper")
    model = random_whisper(folder, torch.float32, tiny=True)
    windows = [noise(3 + 2.5 * seed, seed) for seed in range(11)]
    expected = reference.whisper_tokens(model, folder, reference.whisper_inputs(model, windows))
    return folder, windows, expected


def test_the_real_model_gives_plain_greedy_tokens_with_any_draft(tiny):
    from transformers import WhisperForConditionalGeneration

    windows = [speak(sentence) for sentence in SENTENCES]
    model = WhisperForConditionalGeneration.from_pretrained(tiny, dtype=torch.float32)
    expected = reference.whisper_tokens(model, tiny, reference.whisper_inputs(model, windows))
    engine = load(tiny)
    for drafts in ([None] * 3, SENTENCES, ["<|en|> 🙂 " * 300, None, SENTENCES[0]]):
        engine.listen(windows)
        assert [decoding.tokens for decoding in engine.decode(drafts)] == expected


@settings(max_examples=4)
@given(st.randoms(use_true_random=True), st.integers(1, 11))
def test_no_draft_batch_or_width_changes_a_token(toy, random, guesses):
    folder, windows, expected = toy
    chosen, spelt = random.sample(range(len(windows)), 5), words(200)

    def spoilt(tokens):
        edits = ([[t], [], [t, 7], [9]] for t in tokens)
        return " ".join(spelt[t] for own in edits for t in random.choices(own, (12, 1, 1, 1))[0])

    engine = load(folder)
    engine.guesses_per_pass = guesses
    for batch in (chosen[:2], chosen):  # the cache grows, and holds an earlier batch's leavings
        engine.listen([windows[index] for index in batch])
        decodings = engine.decode([spoilt(expected[index]) for index in batch])
        assert [d.tokens for d in decodings] == [expected[index] for index in batch]


def test_a_right_draft_takes_few_passes_and_the_token_cap_is_reported(toy):
    folder, windows, expected = toy
    engine, spelt, passes = load(folder), words(200), []
    choose = engine.decoder.choose
    engine.decoder.choose = lambda inputs: passes.append(len(inputs)) or choose(inputs)
    drafts = [" ".join(spelt[token] for token in tokens) for tokens in expected]
    readings = engine.read_windows(windows, drafts, timed=True)
    assert [reading.text for reading in readings] == drafts
    assert len(passes) == TOKEN_CAP // (1 + engine.guesses_per_pass) + 1
    capped = [reading.hit_token_cap for reading in readings]
    assert capped == [len(tokens) == TOKEN_CAP for tokens in expected]
    assert set(capped) == {True, False}


def test_word_times_follow_the_speech_whatever_the_draft_and_batch(tiny):
    speech, pause = speak(ENGLISH, "en"), np.zeros(2 * 16_000, np.float32)
    other = speak("Please read the report.", "en")
    window = np.concatenate([speech, pause, other])
    engine = load(tiny, "en")
    (alone,) = engine.read_windows([window], [None], timed=True)
    _, moved = engine.read_windows([other, window], [None, alone.text], timed=True)
    assert moved.words == alone.words
    assert " ".join(word.text for word in alone.words) == alone.text
    assert all(a.start <= a.end <= b.start for a, b in itertools.pairwise(alone.words))
    by_text = {word.text.strip(".").lower(): word for word in alone.words}
    assert by_text["morning"].end == pytest.approx(len(speech) / 16_000, abs=0.6)
    assert len(speech) + len(pause) < by_text["report"].start * 16_000 < len(window)


def test_the_fastest_precision_reads_english_and_knows_that_it_is_not_romanian(tiny):
    window = [speak(ENGLISH, "en")]
    (english,) = load(tiny, "en", "auto").read_windows(window, [ENGLISH], timed=False)
    (romanian,) = load(tiny, "ro", "auto").read_windows(window, [None], timed=False)
    assert "tomorrow morning" in english.text
    assert english.words == ()
    assert english.language_probability > 0.5 > 0.02 > romanian.language_probability


def test_empty_and_tiny_windows_are_read(toy):
    engine = load(toy[0])
    assert engine.read_windows([], [], timed=True) == []
    readings = engine.read_windows([np.zeros(0, np.float32), noise(0.05, 0)], ["", " "], timed=True)
    assert max(word.end for reading in readings for word in reading.words) <= 0.05


def test_running_out_of_memory_frees_the_cache_for_a_smaller_batch(toy, monkeypatch):
    folder, windows, expected = toy
    engine = load(folder)
    with monkeypatch.context() as patch:
        patch.setattr(engine, "encoder", Mock(side_effect=torch.OutOfMemoryError))
        with pytest.raises(torch.OutOfMemoryError):
            engine.read_windows(windows, [None] * len(windows), timed=False)
    assert engine.decoder.language_probabilities() == []  # one for each row that it holds
    (reading,) = engine.read_windows(windows[:1], [None], timed=False)
    assert reading.text.split() == [words(200)[token] for token in expected[0]]


def test_an_english_only_model_needs_no_language_token_and_refuses_romanian(tmp_path):
    random_whisper(tmp_path, torch.float32, tiny=True)
    file = tmp_path / "generation_config.json"
    absent = ("lang_to_id", "task_to_id", "alignment_heads")
    file.write_text(
        json.dumps({k: v for k, v in json.loads(file.read_text()).items() if k not in absent})
    )
    (reading,) = load(tmp_path, "en").read_windows([noise(2, 0)], [None], timed=True)
    assert reading.words
    assert reading.language_probability is None
    with pytest.raises(UsageError, match="does not know 'ro'"):
        load(tmp_path)


@given(st.integers(0, 1000), st.integers(4, 30))
def test_the_median_filter_is_a_median(seed, length):
    x = torch.from_numpy(np.random.default_rng(seed).random((2, 3, length)))
    windows = torch.nn.functional.pad(x, (3, 3), mode="reflect").unfold(2, 7, 1)
    assert torch.equal(median_filter(x), windows.median(3).values)


@given(st.integers(0, 1000), st.lists(st.tuples(*[st.integers(1, 9)] * 2), min_size=1, max_size=3))
def test_time_warping_finds_the_cheapest_path(seed, shapes):
    costs = [np.random.default_rng(seed).normal(size=shape) for shape in shapes]
    for cost, found in zip(costs, first_frames(list(map(torch.from_numpy, costs))), strict=True):

        @functools.cache
        def cheapest(token, frame, cost=cost):
            if token == frame == 0:
                return cost[0, 0], (0,)
            before = [(token - 1, frame - 1), (token - 1, frame), (token, frame - 1)]
            total, firsts = min(cheapest(*cell) for cell in before if min(cell) >= 0)
            return total + cost[token, frame], (*firsts, frame)[: token + 1]

        assert tuple(found) == cheapest(len(cost) - 1, cost.shape[1] - 1)[1]
