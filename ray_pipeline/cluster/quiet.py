"""Ray prints some things whatever its logging options say. `--verbose` lets them through."""

import contextlib
import os
import sys
from collections.abc import Iterator
from unittest import mock

from ray_pipeline.cluster.environment import temporary_variables

_STDERR = 2


@contextlib.contextmanager
def without_rays_notices() -> Iterator[None]:
    """Retries and lost workers, which Ray prints on standard output. What matters is raised."""
    level = os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")
    with (
        temporary_variables({"RAY_BACKEND_LOG_LEVEL": level}),
        mock.patch("ray._private.worker.print_to_stdstream", _ignore),
    ):
        yield


@contextlib.contextmanager
def without_stderr() -> Iterator[None]:
    """For Ray's start, when its C++ core announces the level that was to keep it quiet."""
    sys.stderr.flush()
    saved = os.dup(_STDERR)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), _STDERR)
        yield
    finally:
        os.dup2(saved, _STDERR)
        os.close(saved)


def _ignore(*_: object, **__: object) -> None:
    pass
