"""Decoder steps as CUDA graphs: a step is hundreds of kernels, each quicker than its launch."""

from collections.abc import Callable

import torch


class GraphedStep:
    """Calls `step(*sizes)`, which must read and write only tensors that stay in place.

    On a GPU the first call with given sizes also records a graph, which later calls replay.
    """

    def __init__(self, step: Callable[..., None], device: torch.device) -> None:
        self.enabled = device.type == "cuda"
        self._step = step
        self._graphs: dict[tuple[int, ...], torch.cuda.CUDAGraph] = {}

    def __call__(self, *sizes: int) -> None:
        if self.enabled and sizes in self._graphs:
            self._graphs[sizes].replay()
            return
        self._step(*sizes)
        if self.enabled:
            self._graphs[sizes] = self._record(sizes)

    def _record(self, sizes: tuple[int, ...]) -> torch.cuda.CUDAGraph:
        """Recording runs nothing, so the step's state does not advance twice."""
        graph = torch.cuda.CUDAGraph()
        # Steps never overlap, so all the graphs can share their scratch memory.
        pool = next(iter(self._graphs.values())).pool() if self._graphs else None
        with torch.cuda.graph(graph, pool=pool, capture_error_mode="thread_local"):
            self._step(*sizes)
        return graph
