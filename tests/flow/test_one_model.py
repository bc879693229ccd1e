import os
import platform
import subprocess
import sys

import pytest

from ray_pipeline.cluster.environment import ALLOCATOR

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
