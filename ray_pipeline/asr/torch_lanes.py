"""Sharing a CPU's cores by item, not by operation.

Threads that share one operation all wait for the slowest at its end, so whatever else runs on one
core, such as decoding, stops them all. Threads that each have an item wait for nobody.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")


def in_lanes(function: Callable[[T], R], items: Sequence[T], device: torch.device) -> list[R]:
    """Results in order, for items of similar cost. Those left over get all the threads in turn."""
    lanes = torch.get_num_threads()
    shared = len(items) // lanes * lanes if device.type == "cpu" and lanes > 1 else 0
    results: list[R] = []
    if shared:
        try:
            with ThreadPoolExecutor(lanes, initializer=_keep_to_one_thread) as pool:
                results += pool.map(torch.inference_mode()(function), items[:shared])
        finally:
            torch.set_num_threads(lanes)  # the lanes also changed what new threads start with
    return results + [function(item) for item in items[shared:]]


def _keep_to_one_thread() -> None:
    torch.get_num_threads()  # a thread's first call takes the process's count, over any of its own
    torch.set_num_threads(1)
