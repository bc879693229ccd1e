"""A Ray of one's own: on loopback, with no telemetry, quick to start, and gone afterwards."""

import contextlib
import fcntl
import logging
import os
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import psutil

from ray_pipeline.cluster.environment import temporary_variables, worker_environment

_PREFIX = "vorba-ray-"
_LONGEST_PARENT = 24  # Ray's sockets lie 83 characters below it, and a socket's path has 107
_YOUNG_S = 60  # a folder this new may not have been locked yet

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def private_ray(*, verbose: bool, **options: Any) -> Iterator[None]:
    """Start Ray with these `ray.init` options. Its logs are kept only when `verbose`."""
    import ray

    with _scratch_folder(keep=verbose) as folder, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # reserved and not listening, so it refuses every call
        (folder / "home").mkdir()
        variables = worker_environment(verbose) | private_home(folder / "home")
        before = set(psutil.Process().children())
        started: set[psutil.Process] = set()
        try:
            with temporary_variables(variables), _without_side_processes(verbose, closed):
                ray.init("local", include_dashboard=False, _temp_dir=str(folder), **options)
            started = set(psutil.Process().children()) - before
            yield
        finally:
            family = _with_descendants(started)
            ray.shutdown()
            for process in family:  # Ray leaves its agents and busy workers to notice in time
                with contextlib.suppress(psutil.Error):
                    process.kill()


def private_home(home: Path) -> dict[str, str]:
    """Variables that give Ray's processes `home`, where it finds no reason to probe the cloud.

    Without a bootstrap file in its home, Ray's head asks cloud metadata addresses who it is,
    even with usage statistics off. Caches, credentials and packages stay where they were.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    real = Path.home()
    for name in (".aws", ".config", ".netrc", ".nv", ".triton"):
        if os.path.exists(real / name) and not os.path.lexists(home / name):
            (home / name).symlink_to(real / name)
    kept = {"XDG_CACHE_HOME": real / ".cache", "PYTHONUSERBASE": real / ".local"}
    return {name: os.environ.get(name, str(path)) for name, path in kept.items()} | {
        "HOME": str(home)
    }


@contextlib.contextmanager
def _without_side_processes(verbose: bool, closed: socket.socket) -> Iterator[None]:
    """Leave out what one machine does not need, for which `ray.init` has no options.

    That is the autoscaler, the metrics exporter, the log follower, and the API server, whose
    only module without a dashboard reports usage. They are over half of Ray's start-up time.
    """
    from ray._private import node, ray_constants, utils

    def no_api_server(self: Any, **_: Any) -> None:
        # Ray Data and Ray Train wait 40 s for this key; with a closed port they go on at once.
        self.get_gcs_client().internal_kv_put(
            ray_constants.DASHBOARD_ADDRESS.encode(),
            f"127.0.0.1:{closed.getsockname()[1]}".encode(),
            True,
            ray_constants.KV_NAMESPACE_DASHBOARD,
        )

    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.object(node.Node, "start_api_server", no_api_server))
        patches.enter_context(mock.patch.object(node.Node, "start_monitor"))
        patches.enter_context(
            mock.patch.object(utils, "get_dashboard_dependency_error", return_value=ImportError())
        )
        if not verbose:
            patches.enter_context(mock.patch.object(node.Node, "start_log_monitor"))
        yield


@contextlib.contextmanager
def _scratch_folder(*, keep: bool) -> Iterator[Path]:
    """For logs, sockets and spilled objects. It is locked while in use."""
    parent = os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()
    if len(os.fsencode(parent)) > _LONGEST_PARENT:
        logger.debug("%s is too long a path for Ray's sockets; using /tmp", parent)
        parent = "/tmp"
    os.makedirs(parent, exist_ok=True)
    remove_abandoned_folders(Path(parent))
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    with _locked(folder):
        try:
            yield folder
        finally:
            if keep:
                logger.debug("Ray's logs are in %s until the next run", folder)
            else:
                shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned_folders(parent: Path) -> None:
    """Clear up after this user's runs that were killed."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            status = folder.lstat()
            is_ours = status.st_uid == os.getuid() and (folder / "in-use").exists()
            if is_ours and time.time() - status.st_mtime > _YOUNG_S:
                with _locked(folder):
                    shutil.rmtree(folder)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with (folder / "in-use").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def _with_descendants(processes: set[psutil.Process]) -> set[psutil.Process]:
    family = set(processes)
    for process in processes:
        with contextlib.suppress(psutil.Error):
            family.update(process.children(recursive=True))
    return family
