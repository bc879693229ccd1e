import itertools
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from ray_pipeline.audio.encode import to_pcm
from ray_pipeline.corpus.reading import open_corpus
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.recipes.loading import commented_yaml
from ray_pipeline.training.decoding import addresses, read_clips
from ray_pipeline.training.families import find_base, fits_ctc, make_vocabulary
from ray_pipeline.training.plan import Batching, plan_steps
from ray_pipeline.training.preparation import select_data
from ray_pipeline.training.selection import LeftOut, training_clips, validation_clips
from ray_pipeline.training.settings import XlsrSettings, load_train_recipe
from ray_pipeline.training.stream import Stream, open_stream
from tests.corpus.made_up import sentence
from tests.training import tiny


def noise(text, samples=8000):
    return np.random.default_rng(list(text.encode())).normal(0, 0.1, samples).astype("f"), text


def corpus(folder, **splits):
    pairs = {split: [noise(text) for text in texts] for split, texts in splits.items()}
    return open_corpus(tiny.make_corpus(folder, **pairs))


def test_held_out_excluded_and_impossible_labels_are_left_out_and_counted(base, tmp_path):
    too_fast = "mai multe litere decât cadre de sunet"
    first = corpus(tmp_path / "a", train=["unu", "doi", too_fast], validation=["trei"])
    second = corpus(tmp_path / "b", train=["trei", "patru", "cinci"], test=["doi"])
    excluded = corpus(tmp_path / "c", train=["patru"])
    recipe = load_train_recipe("xlsr", [f"model.base={base('xlsr')}"])
    data = select_data([first, second], [excluded], recipe, find_base(recipe.model), None)
    assert data.clips.texts.to_pylist() == ["unu", "cinci"]
    assert read_clips(addresses(data.clips.index, np.arange(2)))[1] == ["unu", "cinci"]
    assert data.clips.left_out == {
        LeftOut.HELD_OUT: 2,
        LeftOut.EXCLUDED: 1,
        LeftOut.LABEL_TOO_LONG: 1,
    }


def test_a_repeated_token_needs_a_frame_between():
    texts = pa.chunked_array([["copii", "copii", "copil"]])
    assert fits_ctc(XlsrSettings(), b"", texts, np.array([6, 5, 5])).tolist() == [True, False, True]


@pytest.mark.parametrize("family", ["xlsr", "fastconformer"])
def test_every_label_that_is_let_through_has_a_finite_loss(family, base, tmp_path):
    settings = load_train_recipe(
        family, [f"model.base={base(family)}", *tiny.NO_NOISE[family]]
    ).model
    vocabulary = make_vocabulary(settings, pa.chunked_array([tiny.TEXTS]), 0)
    samples, text = np.arange(400, 30_000, 20), tiny.TEXTS[3]
    frames = find_base(settings).frames(samples)
    fits = fits_ctc(settings, vocabulary, pa.chunked_array([[text] * len(samples)]), frames)
    assert not fits[0]
    batch = tiny.noise_batch([3])
    shortest = replace(batch, clips=[batch.clips[0][: samples[fits][0]]])
    assert tiny.learner(family, base(family), tmp_path)(shortest).isfinite()


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Several row groups in both splits."""
    texts = [sentence(n, 2) for n in range(500)]
    pairs = [noise(text, 4000 + 10 * n) for n, text in enumerate(texts)]
    folder = tiny.make_corpus(
        tmp_path_factory.mktemp("large"), train=pairs[:250], validation=pairs[250:]
    )
    return open_corpus(folder), {text: to_pcm(samples) for samples, text in pairs}


def test_the_validation_subset_is_fixed_capped_and_shared_among_corpora(large, tmp_path):
    corpora = [large[0], corpus(tmp_path, train=["unu"], validation=["doi", "trei"])]
    first, again = (validation_clips(corpora, 20, 90) for _ in range(2))
    assert np.bincount(first.corpus).tolist() == [10, 2]
    assert np.array_equal(first.seconds, again.seconds)


def test_a_worker_gets_the_planned_clips_of_its_lanes_in_order(large, local_ray, monkeypatch):
    monkeypatch.setattr("ray_pipeline.training.stream.WINDOWS_A_DATASET", 1)
    clips, batching = training_clips([large[0]], [], 90), Batching(3, 3, 4, (1.0,), 0)
    planned = list(itertools.islice(plan_steps(clips.index, batching, 0, 5), 12))
    assert {step.epoch for step in planned} == {0, 1}
    with open_stream(Stream(clips.index, batching, range(0, 3, 2), 2), planned) as steps:
        for wanted, (step, batches) in zip(planned, steps, strict=True):
            assert step is wanted
            for batch, (audio, texts) in zip(wanted.batches[::2], batches, strict=True):
                assert texts == clips.texts.take(batch.clips).to_pylist()
                assert all(map(np.array_equal, audio, [large[1][text] for text in texts]))


def test_a_corpus_at_another_rate_is_read_at_16_khz(tmp_path):
    tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(44100) / 44100).astype("f")
    folder = tiny.make_corpus(tmp_path, rate=44100, train=[(tone, "la")])
    (clip,), _ = read_clips(
        addresses(training_clips([open_corpus(folder)], [], 90).index, np.arange(1))
    )
    assert len(clip) == 16000
    assert np.abs(np.fft.rfft(clip)).argmax() == 440


def test_a_shard_that_is_damaged_or_gone_is_named(tmp_path, local_ray):
    index = training_clips([corpus(tmp_path, train=["unu"])], [], 90).index
    (shard,) = tmp_path.glob("data/*/train-*")
    shard.write_bytes(shard.read_bytes()[:100])
    with pytest.raises(VorbaError, match=f"{shard.name} is damaged"):
        training_clips([open_corpus(tmp_path)], [], 90)
    shard.unlink()
    batching = Batching(3, 1, 1, (1.0,), 0)
    planned = itertools.islice(plan_steps(index, batching), 1)
    with (
        open_stream(Stream(index, batching, range(1), 1), planned) as steps,
        pytest.raises(VorbaError, match=f"{shard.name} is gone"),
    ):
        next(steps)


def test_a_base_model_of_the_wrong_kind_is_refused(base, tmp_path):
    (tmp_path / "cut.nemo").write_bytes(b"not an archive")
    for family, path, message in [
        ("fastconformer", base("xlsr"), "is not a .nemo file"),
        ("xlsr", base("fastconformer"), "is not a wav2vec 2.0 model"),
        ("fastconformer", tmp_path / "cut.nemo", "is damaged"),
        ("fastconformer", "stt_no_such_model", "stt_multilingual_fastconformer_hybrid_large_pc,"),
    ]:
        with pytest.raises(UsageError, match=message):
            find_base(load_train_recipe(family, [f"model.base={path}"]).model)


@pytest.mark.parametrize("name", ["xlsr", "fastconformer"])
def test_a_printed_recipe_loads_as_itself(name, tmp_path):
    (tmp_path / "mine.yaml").write_text(commented_yaml(load_train_recipe(name)))
    assert load_train_recipe(str(tmp_path / "mine.yaml")) == load_train_recipe(name)


def test_a_setting_of_the_other_family_is_refused():
    with pytest.raises(UsageError, match=r"unknown setting.*ctc_weight"):
        load_train_recipe("xlsr", ["model.ctc_weight=0.5"])
