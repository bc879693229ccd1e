import gc
import os
import platform
import subprocess
import sys
import weakref

import pytest

from ray_pipeline.cluster.environment import ALLOCATOR
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.flow import one_model
from ray_pipeline.flow.packs import Pack
from ray_pipeline.flow.stages import harmless_piece
from ray_pipeline.recipes.resources import ResourceSettings

FAULTS_BEFORE_AND_AFTER = """
import resource
from ray_pipeline.flow.one_model import use_worker_allocator

def page_faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(10):
        b"x" * (40 << 20)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

print(page_faults())
use_worker_allocator()
print(page_faults())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the settings are glibc's")
def test_large_blocks_are_reused_once_the_allocator_is_set():
    plain = {name: value for name, value in os.environ.items() if name not in ALLOCATOR}
    printed = subprocess.check_output([sys.executable, "-c", FAULTS_BEFORE_AND_AFTER], env=plain)
    before, after = map(int, printed.split())
    assert after < before / 3


@pytest.mark.parametrize(
    ("minutes", "cores", "gpus", "on_ray"),
    [
        (5, 64, 8, False),
        (600, 8, 0, False),
        (30, 16, 0, True),
        (30, 16, 1, False),
        (120, 8, 1, True),
    ],
)
def test_ray_starts_only_where_one_process_would_be_slower(
    monkeypatch, minutes, cores, gpus, on_ray
):
    monkeypatch.setattr(one_model, "_cores", lambda: cores)
    monkeypatch.setattr("torch.cuda.device_count", lambda: gpus)
    assert one_model.gains_from_ray(minutes * 60) == on_ray


def test_a_named_cluster_takes_even_a_small_job(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "auto")
    assert one_model.asks_for_ray(ResourceSettings())


def run(load, on_ray=False):
    job = one_model.ModelJob(
        load,
        ["python:toy"],
        items=[1],
        files=(),
        seconds=2.0,
        group=lambda items, _: [items],
        decode=lambda *_: iter([Pack((harmless_piece(),))]),
    )
    return list(one_model.run_job(job, ResourceSettings(), on_ray=on_ray))


@pytest.mark.parametrize("on_ray", [False, True])
def test_a_models_error_reaches_the_user_in_one_line(local_ray, on_ray):
    def stage(pieces):
        raise MemoryError("the device cannot hold one window")

    message = "^model python:toy stopped: MemoryError: the device cannot hold one window$"
    with pytest.raises(VorbaError, match=message):
        run(lambda threads: stage, on_ray)


def test_a_wrong_setting_found_while_loading_is_a_wrong_call():
    def load(threads):
        raise UsageError("language: unknown")

    with pytest.raises(UsageError):
        run(load)


def test_a_model_that_refers_to_itself_is_freed_when_its_job_ends():
    class Model:
        def __init__(self, threads):
            self.step = self.__call__
            alive.add(self)

        def __call__(self, pieces):
            return list(pieces)

    alive = weakref.WeakSet()
    gc.disable()
    try:
        assert run(Model)[0].audio_s == 2.0
        assert not alive
    finally:
        gc.enable()
