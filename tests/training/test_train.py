"""`vorba train` on a real Ray."""

import json
import logging
import shutil
import threading

import psutil
import pytest
import torch
import yaml
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from ray_pipeline.asr.protocol import Utterance
from ray_pipeline.asr.readers import load_reader
from ray_pipeline.asr.settings import ReaderSettings
from ray_pipeline.cli.main import main
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.scoring.rates import error_rates
from ray_pipeline.storage import Location
from ray_pipeline.training.folder import saved_step
from ray_pipeline.training.job import train
from tests.training import tiny


def read_with_its_own_library(family, out, clips):
    if family == "xlsr":
        from transformers import pipeline

        recognise = pipeline("automatic-speech-recognition", model=str(out))
        return [recognise(samples)["text"] for samples in clips]
    from nemo.collections.asr.models import ASRModel

    model = ASRModel.restore_from(str(out / "model.nemo"))
    model.change_decoding_strategy(decoder_type="ctc")
    return [heard.text for heard in model.transcribe(list(clips), verbose=False)]


@pytest.mark.parametrize(("family", "epochs"), [("xlsr", 250), ("fastconformer", 80)])
def test_a_tiny_model_overfits_real_clips_and_is_a_reader(
    family, epochs, base, shared, local_ray, tmp_path, capsys
):
    pairs = tiny.real_speech(shared, 3)
    clips, texts = zip(*pairs, strict=True)
    corpus, out = tiny.make_corpus(tmp_path / "corpus", train=pairs), tmp_path / "model"
    settings = [f"model.base={base(family)}", f"epochs={epochs}", *tiny.OVERFITTING]
    options = [f"--set={setting}" for setting in settings + tiny.NO_NOISE[family]]
    assert (
        main(["train", f"--recipe={family}", f"--corpus={corpus}", f"--out={out}", *options]) == 0
    )
    told = capsys.readouterr()
    assert f"Trained {epochs} of {epochs} steps" in told.out
    assert "audio s/s" in told.err
    assert " left\n" in told.err

    assert error_rates(texts, read_with_its_own_library(family, out, clips)).cer < 0.1
    reader = load_reader(ReaderSettings(model=str(out), precision="float32"), "ro", threads=1)
    readings = reader.read([Utterance(samples) for samples in clips], timed=True)
    assert error_rates(texts, [reading.text for reading in readings]).cer < 0.1
    for reading, samples in zip(readings, clips, strict=True):
        times = [time for word in reading.words for time in (word.start, word.end)]
        assert " ".join(word.text for word in reading.words) == reading.text
        assert times == sorted(times)
        assert 0 <= times[0] < times[-1] <= len(samples) / 16000


@pytest.fixture(scope="module")
def run(base, local_ray, tmp_path_factory):
    """run(out, *overrides) trains with every source of randomness on, for 24 steps in 8 epochs."""
    pairs = tiny.spoken([*tiny.TEXTS, "mâine vine iarna", "bună ziua"])
    corpus = tiny.make_corpus(tmp_path_factory.mktemp("c"), train=pairs[:6], validation=pairs[6:])
    settings = [
        f"model.base={base('xlsr')}",
        *("model.dropout=0.1", "model.layerdrop=0.2", "model.time_mask=0.1"),
        *("data.step_s=2", "data.batches_per_step=2", "epochs=8", "run.validate_every_steps=10"),
        *tiny.SMALL,
    ]
    return lambda out, *changes, corpora=(corpus,): train(
        corpora, out, overrides=[*settings, *changes]
    )


@pytest.fixture(scope="module")
def uninterrupted(run, tmp_path_factory):
    out = tmp_path_factory.mktemp("whole")
    return out, run(out)


def last_weights(out):
    return torch.load(out / "work" / "last.pt")["model"]


def scalars(out, name):
    return {
        event.step: event.value
        for event in EventAccumulator(str(out / "logs")).Reload().Scalars(name)
    }


def kill_the_worker_after(step, out, done):
    while not done.wait(0.002):
        if saved_step(Location.of(out)) >= step:
            # TensorBoard names its file after the process that writes it.
            (events,) = (out / "logs").iterdir()
            psutil.Process(int(events.name.split(".")[-2])).kill()
            return


