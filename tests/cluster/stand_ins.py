"""A validator that lets a test kill a node at a known moment, with no timing."""

import os
import time
from pathlib import Path

from benchmarks.stand_ins import Deterministic

PACKS_BEFORE_THE_END = 2


class Choreographed(Deterministic):
    """The node "doomed" finishes some packs and keeps the next. The others wait for that."""

    def __init__(self):
        self._disk = Path(os.environ["VORBA_CACHE"]).parent
        self._calls = 0

    def read(self, utterances, *, timed):
        self._calls += 1
        (self._disk / "reading").touch()
        holding = self._disk.parent / "doomed" / "holding"
        if self._disk.name == "doomed" and self._calls > PACKS_BEFORE_THE_END:
            holding.touch()
            time.sleep(3600)
        while self._disk.name != "doomed" and not holding.exists():
            time.sleep(0.1)
        return super().read(utterances, timed=timed)
