"""Connect to the user's Ray cluster, or start a private one that talks to nobody."""

import contextlib
import logging
import os
import socket
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from ray_pipeline.cluster.environment import (
    driver_environment,
    temporary_variables,
    worker_environment,
)
from ray_pipeline.cluster.private import private_home, private_ray
from ray_pipeline.cluster.quiet import without_rays_notices, without_stderr
from ray_pipeline.errors import UsageError, VorbaError

__all__ = ["cluster_address", "configure_ray_data", "is_verbose", "private_home", "ray_session"]

CONNECT_TIMEOUT_S = 10


def is_verbose() -> bool:
    return logging.getLogger("ray_pipeline").isEnabledFor(logging.DEBUG)


def cluster_address() -> str | None:
    """The user's cluster, which `ray job submit` also names; None for a private Ray."""
    address = os.environ.get("RAY_ADDRESS", "")
    return None if address in ("", "local") else address


def has_other_nodes() -> bool:
    """Whether a job's work belongs on a cluster: one that is named, or one already joined."""
    if cluster_address() or not _is_connected():
        return cluster_address() is not None
    ray = sys.modules["ray"]
    return len(ray.nodes()) > 1 or not ray.cluster_resources().get("CPU")


def _is_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


@contextlib.contextmanager
def ray_session(*, cpus: int | None = None, gpus: int | None = None) -> Iterator[None]:
    """Ray for the length of a job. A connection that is already open is used and left open.

    `cpus` and `gpus` size a private Ray; by default it has all of the machine's.
    """
    if _is_connected():
        yield
        return
    address, verbose = cluster_address(), is_verbose()
    options = {
        "logging_level": logging.INFO if verbose else logging.ERROR,
        "log_to_driver": verbose,
    }
    if address:
        session = _users_cluster(address, verbose, options)
    else:
        session = private_ray(verbose=verbose, num_cpus=cpus, num_gpus=gpus, **options)
    with contextlib.ExitStack() as stack:
        # Ray reads these variables as it is imported.
        stack.enter_context(temporary_variables(driver_environment(private=not address)))
        if not verbose:
            stack.enter_context(without_rays_notices())
        with contextlib.nullcontext() if verbose else without_stderr():
            stack.enter_context(session)
        yield


def configure_ray_data() -> None:
    """Call before making a Dataset: no output but Vorba's own, and no busy waiting."""
    import ray.data

    from ray_pipeline.cluster.pacing import Pacing

    context = ray.data.DataContext.get_current()
    if Pacing not in context.custom_execution_callback_classes:
        context.custom_execution_callback_classes.append(Pacing)
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    if not is_verbose():
        # It is the only way to bound a task's retries.
        warnings.filterwarnings("ignore", message=".*`ray_remote_args` is deprecated")
        logger = logging.getLogger("ray.data")
        for handler in logger.handlers:
            if handler.name == "console":  # the log file in Ray's session folder keeps it all
                handler.setLevel(logging.CRITICAL + 1)


@contextlib.contextmanager
def _users_cluster(address: str, verbose: bool, options: dict[str, Any]) -> Iterator[None]:
    _check_address(address)
    import ray

    try:
        try:
            ray.init(address, runtime_env={"env_vars": worker_environment(verbose)}, **options)
        except (ConnectionError, ray.exceptions.AuthenticationError) as error:
            raise VorbaError(f"cannot join the Ray cluster at {address}: {error}") from error
        yield
    finally:
        ray.shutdown()


def _check_address(address: str) -> None:
    """Ray itself tries a dead address for minutes."""
    if "://" in address:
        raise UsageError(
            "RAY_ADDRESS names a dashboard or Ray Client address. Send the job there with "
            "`ray job submit`, or run it on a node with RAY_ADDRESS=auto, or unset RAY_ADDRESS"
        )
    host, _, port = address.rpartition(":")
    if host and port.isdigit():
        try:
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_TIMEOUT_S).close()
        except OSError as error:
            raise VorbaError(
                f"no Ray cluster answers at RAY_ADDRESS={address} ({error.strerror or error}); "
                "unset it to run on this machine"
            ) from None