def test_a_killed_run_ends_where_an_uninterrupted_one_does(run, uninterrupted, tmp_path):
    done = threading.Event()
    killer = threading.Thread(target=kill_the_worker_after, args=(4, tmp_path, done))
    killer.start()
    try:
        resumed = run(tmp_path, "run.checkpoint_minutes=0")
    finally:
        done.set()
        killer.join()
    whole, trained = uninterrupted
    assert len(list((tmp_path / "logs").iterdir())) == 2, "the worker was not restarted"
    torch.testing.assert_close(last_weights(tmp_path), last_weights(whole), rtol=0, atol=0)
    assert resumed.progress.scores == trained.progress.scores
    assert resumed.progress.totals.audio_s == trained.progress.totals.audio_s


def test_a_run_stopped_by_the_clock_continues_on_more_workers(
    run, uninterrupted, tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr(logging.getLogger("ray_pipeline"), "handlers", [caplog.handler])
    caplog.set_level(logging.INFO, "ray_pipeline")
    stopped = run(tmp_path, "run.max_hours=0.00001")
    assert (stopped.finished, stopped.progress.step) == (False, 1)
    assert (tmp_path / "model.safetensors").exists()
    assert run(tmp_path, "run.workers=2", "run.min_workers=1").finished
    assert "on 2 CPU worker(s), from step 1" in caplog.text
    whole, _ = uninterrupted
    assert scalars(tmp_path, "train/loss") == pytest.approx(scalars(whole, "train/loss"), rel=1e-3)


def test_the_result_is_the_best_step_with_a_card_and_logs(uninterrupted):
    out, trained = uninterrupted
    assert [score.step for score in trained.progress.scores] == [10, 20, 24]
    best = torch.load(out / "work" / "best.pt")
    assert best["progress"]["step"] == trained.progress.best.step
    head = load_file(out / "model.safetensors")["lm_head.weight"]
    assert torch.equal(head, best["model"]["model.lm_head.weight"])
    _, header, card = (out / "README.md").read_text().split("---\n", 2)
    assert yaml.safe_load(header)["language"] == ["ro"]
    assert f"CER {trained.progress.best.cer:.1%}" in card
    assert str(out.parent) not in card
    assert json.loads((out / "training.json").read_bytes())["progress"]["step"] == 24
    for name in ("speed/audio_s_per_s", "speed/padding", "speed/waiting_for_data"):
        assert len(scalars(out, name)) == 24


def test_a_finished_run_is_left_alone_and_other_settings_are_refused(run, uninterrupted, tmp_path):
    out, trained = uninterrupted
    written = (out / "model.safetensors").stat().st_mtime_ns
    assert run(out, "run.workers=2") == trained
    with pytest.raises(UsageError, match=r"optimizer\.learning_rate was 0\.008, now 0\.1"):
        run(out, "optimizer.learning_rate=0.1")
    with pytest.raises(UsageError, match="the corpora"):
        run(out, corpora=[tiny.make_corpus(tmp_path / "other", train=tiny.spoken(["altceva"]))])
    assert (out / "model.safetensors").stat().st_mtime_ns == written


def test_a_loss_that_stays_non_finite_stops_the_run(run, base, tmp_path):
    broken = shutil.copytree(base("xlsr"), tmp_path / "broken")
    weights = load_file(broken / "model.safetensors")
    weights["wav2vec2.feature_projection.projection.bias"][0] = torch.nan
    save_file(weights, broken / "model.safetensors")
    with pytest.raises(VorbaError, match="not finite for 20 steps in a row"):
        run(tmp_path / "out", f"model.base={broken}")
    assert not (tmp_path / "out" / "model.safetensors").exists()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("data.weights=[1, 2]", "one for each corpus"),
        ("model.frozen_layers=3", "only 2 layers"),
        ("data.max_clip_s=0.01", r"no clip to train on.*6 \(longer than"),
        ("run.workers=64", "cannot hold 64 workers"),
        ("run.device=gpu", "there is none"),
        ("data.batch_s=0.5", "step_s is more than"),
    ],
)
def test_impossible_settings_are_refused_and_leave_nothing(run, setting, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        run(tmp_path / "out", setting)
    assert not (tmp_path / "out").exists()


def test_a_folder_that_holds_something_else_is_refused(run, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(UsageError, match="not empty"):
        run(tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["README.md"]
