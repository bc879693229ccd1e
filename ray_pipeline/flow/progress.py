"""How far a job has come, in audio."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from ray_pipeline.records import Seconds


@dataclass(frozen=True)
class Progress:
    done_s: Seconds
    total_s: Seconds
    elapsed_s: Seconds

    @property
    def speed(self) -> float:
        """Times real time."""
        return self.done_s / self.elapsed_s if self.elapsed_s else 0.0

    @property
    def left_s(self) -> Seconds | None:
        return (self.total_s - self.done_s) / self.speed if self.speed else None


OnProgress: TypeAlias = Callable[[Progress], None]


def progress_counter(total_s: Seconds, on_progress: OnProgress | None) -> Callable[[Seconds], None]:
    """A function to call with each further stretch of audio that is done."""
    done_s, started = 0.0, time.monotonic()

    def advance(seconds: Seconds) -> None:
        nonlocal done_s
        done_s += seconds
        if on_progress:
            on_progress(Progress(done_s, max(done_s, total_s), time.monotonic() - started))

    return advance
