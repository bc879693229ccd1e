"""Jobs sent with the real `ray job submit` to a head that wants a token and takes no work."""

import json
import os
import re
import shutil
import tempfile
import urllib.request
from pathlib import Path

import pytest
from pyarrow import fs

from benchmarks.scaling import write_recordings
from ray_pipeline.asr.models import locate_model
from ray_pipeline.cli.main import main
from ray_pipeline.corpus.reading import open_corpus
from ray_pipeline.corpus.store import WorkStore, load_build
from ray_pipeline.storage import Location
from ray_pipeline.training.folder import saved_step
from tests.cluster import servers

pytestmark = pytest.mark.cluster

STAND_IN = "python:benchmarks.stand_ins:Deterministic"
QUICK = ["--recipe", "laptop", "--set", f"transcriber.model={STAND_IN}", "--set", "validator=null"]


@pytest.fixture(scope="module")
def cluster(s3_variables):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # short, for Ray's sockets
        cluster = servers.RayCluster(Path(folder))
        try:
            yield cluster
        finally:
            cluster.close()


@pytest.fixture(scope="module")
def audio(s3_variables, tmp_path_factory):
    local, remote = tmp_path_factory.mktemp("audio") / "sittings", Location("s3://vorba/sittings")
    write_recordings(local, [60, 20, 20, 20])
    return uploaded(local, remote)


@pytest.fixture(scope="module")
def worker(cluster):
    """A node for the tests that come after the one that starts from none."""
    return cluster.add_node("worker", num_cpus=4)


def uploaded(folder, target):
    for file in Location.of(folder).files():
        file.copy_to(target / os.path.relpath(file.path, folder))
    return target


def sets(*changes):
    return [word for change in changes for word in ("--set", change)]


def clips(corpus):
    columns = ["id", "recording", "start", "end", "text"]
    opened = open_corpus(corpus)
    return {
        split: opened.metadata(split, columns).sort_by("id").to_pylist()
        for split in (*opened.splits, "rejected")
    }


def written_at(corpus):
    selector = fs.FileSelector((corpus / "work").path, recursive=True)
    found = corpus.filesystem.get_file_info(selector)
    return {info.path: info.mtime_ns for info in found if info.path.endswith(".arrow")}


def metrics(node):
    with urllib.request.urlopen(node.metrics_url) as page:
        return page.read().decode()


def test_a_build_grows_from_no_gpu_loses_a_node_and_gives_the_single_node_corpus(
    cluster, audio, bucket, tmp_path, monkeypatch
):
    settings = sets(
        *("transcriber.model=openai/whisper-tiny", "transcriber.beam=2", "audio.piece_max_s=10"),
        *(f"validator.model={STAND_IN}", "resources.pack_s=1", "filters.min_s=2"),
    )
    assert main(["fetch", "--recipe", "laptop", *settings, "--out", f"{bucket}/models"]) == 0
    recipe = ["--recipe", f"{bucket}/models/recipe.yaml"]

    corpus = bucket / "corpus"
    changes = sets(
        "validator.model=python:tests.cluster.stand_ins:Choreographed",
        *("resources.gpus=2", "resources.workers_per_gpu=1"),
    )
    job = cluster.submit("python", "jobs/build.py", audio, "--out", corpus, *recipe, *changes)

    def wait_for(condition, what):
        servers.wait_until(lambda: job.poll() is not None or condition(), what)
        assert job.poll() is None, servers.finish(job)[1]

    wait_for((corpus / "work" / "lock").exists, "the job to start")
    survivor = cluster.add_node("survivor", num_cpus=2, num_gpus=1)
    wait_for((cluster.folder / "survivor" / "reading").exists, "the first GPU to work")
    doomed = cluster.add_node("doomed", num_cpus=2, num_gpus=1)
    wait_for((cluster.folder / "doomed" / "holding").exists, "the second GPU to work")
    wait_for(lambda: written_at(corpus), "a commit")
    doomed.kill()
    before = written_at(corpus)
    status, log = servers.finish(job)

    assert status == 0, log
    assert "Traceback" not in log
    assert before.items() < written_at(corpus).items()
    for node in ("survivor", "doomed"):
        assert len(list((cluster.folder / node / "cache").rglob("model.bin"))) == 1
    assert not list(cluster.folder.glob("*/hub/**/*.json"))
    secret = os.environ["AWS_SECRET_ACCESS_KEY"]
    assert secret not in log
    assert not [file for file in corpus.files() if secret.encode() in file.read()]

    exported = [
        r'ray_vorba_audio_hours_total\{.*SessionName=.*stage="transcribe"',
        r'ray_vorba_busy_seconds_total\{.*stage="validate"',
        r'ray_vorba_rejects_total\{.*reason="\w+"',
    ]
    servers.wait_until(lambda: all(re.search(x, metrics(survivor)) for x in exported), "metrics")
    survivor.kill()

    monkeypatch.setenv("PYTHONPATH", str(servers.ROOT))
    monkeypatch.setenv("VORBA_CACHE", str(tmp_path / "cache"))
    alone = Location.of(tmp_path / "corpus")
    assert main(["build", audio.uri, "--out", alone.uri, *recipe]) == 0
    pieces = [WorkStore(each, load_build(each).key).committed() for each in (corpus, alone)]
    assert pieces[0] == pieces[1]
    assert clips(corpus) == clips(alone)


