import os
import platform
import subprocess
import sys

import pytest

from ray_pipeline.cluster.environment import ALLOCATOR
from ray_pipeline.flow import one_model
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
    assert one_model.uses_ray(minutes * 60, ResourceSettings()) == on_ray


def test_a_named_cluster_takes_even_a_small_job(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "auto")
    assert one_model.uses_ray(1, ResourceSettings())
