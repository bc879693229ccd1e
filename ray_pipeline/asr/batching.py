"""Batches under a budget that halves when the device runs out of memory."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

from ray_pipeline.asr.protocol import Engine, Reading, Utterance
from ray_pipeline.asr.windows import (
    parts_of,
    readings_of,
    render,
    window_duration,
    windows_apart,
    words_by_part,
)
from ray_pipeline.records import Seconds

T = TypeVar("T")
R = TypeVar("R")
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "_ALLOC_FAILED")  # CUDA, CPU, cuBLAS
logger = logging.getLogger(__name__)


class Batcher:
    """Remembers the largest budget that has not run out of memory."""

    def __init__(self, budget: float) -> None:
        self.budget = budget

    def map(
        self, run: Callable[[Sequence[T]], list[R]], items: Sequence[T], cost: Callable[[T], float]
    ) -> list[R]:
        """Results in order. Items come costliest first: a batch is padded to its first item."""
        results: list[R] = []
        while len(results) < len(items):
            each = cost(items[len(results)])
            batch = items[len(results) : len(results) + max(1, int(self.budget / each))]
            try:
                results += run(batch)
            except RuntimeError as error:  # torch's and CTranslate2's alike
                if not any(sign in str(error) for sign in _OUT_OF_MEMORY):
                    raise
                if len(batch) == 1:
                    raise MemoryError(f"the device cannot hold one window: {error}") from None
                self.budget = each * (len(batch) // 2) + each / 2
                logger.warning("Out of device memory; trying batches of %d", len(batch) // 2)
        return results


class BatchedReader:
    """Reads any length with an engine that takes short audio, in batches of similar length."""

    def __init__(self, engine: Engine, *, window_s: Seconds, batch_s: Seconds) -> None:
        self._engine = engine
        self._window_s = window_s
        self._batcher = Batcher(batch_s)

    def read(self, utterances: Sequence[Utterance], *, timed: bool) -> list[Reading]:
        windows = windows_apart(parts_of(utterances, self._window_s), self._window_s)
        windows.sort(key=window_duration, reverse=True)
        heard = self._batcher.map(
            lambda batch: self._engine.read_batch([render(each, utterances) for each in batch]),
            windows,
            window_duration,
        )
        words = {}
        for window, window_words in zip(windows, heard, strict=True):
            words.update(words_by_part(window, window_words))
        return readings_of(len(utterances), words, timed=timed)
