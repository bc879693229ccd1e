import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from ray_pipeline.cluster.environment import driver_environment
from ray_pipeline.cluster.session import ray_session

os.environ.update(driver_environment(private=True))
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def _unavailable(why):
    if os.environ.get("CI") == "true":
        pytest.fail(why)
    pytest.skip(why)


@pytest.fixture(scope="session")
def shared():
    """The folder of real speech, text and pages that is kept outside the repository."""
    folder = Path(os.environ.get("VORBA_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        _unavailable(f"no shared data at {folder}; set VORBA_SHARED")
    return folder


@pytest.fixture(scope="session")
def program():
    """program("ffmpeg") is that program's path, or skips the test."""
    return lambda name: shutil.which(name) or _unavailable(f"{name} is not installed")


@pytest.fixture(scope="session")
def local_ray():
    """One private Ray for all tests; jobs called in this process use it."""
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])  # workers import test stand-ins
    with ray_session(cpus=2, gpus=0):
        yield
