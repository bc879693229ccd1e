"""Connect to the user's Ray cluster, or start a private one that talks to nobody."""

import contextlib
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ray_pipeline.cluster.environment import driver_environment, worker_environment


def is_verbose() -> bool:
    return logging.getLogger("ray_pipeline").isEnabledFor(logging.DEBUG)


@contextlib.contextmanager
def ray_session(*, cpus: int | None = None, gpus: int | None = None) -> Iterator[None]:
    """Ray for the length of a job. A connection that is already open is used and left open."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield
        return
    on_cluster = bool(os.environ.get("RAY_ADDRESS"))
    with contextlib.ExitStack() as stack:
        stack.enter_context(_variables(driver_environment(private=not on_cluster)))
        import ray  # reads the variables above as it loads

        verbose = is_verbose()
        options = {
            "logging_level": logging.INFO if verbose else logging.ERROR,
            "log_to_driver": verbose,
        }
        stack.callback(ray.shutdown)
        if on_cluster:
            ray.init(runtime_env={"env_vars": worker_environment(verbose)}, **options)
        else:
            home = stack.enter_context(tempfile.TemporaryDirectory(prefix="vorba-ray-"))
            with _variables(worker_environment(verbose) | private_home(Path(home))):
                ray.init("local", num_cpus=cpus, num_gpus=gpus, include_dashboard=False, **options)
        yield


def configure_ray_data() -> None:
    """Call before making a Dataset: no output but Vorba's own."""
    import ray.data

    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    if not is_verbose():
        logger = logging.getLogger("ray.data")
        for handler in logger.handlers:
            if handler.name == "console":  # the log file in Ray's session folder keeps it all
                handler.setLevel(logging.CRITICAL + 1)


def private_home(home: Path) -> dict[str, str]:
    """Variables that give Ray's processes `home`, where it finds no reason to probe the cloud.

    Without a bootstrap file in its home, Ray's head asks cloud metadata addresses who it is,
    even with usage statistics off. Caches, credentials and packages stay where they were.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    real = Path.home()
    kept = {
        "XDG_CACHE_HOME": real / ".cache",
        "PYTHONUSERBASE": real / ".local",
        "AWS_CONFIG_FILE": real / ".aws" / "config",
        "AWS_SHARED_CREDENTIALS_FILE": real / ".aws" / "credentials",
    }
    return {name: os.environ.get(name, str(path)) for name, path in kept.items()} | {
        "HOME": str(home)
    }


@contextlib.contextmanager
def _variables(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
