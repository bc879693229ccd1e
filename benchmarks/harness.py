"""What every benchmark shares: timing a whole process, and reporting with the hardware named."""

import contextlib
import importlib.metadata
import json
import os
import platform
import resource
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

LIBRARIES = ("torch", "transformers", "ray", "faster-whisper", "ctranslate2", "pyannote.audio")
POLL_S = 0.5


@dataclass(frozen=True)
class Usage:
    wall_s: float
    cpu_s: float
    peak_gb: float  # resident memory of the process and its descendants, sampled


def run_timed(command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> Usage:
    """Run a command to its end, start-up included. Its output goes to standard error."""
    cpu_by_pid: dict[int, float] = {}
    peak = 0
    started = time.perf_counter()
    process = subprocess.Popen(command, env={**os.environ, **(env or {})}, stdout=sys.stderr)
    root = psutil.Process(process.pid)
    while process.returncode is None:
        resident = 0
        with contextlib.suppress(psutil.Error):
            for member in (root, *root.children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    cpu_by_pid[member.pid] = sum(member.cpu_times()[:2])
                    resident += member.memory_info().rss
        peak = max(peak, resident)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(POLL_S)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Usage(time.perf_counter() - started, sum(cpu_by_pid.values()), peak / 1e9)


def own_peak_gb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def machine() -> dict[str, Any]:
    cpu_lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(": ")[2] for line in cpu_lines if line.startswith("model name")]
    torch = sys.modules.get("torch")
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[library] = importlib.metadata.version(library)
    return {
        "cpu": names[0] if names else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
        "gpu": torch.cuda.get_device_name() if torch and torch.cuda.is_available() else None,
        "versions": versions,
    }


def report(results: Mapping[str, Any]) -> None:
    """Print the results as a table, then as one last line of JSON."""
    everything = {**results, "machine": machine()}
    rows = list(_rows(everything))
    width = max(len(name) for name, _ in rows)
    for name, value in rows:
        shown = f"{value:.4g}" if isinstance(value, float) else value
        print(f"{name:<{width}}  {shown}")
    print(json.dumps(everything), flush=True)


def _rows(results: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in results.items():
        if isinstance(value, Mapping):
            yield from _rows(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
