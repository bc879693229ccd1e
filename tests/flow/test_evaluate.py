import json
import re

import pytest

from ray_pipeline.cli.main import main
from ray_pipeline.flow.evaluate import evaluate
from ray_pipeline.flow.importing import import_corpus
from ray_pipeline.records import LabelOrigin
from tests.corpus.made_up import Build, clip
from tests.flow.tone_readers import text_of

EXACT = "python:tests.flow.tone_readers:Exact"
PLAIN = "python:tests.flow.tone_readers:WithoutDiacritics"


def corpus(folder, speakers, clips_each, origin):
    build = Build(folder)
    for number, speaker in enumerate(speakers):
        lengths = [1.5 + (number * clips_each + n) / 100 for n in range(clips_each)]
        clips = [clip(text_of(s), 5.0 * n, s, label_origin=origin) for n, s in enumerate(lengths)]
        build.add(f"{folder.name}{number}", clips, split="test", speaker=speaker)
    build.publish()
    return str(folder)


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpora")
    return [
        corpus(folder / "read", [f"s{n}" for n in range(10)], 12, LabelOrigin.SOURCE),
        corpus(folder / "crawled", ["s0", "<b>|x"], 3, LabelOrigin.TRANSCRIBER),
    ]


@pytest.fixture(scope="module")
def graded(local_ray, corpora, tmp_path_factory):
    out = tmp_path_factory.mktemp("grid")
    call = ["evaluate", "--model", EXACT, PLAIN, "--corpus", *corpora, "--out", str(out)]
    call += ["--joint", f"read,{corpora[1]}", "--set", "resources.pack_s=30"]
    call += ["--set", "resources.cpus=2"]
    assert main(call) == 0
    return out, call


def test_the_grid_has_every_model_on_every_set_and_on_the_joint_one(graded):
    content = json.loads((graded[0] / "evaluation.json").read_text())
    scores = {(each["model"], each["test_set"]): each["score"] for each in content["results"]}
    sizes = {each["name"]: (each["utterances"], each["speakers"]) for each in content["test_sets"]}
    assert sizes == {"read": (120, 10), "crawled": (6, 2), "read+crawled": (126, 12)}
    for name, (utterances, _) in sizes.items():
        exact, plain = scores[EXACT, name], scores[PLAIN, name]
        assert exact["wer"] == plain["wer_ignoring_diacritics"] == 0
        assert plain["wer"] == utterances / plain["words"]
        assert plain["wer_interval"]["low"] <= plain["wer"] <= plain["wer_interval"]["high"]
        assert plain["resampled_by"] == "speaker"
    assert content["comparisons"][0]["difference"]["p_value"] < 0.01


def test_machine_labels_are_marked_and_names_stay_text(graded):
    markdown = (graded[0] / "evaluation.md").read_text()
    assert "| model | read | crawled† | read+crawled† |" in markdown
    assert "țară → tara (126)" in markdown
    assert r"\<b\>\|x" in markdown


def test_each_utterances_output_is_saved(graded):
    (file,) = graded[0].glob("utterances/*Without*/read.jsonl")
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    assert len({row["id"] for row in rows}) == 120
    assert all(row["hypothesis"] == row["reference"].replace("țară", "tara") for row in rows)


def test_one_process_scores_as_a_pool_does(graded, tmp_path, monkeypatch):
    monkeypatch.setattr("ray_pipeline.flow.one_model._on_ray", None)
    out, call = graded
    assert main([*call[:-2], "--out", str(tmp_path)]) == 0
    assert (tmp_path / "evaluation.json").read_text() == (out / "evaluation.json").read_text()


def test_scoring_again_runs_no_model(graded, monkeypatch, capsys):
    monkeypatch.delattr("ray_pipeline.flow.evaluate.run_job")
    assert main([*graded[1], "--json"]) == 0
    assert capsys.readouterr().out == (graded[0] / "evaluation.json").read_text()


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--split", "train"], 2, "has no train clips"),
        (["--joint", "read,other"], 2, "'other' is none of the corpora (read, crawled)"),
        (["--joint", "read,read"], 2, "two or more different"),
        (["--corpus", "absent"], 2, "no such folder"),
        (["--set", "reader.beams=5"], 2, "did you mean beam"),
        (["--out", __file__], 2, "cannot write there"),
        (["--model", "./absent"], 1, "no model at"),
    ],
)
def test_a_wrong_call_is_refused_before_any_work(
    corpora, tmp_path, capsys, options, status, message
):
    call = ["evaluate", "--model", EXACT, "--corpus", *corpora, "--out", str(tmp_path)]
    assert main([*call, *options]) == status
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("where", [[], ["--set=resources.cpus=2"]], ids=["here", "pool"])
def test_a_model_that_does_not_load_fails_with_its_cause(
    local_ray, corpora, tmp_path, capsys, where
):
    call = ["--model", "python:tests.flow.tone_readers:broken", "--corpus", corpora[1], *where]
    assert main(["evaluate", *call, "--out", str(tmp_path)]) == 1
    assert re.search("did not load: .*its weights are damaged", capsys.readouterr().err)


def test_a_real_model_reads_real_english_well(local_ray, shared, tmp_path):
    folder = shared / "data/en-audiobook"
    rows = map(json.loads, (folder / "manifest.jsonl").read_text().splitlines()[5:9])
    lines = [row | {"audio": str(folder / row["audio"])} for row in rows]
    (tmp_path / "book.jsonl").write_text("\n".join(map(json.dumps, lines)))
    overrides = ["source.split=test", "language=en"]
    import_corpus([str(tmp_path / "book.jsonl")], tmp_path / "book", overrides=overrides)
    evaluation = evaluate(["openai/whisper-tiny"], [tmp_path / "book"], tmp_path / "out")
    score = evaluation.score("openai/whisper-tiny", "book")
    assert score.utterances == 4
    assert score.wer < 0.3
