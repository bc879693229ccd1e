"""Each export is loaded by the toolkit it is meant for."""

import csv
import json
import re
from dataclasses import replace

import pyloudnorm
import pytest
import soundfile

from ray_pipeline.cli.main import main
from ray_pipeline.corpus.manifests import spelt_out
from ray_pipeline.text.normalize import normalize
from tests.corpus.made_up import GOOD, Build, clip, clips, tone

AWKWARD = '=SUM(A1) "zis"|el,\n@acum'


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    build = Build(tmp_path_factory.mktemp("corpus"))
    build.add("a", [*clips(7, 1), clip(AWKWARD, 30)], speaker="Ana", gender="female", split="train")
    dull = replace(GOOD, bandwidth_hz=3400.0)
    build.add("b", clips(3, 2, flac=tone(2.0, 44100), quality=dull), speaker="Ion", split="train")
    build.add("c", [clip("Bună ziua tuturor", 100.0)], split="test")
    build.publish()
    return build.corpus.uri


def export(corpus, out, form, *options):
    return main(["export", corpus, "--format", form, "--out", str(out), *options])


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_nemo_loads_its_manifest_and_audio(corpus, tmp_path):
    from nemo.collections.asr.data.audio_to_text import AudioToCharDataset

    assert export(corpus, tmp_path, "nemo", "--text", "normalized", "--sample-rate", "16000") == 0
    labels = list(" abcdefghijklmnopqrstuvwxyzăâîșț")
    loaded = {
        split: AudioToCharDataset(
            str(tmp_path / f"{split}_manifest.json"), labels, 16000, normalize=False, parser="base"
        )
        for split in ("train", "test")
    }
    assert len(loaded["train"]) == 11
    samples, _, tokens, _ = loaded["test"][0]
    assert len(samples) == 32000
    assert "".join(labels[token] for token in tokens) == "bună ziua tuturor"


def test_lhotse_validates_its_cuts_and_reads_word_times_within_the_clip(corpus, tmp_path):
    import lhotse

    assert export(corpus, tmp_path, "lhotse") == 0
    train = lhotse.load_manifest(tmp_path / "cuts_train.jsonl.gz")
    lhotse.validate(train, read_data=True)
    assert {(c.supervisions[0].speaker, c.sampling_rate) for c in train} == {
        ("Ana", 16000),
        ("Ion", 44100),
    }
    (cut,) = lhotse.load_manifest(tmp_path / "cuts_test.jsonl.gz")
    assert cut.load_audio().shape == (1, 32000)
    words = cut.supervisions[0].alignment["word"]
    assert [(word.symbol, word.start) for word in words] == [
        ("Bună", 0),
        ("ziua", 0.667),
        ("tuturor", 1.333),
    ]


def test_datasets_loads_the_audiofolder(corpus, tmp_path):
    import datasets

    assert export(corpus, tmp_path / "out", "audiofolder") == 0
    loaded = datasets.load_dataset(
        "audiofolder", data_dir=tmp_path / "out", cache_dir=str(tmp_path / "cache")
    )
    assert loaded.num_rows == {"train": 11, "test": 1}
    assert AWKWARD in loaded["train"]["text"]
    assert loaded["test"][0]["speaker"] is None
    assert len(loaded["test"][0]["audio"]["array"]) == 32000


def test_ljspeech_has_one_speaker_at_the_rate_and_loudness_asked_for(corpus, tmp_path, capsys):
    from lhotse.recipes import prepare_ljspeech

    options = ["--speaker", "Ana", "--sample-rate", "22050", "--loudness", "-27"]
    assert export(corpus, tmp_path, "ljspeech", *options) == 0
    assert "8 clips were upsampled" in capsys.readouterr().err
    loaded = prepare_ljspeech(tmp_path)
    assert len(loaded["recordings"]) == len(loaded["supervisions"]) == 8
    for file in (tmp_path / "wavs").iterdir():
        samples, rate = soundfile.read(file)
        assert (rate, len(samples), soundfile.info(file).subtype) == (22050, 44100, "PCM_16")
        assert pyloudnorm.Meter(rate).integrated_loudness(samples) == pytest.approx(-27, abs=0.2)


def test_transcripts_stay_text_in_the_csv(corpus, tmp_path):
    export(corpus, tmp_path, "ljspeech")
    text = (tmp_path / "metadata.csv").read_text()
    rows = list(csv.reader(text.splitlines(), delimiter="|", quoting=csv.QUOTE_NONE))
    assert [len(row) for row in rows] == [3] * 12
    assert not [cell for cell in re.split("[|,;\n]", text) if cell.startswith(tuple("=+-@"))]


def test_loudness_never_clips(corpus, tmp_path):
    export(corpus, tmp_path, "nemo", "--split", "test", "--loudness", "0")
    samples, _ = soundfile.read(next(tmp_path.rglob("*.wav")))
    assert 0.99 < abs(samples).max() <= 1
    assert (abs(samples) > 0.9995).mean() < 0.03  # a sine's own peaks


def test_a_new_export_replaces_the_last_and_spares_other_files(corpus, tmp_path):
    export(corpus, tmp_path, "lhotse")
    (tmp_path / "train" / "notes.txt").write_text("mine")
    assert export(corpus, tmp_path, "nemo", "--split", "train", "--min-bandwidth", "7000") == 0
    listed = {line["audio_filepath"] for line in lines(tmp_path / "train_manifest.json")}
    others = {p.name for p in tmp_path.rglob("*.*") if str(p) not in listed}
    assert len(listed) == 8
    assert others == {"train_manifest.json", "notes.txt", ".vorba-export.json"}


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--speaker", "Dan"], 2, "no speaker 'Dan'; it has Ana, Ion"),
        (["--split", "validation"], 2, "no validation split"),
        (["--sample-rate", "22"], 2, "sample_rate"),
        (["--speaker", "Ion", "--split", "test"], 1, "no clip"),
    ],
)
def test_a_wrong_choice_writes_nothing(corpus, tmp_path, capsys, options, status, message):
    assert export(corpus, tmp_path, "nemo", *options) == status
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_folder_with_other_files_is_refused(corpus, tmp_path):
    (tmp_path / "metadata.csv").write_text("mine")
    assert export(corpus, tmp_path, "ljspeech") == 2
    assert export(corpus, corpus, "ljspeech") == 2
    assert (tmp_path / "metadata.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("text", "spoken"),
    [
        ("Bună ziua, Ana!", "Bună ziua, Ana!"),
        ("Au venit 2 fete, apoi 14.", "Au venit două fete, apoi paisprezece."),
        ("— Ana are 21, nu?", "— Ana are douăzeci și unu, nu?"),
    ],
)
def test_numbers_are_spelt_out_for_synthesis_and_punctuation_stays(text, spoken):
    assert spelt_out(text, normalize(text), "ro") == spoken