def test_a_wrong_token_is_refused(cluster):
    status, log = cluster.run("python", "jobs/build.py", "--help", token="wrong")
    assert status != 0
    assert "token" in log.lower()
    assert "usage:" not in log


@pytest.mark.usefixtures("worker")
def test_a_path_that_workers_cannot_see_fails_the_job_at_the_start(cluster, audio):
    (cluster.folder / "worker" / "corpus").mkdir()  # the same name on another disk
    script = servers.ROOT / "jobs" / "build.py"
    status, log = cluster.run(
        "python", script, audio, "--out", "/proc/self/cwd/corpus", *QUICK, working_dir=None
    )
    assert status != 0
    assert "cannot see /proc/self/cwd/corpus" in log
    assert "Traceback" not in log
    assert not list(cluster.folder.glob("*/corpus/**/*.arrow"))


@pytest.mark.usefixtures("worker")
def test_the_doctor_checks_the_workers_from_the_head(cluster, audio, bucket):
    status, log = cluster.run("vorba", "doctor", audio, "--out", bucket, *QUICK)
    assert status == 0, log
    for subject in ("storage", "shared files", "Whisper encode"):
        assert re.search(rf"^ok +{subject}", log, re.MULTILINE), log
    assert bucket.files() == []


@pytest.mark.usefixtures("worker")
def test_the_benchmark_runs_as_a_job_and_measures_the_worker_node(cluster, bucket, tmp_path):
    write_recordings(tmp_path / "audio", [12])
    audio, model = (
        uploaded(tmp_path / "audio", bucket / "audio"),
        locate_model("openai/whisper-tiny"),
    )
    settings = sets(f"transcriber.model={model.path}", "validator=null", "filters.min_edge_db=null")
    places = ["--audio", audio, "--work", bucket / "work"]
    status, log = cluster.run("python", "-m", "benchmarks.throughput", *places, *settings)
    assert status == 0, log
    results = json.loads(re.search(r"^\{.*\}$", log, re.MULTILINE)[0])
    (node,) = results["nodes"].values()
    assert node["peak_gb"] > results["command"]["peak_gb"]  # the model is not on the head
    assert results["peers"]["baseline"]["speedup"] == results["speedup"]
    assert (bucket / "work").files() == []


@pytest.mark.usefixtures("worker")
def test_a_model_is_trained_and_scored_with_everything_on_s3(cluster, bucket, tmp_path):
    from tests.training import tiny

    pairs = tiny.spoken(tiny.TEXTS)
    local = tiny.make_corpus(tmp_path / "corpus", train=pairs[:4], test=pairs[4:])
    corpus, model = uploaded(local, bucket / "corpus"), bucket / "model"
    settings = sets(
        f"model.base={tiny.save_xlsr(tmp_path / 'base')}",
        *("max_steps=4", "data.step_s=4", "run.workers=2", "run.threads=1"),
    )
    assert main(["fetch", "--recipe", "xlsr", *settings, "--out", f"{bucket}/models"]) == 0
    shutil.rmtree(tmp_path)

    train = ["--recipe", bucket / "models/xlsr.yaml", "--corpus", corpus, "--out", model]
    status, log = cluster.run("python", "jobs/train.py", *train)
    assert status == 0, log
    assert "Trained 4 of 4 steps" in log
    assert saved_step(model) == 4

    evaluate = ["--model", model, "--corpus", corpus, "--out", bucket / "scores"]
    status, log = cluster.run("python", "jobs/evaluate.py", *evaluate)
    assert status == 0, log
    assert "WER" in log
    assert (bucket / "scores").files()
