import os

import pytest
import torch

from ray_pipeline.cli.main import main
from ray_pipeline.errors import VorbaError
from ray_pipeline.flow import doctor, doctor_workers

pytestmark = pytest.mark.usefixtures("local_ray")

TINY = ["transcriber.model=openai/whisper-tiny", "validator=null"]


@pytest.fixture
def findings(monkeypatch):
    """findings(...) is what the doctor says by subject, without the slow checks on workers."""
    monkeypatch.setattr(doctor, "_worker_checks", lambda *_: ())
    return lambda *args, **options: {f.subject: f for f in doctor.diagnose(*args, **options)}


def test_a_sound_machine_passes_and_keeps_no_trace(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hunter2")
    options = ["--recipe=laptop", *(f"--set={change}" for change in TINY), "--load-models"]
    assert main(["doctor", str(tmp_path), "--out", str(tmp_path / "a/corpus"), *options]) == 0
    printed = capsys.readouterr().out
    passed = {line[9:25].strip() for line in printed.splitlines() if line.startswith("ok")}
    assert passed >= {
        *("recipe", "hub token", "transcriber", "source", "storage", "resources", "torch"),
        *("Whisper encode", "transducer loss", "models"),
    }
    assert "hunter2" not in printed
    assert os.listdir(tmp_path) == []


def test_every_failure_is_reported_with_its_remedy(findings, tmp_path):
    (tmp_path / "file").touch()
    changes = [*TINY, f"transcriber.model={tmp_path}/none", f"diarization.model={tmp_path}"]
    found = findings(
        "laptop",
        [*changes, "resources.gpus=1"],
        sources=[f"{tmp_path}/unmounted"],
        out=f"{tmp_path}/file/corpus",
    )
    remedies = {
        "transcriber": "give a folder with its weights",
        "speakers": "diarization.model=null",
        "source": "mounted",
        "storage": "choose another folder",
        "resources": "no GPU",
    }
    assert {subject for subject in found if found[subject].status == "failed"} == set(remedies)
    for subject, remedy in remedies.items():
        assert remedy in found[subject].detail


@pytest.mark.usefixtures("findings")
def test_a_wrong_recipe_fails_the_command_and_the_other_checks_still_run(capsys):
    assert main(["doctor", "--set", "filters.min_secs=1"]) == 1
    printed = capsys.readouterr()
    assert "unknown setting filters.min_secs" in printed.out
    assert "resources" in printed.out
    assert "failed: recipe" in printed.err


def test_a_training_recipe_is_checked_as_one(findings, tmp_path):
    found = findings("xlsr", [f"model.base={tmp_path}", "run.device=gpu"])
    assert found["recipe"].detail == "xlsr: train xlsr"
    assert found["base model"].status == found["resources"].status == "failed"


def test_a_library_that_kills_its_worker_is_a_finding_like_any_other():
    checks = [("crash", lambda: os._exit(1), "failed"), ("next", lambda: "fine", "failed")]
    assert [f.status for f in doctor._on_workers(checks, gpu=False)] == ["failed", "ok"]


def test_nodes_are_named_only_where_they_differ():
    good, bad = doctor.Finding("torch", "ok", "fine"), doctor.Finding("torch", "failed", "old")
    assert list(doctor._merged({"a": good, "b": good})) == [good]
    details = [finding.detail for finding in doctor._merged({"a": good, "b": bad, "c": good})]
    assert details == ["fine (on a, c)", "old (on b)"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a machine with no usable GPU")
def test_a_gpu_that_the_libraries_cannot_use_names_the_driver_and_the_extra():
    with pytest.raises(VorbaError, match="NVIDIA driver"):
        doctor_workers.check_torch(on_gpu=True)
    with pytest.raises(VorbaError, match=r"vorba\[cuda\]"):
        doctor_workers.check_whisper_encode(on_gpu=True)
