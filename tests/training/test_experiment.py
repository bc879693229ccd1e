import json

import soundfile

from ray_pipeline.cli.main import main
from ray_pipeline.corpus.reading import open_corpus
from tests.training import tiny

SAID = ["ana are mere și pere", "mâine vine iarna la noi", "nu știu ce să spun acum"]


def test_the_toy_experiment_labels_with_its_own_model_and_ends_with_the_grid(
    base, local_ray, tmp_path, capsys
):
    pairs = tiny.spoken([*SAID, "bună ziua"])
    labelled = tiny.make_corpus(tmp_path / "labelled", train=pairs[:3], test=pairs[3:])
    (tmp_path / "audio").mkdir()
    for number, (samples, _) in enumerate(pairs[:3]):  # all that a toy can learn to read
        soundfile.write(tmp_path / "audio" / f"{number}.wav", samples, 16000)
    out = tmp_path / "out"
    training = [f"model.base={base('xlsr')}", "epochs=100", *tiny.OVERFITTING, "model.time_mask=0"]
    building = ["diarization.model=null", "split.validation=0", "split.test=0.3"]
    building.append("filters.min_edge_db=null")  # synthetic speech starts and ends abruptly
    command = [
        *("experiment", f"--labelled={labelled}", f"--audio={tmp_path / 'audio'}", f"--out={out}"),
        "--train-recipe=xlsr",
        *(f"--set={setting}" for setting in training),
        *(f"--build-set={setting}" for setting in building),
    ]
    assert main(command) == 0
    grid = capsys.readouterr().out
    for name in ("xlsr-labelled", "xlsr-both", "labelled+crawled"):
        assert name in grid
    crawled = open_corpus(out / "crawled")
    assert crawled.summary.build.recipe["transcriber"]["model"] == str(out / "xlsr-labelled")
    used = json.loads((out / "xlsr-both" / "training.json").read_bytes())["start"]["corpora"]
    assert [(corpus["name"], corpus["clips"] > 0) for corpus in used] == [
        ("labelled", True),
        ("crawled", True),
    ]

    def written():
        return [file.stat().st_mtime_ns for file in sorted(out.glob("*/model.safetensors"))]

    before = written()
    assert main(command) == 0
    assert (capsys.readouterr().out, written()) == (grid, before)


def test_an_experiment_with_nothing_to_score_on_is_refused_before_training(tmp_path, capsys):
    labelled = tiny.make_corpus(tmp_path / "labelled", train=tiny.spoken(SAID[:1]))
    assert main(["experiment", f"--labelled={labelled}", "--audio=a", f"--out={tmp_path}/out"]) == 2
    assert "no test split" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
