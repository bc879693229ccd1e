import shutil

import pytest
import yaml

from ray_pipeline.asr.models import Family, locate_model, model_revision
from ray_pipeline.cli.main import main
from ray_pipeline.recipes.pinning import pinned
from ray_pipeline.recipes.recipe import load_recipe
from ray_pipeline.speakers.models import locate_embedder, locate_pipeline

TINY = ["transcriber.model=openai/whisper-tiny", "validator=null", "filters.min_s=2"]


def fetch(out, *overrides, options=()):
    sets = [f"--set={override}" for override in (*TINY, *overrides)]
    return main(["fetch", "--recipe", "laptop", *sets, "--out", str(out), *options])


def pipeline(folder, embedding="$model/embedding"):
    """Fetching only copies a pipeline, so its weights need not be real."""
    parameters = {"segmentation": "$model/segmentation", "embedding": embedding}
    for part in parameters:
        (folder / part).mkdir(parents=True)
        (folder / part / "pytorch_model.bin").write_text(part)
    name = "pyannote.audio.pipelines.SpeakerDiarization"
    (folder / "config.yaml").write_text(
        yaml.dump({"pipeline": {"name": name, "params": parameters}})
    )
    return folder


def test_the_stored_recipe_differs_only_in_where_its_models_are(tmp_path, capsys):
    assert fetch(tmp_path) == 0
    assert f"--recipe {tmp_path}/recipe.yaml" in capsys.readouterr().out
    stored, original = load_recipe(f"{tmp_path}/recipe.yaml"), load_recipe("laptop", TINY)
    assert stored.model_copy(update={"transcriber": original.transcriber}) == original
    assert stored.transcriber.model.endswith(model_revision("openai/whisper-tiny"))

    copy, source = locate_model(stored.transcriber.model), locate_model("openai/whisper-tiny")
    assert copy.path.parent == tmp_path
    assert not [file for file in copy.path.iterdir() if file.is_symlink()]
    sizes = [{f.name: f.stat().st_size for f in model.path.iterdir()} for model in (copy, source)]
    assert sizes[0] == sizes[1]


def test_a_second_fetch_copies_only_what_is_missing(tmp_path):
    assert fetch(tmp_path) == 0
    (weights,), (config,) = tmp_path.glob("*/model.safetensors"), tmp_path.glob("*/config.json")
    before = weights.stat().st_ino
    config.unlink()
    assert fetch(tmp_path) == 0
    assert config.exists()
    assert weights.stat().st_ino == before


def test_whisper_is_stored_converted_when_faster_whisper_will_run_it(tmp_path):
    assert fetch(tmp_path, "transcriber.beam=5") == 0
    stored = load_recipe(f"{tmp_path}/recipe.yaml")
    assert locate_model(stored.transcriber.model).family is Family.CTRANSLATE2_WHISPER


def test_speaker_models_work_from_where_the_folder_is_moved(tmp_path):
    sources, moved = tmp_path / "sources", tmp_path / "volume"
    revision = locate_pipeline(str(pipeline(sources / "pipeline"))).revision
    (sources / "voice.onnx").write_text("embedder")
    speakers = [
        f"diarization.model={sources / 'pipeline'}",
        f"diarization.embedders=[{{model: {sources / 'voice.onnx'}, kind: onnx}}]",
    ]
    assert fetch(tmp_path / "out", *speakers, options=["--mounted-at", str(moved)]) == 0
    shutil.rmtree(sources)
    (tmp_path / "out").rename(moved)

    stored = pinned(load_recipe(f"{moved}/recipe.yaml"), {})
    assert stored.diarization.revision == revision
    assert locate_embedder(stored.diarization.embedders[0]).path.read_text() == "embedder"


def test_a_pipeline_that_would_still_need_the_hub_is_refused(tmp_path, capsys):
    folder = pipeline(tmp_path / "pipeline", embedding="pyannote/embedding")
    assert fetch(tmp_path / "out", f"diarization.model={folder}") == 2
    assert "would not work offline" in capsys.readouterr().err


def test_the_users_own_recipe_is_not_overwritten(tmp_path, capsys):
    (tmp_path / "recipe.yaml").write_text("extends: laptop\n")
    assert fetch(tmp_path) == 2
    assert "was not written by" in capsys.readouterr().err
    assert (tmp_path / "recipe.yaml").read_text() == "extends: laptop\n"


@pytest.mark.parametrize(("recipe", "cause"), [("lapton", "laptop"), ("xslr", "xlsr")])
def test_an_unknown_recipe_gets_the_names_of_both_kinds(recipe, cause, tmp_path, capsys):
    assert main(["fetch", "--recipe", recipe, "--out", str(tmp_path)]) == 2
    assert cause in capsys.readouterr().err
