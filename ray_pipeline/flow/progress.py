"""How far a job has come, in audio."""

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
