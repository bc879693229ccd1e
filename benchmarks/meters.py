"""Sampling what a family of processes uses: its cores, its memory, and the machine's GPUs."""

import contextlib
import functools
import os
import time
from collections import defaultdict
from dataclasses import dataclass
from statistics import mean
from types import ModuleType

import psutil

POLL_S = 0.5


@dataclass(frozen=True)
class Gpu:
    name: str
    busy_share: float | None  # of the time, in which any kernel ran; a MIG slice does not say
    peak_gb: float | None


@dataclass(frozen=True)
class Usage:
    wall_s: float
    cpu_s: float
    peak_gb: float  # resident memory, summed over the processes
    gpus: dict[int, Gpu]  # whole cards, so with whatever else runs on them


class Meter:
    """Call `sample` every `POLL_S`. It follows a process and its descendants."""

    def __init__(self, pid: int | None = None) -> None:
        """With no `pid`, this process's parent: in a Ray worker, that covers the node's workers."""
        self._root = psutil.Process(pid or os.getppid())
        self._started = time.perf_counter()
        self._cpu_s: dict[int, float] = {}
        self._peak = 0
        self._gpu_busy: dict[int, list[float]] = defaultdict(list)
        self._gpu_gb: dict[int, list[float]] = defaultdict(list)
        self.sample()
        self._earlier_cpu_s = 0.0 if pid else sum(self._cpu_s.values())

    def sample(self) -> None:
        resident = 0
        with contextlib.suppress(psutil.Error):
            for member in (self._root, *self._root.children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    self._cpu_s[member.pid] = sum(member.cpu_times()[:2])
                    resident += member.memory_info().rss
        self._peak = max(self._peak, resident)
        for index, card in cards().items():
            with contextlib.suppress(nvml().NVMLError):
                self._gpu_gb[index].append(nvml().nvmlDeviceGetMemoryInfo(card).used / 1e9)
                self._gpu_busy[index].append(nvml().nvmlDeviceGetUtilizationRates(card).gpu / 100)

    def usage(self) -> Usage:
        gpus = {
            index: Gpu(
                nvml().nvmlDeviceGetName(card),
                mean(self._gpu_busy[index]) if self._gpu_busy[index] else None,
                max(self._gpu_gb[index], default=None),
            )
            for index, card in cards().items()
        }
        cpu_s = sum(self._cpu_s.values()) - self._earlier_cpu_s
        return Usage(time.perf_counter() - self._started, cpu_s, self._peak / 1e9, gpus)


@functools.cache
def cards() -> dict[int, object]:
    """NVML's handle for each GPU of this machine; none without NVIDIA's driver."""
    try:
        nvml().nvmlInit()
        return {n: nvml().nvmlDeviceGetHandleByIndex(n) for n in range(nvml().nvmlDeviceGetCount())}
    except nvml().NVMLError:
        return {}


def nvml() -> ModuleType:
    """Ray's copy of the bindings, which every node has."""
    from ray._private.thirdparty import pynvml

    return pynvml
