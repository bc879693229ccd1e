"""Timing on a device, and the two rates that bound everything on it."""

import gc
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch

from ray_pipeline.asr.devices import pick_device, pick_dtype


@dataclass(frozen=True)
class Limits:
    flops: float  # of a large matrix product
    bytes_per_s: float  # read plus written, in a large copy


def wall_s(work: Callable[[], object], repeats: int = 3) -> float:
    """The median wall time of the work, host included. The caller warms it up."""
    times = []
    for _ in range(repeats):
        _wait()
        started = time.perf_counter()
        work()
        _wait()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def measure_limits(*, tiny: bool) -> Limits:
    device, side, rounds = pick_device(), 256 if tiny else 8192, 20
    a, b = torch.randn(2, side, side, device=device).to(pick_dtype(device, "auto"))
    source = torch.randn(4 * side * side, device=device)
    target = torch.empty_like(source)
    product_s = wall_s(lambda: [torch.mm(a, b).shape for _ in range(rounds)], 5)
    copy_s = wall_s(lambda: [target.copy_(source) for _ in range(rounds)], 5)
    return Limits(rounds * 2 * side**3 / product_s, rounds * 2 * source.nbytes / copy_s)


def rates_by_batch(rate: Callable[[int], float], sizes: Iterable[int]) -> dict[str, float]:
    """A peer's rate at each of the rising batch sizes that fit in memory."""
    rates = {}
    for size in sizes:
        release_memory()
        try:
            rates[f"batch_{size}"] = rate(size)
        except torch.OutOfMemoryError:
            break
    return rates


def release_memory() -> None:
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def peak_memory() -> dict[str, Any]:
    on_gpu = torch.cuda.is_available()
    return {"peak_device_gb": torch.cuda.max_memory_reserved() / 1e9 if on_gpu else None}


def _wait() -> None:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
