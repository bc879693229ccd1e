"""Environment variables that keep Ray and the model libraries private, quiet and fast."""

import contextlib
import os
import secrets
from collections.abc import Iterator, Mapping

NO_TELEMETRY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # A head made by `ray start` reports that statistics are off, unless this is no URL.
    "RAY_USAGE_STATS_REPORT_URL": "off",
    "PYANNOTE_METRICS_ENABLED": "0",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}

# By default glibc hands each large tensor back to the kernel, and faults it in again.
ALLOCATOR = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_TRIM_THRESHOLD_": str(4 << 30),
}

# For Ray's nodes. It would end a task's process after an idle second, and import it all again.
KEEP_IDLE_WORKERS = {"RAY_idle_worker_killing_time_threshold_ms": "300000"}

_QUIET = {
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "TRANSFORMERS_VERBOSITY": "error",
    "TOKENIZERS_PARALLELISM": "false",
}

_PRIVATE_TOKEN = secrets.token_hex(32)  # one per process, because Ray caches the first it reads


def driver_environment(*, private: bool) -> dict[str, str]:
    variables = NO_TELEMETRY | {"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
    if private:  # listen on loopback alone
        variables |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "GLOO_SOCKET_IFNAME": "lo"}
        variables["RAY_AUTH_TOKEN"] = os.environ.get("RAY_AUTH_TOKEN", _PRIVATE_TOKEN)
    else:  # or a variable that `ray job submit` also sets is an error; its value still wins
        variables["RAY_OVERRIDE_JOB_RUNTIME_ENV"] = "1"
    return variables


def worker_environment(verbose: bool = False) -> dict[str, str]:
    """What workers start with. The user's own values win, except over telemetry."""
    defaults = ALLOCATOR | KEEP_IDLE_WORKERS | ({} if verbose else _QUIET)
    return {name: os.environ.get(name, value) for name, value in defaults.items()} | NO_TELEMETRY


@contextlib.contextmanager
def temporary_variables(values: Mapping[str, str]) -> Iterator[None]:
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
