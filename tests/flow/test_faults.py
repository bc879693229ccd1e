"""Crashes, poison inputs and full disks, injected into real builds."""

import os
import subprocess
import sys
import time

import psutil
import pytest

from benchmarks import faults
from benchmarks.stand_ins import Fragile
from ray_pipeline.errors import VorbaError
from ray_pipeline.flow.attempts import Attempts, Marker, Subject
from ray_pipeline.flow.build import build
from ray_pipeline.storage import Location
from tests.flow.build_audio import crashing_decode, inputs, rows, stand_in, write_speech

MARKER = Marker("transcribe", (Subject("r", 0, 0.0, 5.0),), alone=True)


@pytest.mark.parametrize(
    ("poison_s", "cause"),
    [
        (Fragile.CRASHES_AT_S, "crashed"),
        (Fragile.RAISES_AT_S, "ValueError: an injected fault"),
    ],
)
def test_a_poison_input_is_set_aside_and_its_neighbours_are_kept(
    local_ray, tmp_path, poison_s, cause
):
    write_speech(tmp_path / "audio" / "a.wav", 0, count=1, seconds=6)
    write_speech(tmp_path / "audio" / "b.wav", 1, count=1, seconds=poison_s)
    write_speech(tmp_path / "audio" / "c.wav", 2, count=1, seconds=6)

    summary = build([tmp_path / "audio"], tmp_path / "out", "laptop", overrides=stand_in("Fragile"))

    found = inputs(tmp_path / "out")
    assert [row["status"] for row in found.values()] == ["kept", "rejected", "kept"]
    assert found["b.wav"]["reason"] == "poison"
    assert cause in " ".join(found["b.wav"]["warnings"])
    assert summary.failure is None


def test_a_file_that_crashes_the_decoder_is_set_aside(local_ray, tmp_path, monkeypatch):
    monkeypatch.setattr("ray_pipeline.flow.graph.decode", crashing_decode)
    write_speech(tmp_path / "audio" / "a.wav", 0, count=1)
    write_speech(tmp_path / "audio" / "crashes.wav", 1, count=8)
    settings = [*stand_in(), "audio.piece_max_s=10", "resources.pack_s=10"]

    summary = build([tmp_path / "audio"], tmp_path / "out", "laptop", overrides=settings)

    found = inputs(tmp_path / "out")
    assert found["a.wav"]["status"] == "kept"
    assert "failed twice alone in the decode stage" in str(found["crashes.wav"])
    assert summary.failure is None


@pytest.mark.parametrize(
    ("reader", "message"), [("Missing", "did not load"), ("Broken", "fails on any input")]
)
def test_a_faulty_model_never_counts_against_an_input(local_ray, tmp_path, reader, message):
    write_speech(tmp_path / "a.wav", 0)
    with pytest.raises(VorbaError, match=message):
        build([tmp_path / "a.wav"], tmp_path / "out", "laptop", overrides=stand_in(reader))
    assert not list(tmp_path.glob("out/work/*/pieces/*"))


def test_a_model_that_is_killed_as_it_loads_ends_the_job(local_ray, tmp_path, monkeypatch):
    monkeypatch.setattr("ray_pipeline.flow.pools.RETRIES", 1)
    write_speech(tmp_path / "a.wav", 0)
    settings = ["transcriber.model=python:tests.flow.build_audio:too_large", "validator=null"]
    with pytest.raises(VorbaError, match="do not fit in memory"):
        build([tmp_path / "a.wav"], tmp_path / "out", "laptop", overrides=settings)


def test_closing_a_graph_ends_a_worker_that_is_still_busy(local_ray, tmp_path):
    import ray.data

    from ray_pipeline.flow.streams import results

    class Stuck:
        def __call__(self, block):
            (tmp_path / str(os.getpid())).touch()
            time.sleep(600)

    def endless(block):  # held back by the stuck worker, as a decoder would be
        while True:
            yield block

    graph = ray.data.range(1)
    graph.context.target_max_block_size = 1
    graph.context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(
        object_store_memory=100
    )
    pool = ray.data.ActorPoolStrategy(size=1)
    graph = graph.map_batches(endless, num_cpus=0.5).map_batches(Stuck, compute=pool, num_cpus=0.1)
    packs = results(graph)
    while not list(tmp_path.iterdir()):
        next(packs)
    worker = psutil.Process(int(next(tmp_path.iterdir()).name))
    packs.close()
    worker.wait(timeout=60)
    assert not worker.is_running()


def test_the_same_command_finishes_after_a_full_disk(local_ray, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=300k", "tmpfs", disk]).returncode:
        pytest.skip("this user cannot mount a small disk")
    try:
        write_speech(tmp_path / "a.wav", 0, count=10)
        settings = [*stand_in(), "audio.piece_max_s=10", "resources.pack_s=10"]
        with pytest.raises((VorbaError, OSError), match="No space left"):
            build([tmp_path / "a.wav"], disk / "out", "laptop", overrides=settings)
        subprocess.run(["mount", "-o", "remount,size=50m", disk], check=True)
        summary = build([tmp_path / "a.wav"], disk / "out", "laptop", overrides=settings)
        assert summary.failure is None
        assert len(rows(disk / "out")) == 10
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_killed_builds_end_with_the_undisturbed_corpus(tmp_path):
    result = faults.run(tmp_path, kills=2, seed=0)
    assert result["kills"] == {"driver": 1, "model worker": 1}
    assert result["clips"] > 30
    wrong = ("exit_status", "pieces_written_again", "lost", "doubled_or_changed")
    assert [result[name] for name in wrong] == [0, 0, 0, 0]


def test_a_hung_block_ends_its_process():
    code = "import time\nfrom ray_pipeline.flow.attempts import deadline\n"
    code += "with deadline(0.1): time.sleep(600)"
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=120)
    assert ended.returncode == 1
    assert b"Timeout" in ended.stderr


def test_a_failure_on_a_lost_node_is_no_strike(tmp_path):
    attempts = Attempts(Location.of(tmp_path), deadline_s=60)
    with attempts.attempt(MARKER, "gone"):
        raise ValueError
    assert len(attempts.strikes(MARKER, lambda: {"gone"}).strikes) == 1
    assert attempts.strikes(MARKER, lambda: {"other"}).strikes == ()


def test_a_storage_error_is_no_strike(tmp_path):
    attempts = Attempts(Location.of(tmp_path), deadline_s=60)
    with pytest.raises(OSError, match="bucket"), attempts.attempt(MARKER, "node"):
        raise OSError("the bucket is away")
    assert attempts.markers() == []
