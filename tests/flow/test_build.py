"""Whole builds with real models on a real Ray."""

import shutil

import datasets
import numpy as np
import pytest
import soundfile

from benchmarks import labels
from benchmarks.recordings import join, manifest
from ray_pipeline.audio.decode import load_samples
from ray_pipeline.audio.synthesis import speak
from ray_pipeline.cli.main import main
from ray_pipeline.flow.build import build
from ray_pipeline.records import SAMPLE_RATE
from tests.flow.build_audio import inputs, rows, with_pauses

SAID = ["Vă mulțumesc foarte mult.", "Este o problemă foarte importantă pentru noi."]


def music(seconds):
    time = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    pitches = 220 * 2 ** (np.random.default_rng(1).choice([0, 2, 4, 7, 9, 12], 2 * seconds) / 12)
    notes = [
        np.exp(-4 * time) * sum(np.sin(2 * np.pi * hz * k * time) / k for k in range(1, 6))
        for hz in pitches
    ]
    return 0.2 * np.concatenate(notes)


@pytest.fixture(scope="module")
def synthetic(tmp_path_factory, local_ray):
    folder = tmp_path_factory.mktemp("synthetic")
    audio, corpus = folder / "audio", folder / "corpus"
    audio.mkdir()
    english = ["The committee will meet again tomorrow morning.", "Nobody knew the answer."]
    sounds = {
        "speech": with_pauses([speak(text, "ro", 140) for text in SAID]),
        "english": with_pauses([speak(text, "en") for text in english]),
        "silence": np.zeros(5 * SAMPLE_RATE),
        "noise": np.random.default_rng(0).normal(0, 0.1, 8 * SAMPLE_RATE),
        "music": music(10),
    }
    for name, samples in sounds.items():
        soundfile.write(audio / f"{name}.wav", samples, SAMPLE_RATE)
    shutil.copy(audio / "speech.wav", audio / "speech_copy.wav")
    (audio / "cover.jpg").write_bytes(b"\xff\xd8")
    (audio / "broken.mp3").write_text("<html>404</html>")
    assert main(["build", str(audio), "--out", str(corpus), "--recipe", "laptop"]) == 0
    return audio, corpus


def test_only_romanian_speech_is_kept_and_real_thanks_are_too(synthetic):
    kept = rows(synthetic[1])
    assert [row["text_normalized"] for row in kept] == [
        "vă mulțumesc foarte mult",
        "este o problemă foarte importantă pentru noi",
    ]
    assert {row["recording"].rpartition("/")[2] for row in kept} == {"speech.wav"}


def test_every_input_has_an_outcome(synthetic):
    reasons = {name: row["reason"] for name, row in inputs(synthetic[1]).items()}
    assert reasons.pop("music.wav") is not None
    assert reasons == {
        "speech.wav": None,
        "speech_copy.wav": "duplicate",
        "english.wav": "other_language",
        "silence.wav": "no_speech",
        "noise.wav": "no_speech",
        "cover.jpg": "junk",
        "broken.mp3": "not_audio",
    }


def test_a_second_run_starts_no_ray_and_loads_no_model(synthetic, monkeypatch):
    audio, corpus = synthetic
    before = rows(corpus)
    for name in ("ray_session", "locate_model", "process"):
        monkeypatch.setattr(f"ray_pipeline.flow.build.{name}", None)
    monkeypatch.setattr("ray_pipeline.recipes.pinning.model_revision", None)
    assert build([audio], corpus, "laptop").failure is None
    assert rows(corpus) == before


def test_real_romanian_gives_right_labels_in_a_corpus_that_datasets_loads(
    shared, local_ray, tmp_path
):
    clips = manifest(shared / "data" / "ro-commonvoice")[1::6]
    truths = join(clips, tmp_path / "audio" / "sitting.flac")
    english = manifest(shared / "data" / "en-audiobook")[5]["audio"]
    shutil.copy(english, tmp_path / "audio")
    corpus = tmp_path / "corpus"

    summary = build([tmp_path / "audio"], corpus, "laptop")

    scored = labels.score(labels.cuts_of_corpus(corpus), truths)
    assert scored["wer"] < 0.08
    assert scored["words_kept"] > 0.5
    assert inputs(corpus)[english.name]["status"] == "rejected"
    loaded = datasets.load_dataset(str(corpus), cache_dir=str(tmp_path / "cache"))
    assert sum(map(len, loaded.values())) == summary.funnel.kept.count
    source, _ = soundfile.read(truths[0].recording, dtype="float32")
    for row in loaded["train"]:
        heard = row["audio"].get_all_samples()
        original = source[round(row["start"] * SAMPLE_RATE) :][: heard.data.shape[1]]
        assert heard.sample_rate == SAMPLE_RATE
        assert np.corrcoef(heard.data[0], original)[0, 1] > 0.999
        assert " ".join(word["text"] for word in row["words"]) == row["text"]


def test_english_with_no_punctuation_gives_a_clip_of_nearly_80_s(shared, local_ray, tmp_path):
    parts = [
        load_samples(row["audio"].read_bytes())
        for row in manifest(shared / "data" / "en-audiobook")[8:30]
    ]
    fitting = np.cumsum([len(part) for part in parts]) < 78 * SAMPLE_RATE
    audio = np.concatenate(parts[: fitting.sum()])
    soundfile.write(tmp_path / "book.flac", audio, SAMPLE_RATE)
    settings = [
        "language=en",
        "diarization.model=null",
        "transcriber={model: facebook/wav2vec2-base-960h, beam: 1}",
        "validator={model: openai/whisper-tiny}",
        "clips={max_pause_s: 5, wording: transcriber}",
    ]

    build([tmp_path / "book.flac"], tmp_path / "corpus", "parliament", overrides=settings)

    longest = max(rows(tmp_path / "corpus"), key=lambda row: row["duration"])
    assert 60 < longest["duration"] <= 80
    assert not set(longest["text"]) & set(".?!")
    assert longest["agreement"] > 0.9


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--set", "filters.min_snr_d=3"], 2, "min_snr_d (did you mean filters.min_snr_db?)"),
        (["--set", "clips.max_s=-1"], 2, "clips.max_s"),
        (["--set", "validator.model=nobody/nothing"], 1, "nobody/nothing"),
        (["--set", "validator.model=./nothing"], 1, "no model at"),
        (["missing.mp3"], 2, "missing.mp3: no such file"),
    ],
)
def test_a_wrong_call_stops_before_any_work(tmp_path, capsys, arguments, status, message):
    (tmp_path / "a.wav").touch()
    call = ["build", "--out", str(tmp_path / "out"), "--recipe=laptop", str(tmp_path / "a.wav")]
    assert main([*call, *arguments]) == status
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
