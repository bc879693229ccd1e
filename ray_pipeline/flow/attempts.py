"""Markers that outlive a crashed worker, so that the input it held can be found.

Ray only knows that a task died. A marker is written before each try and removed after a good
one; what is left of it counts the tries that failed.
"""

import contextlib
import faulthandler
import hashlib
import json
import sys
from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict, dataclass, replace

from ray_pipeline.errors import VorbaError
from ray_pipeline.records import Seconds
from ray_pipeline.storage import Location

STRIKES = 2
NOT_THE_INPUTS_FAULT = (OSError, MemoryError, ImportError, VorbaError)
_DIED = "the worker crashed or passed its deadline"


@dataclass(frozen=True)
class Subject:
    """A piece, or with no index a recording being decoded."""

    recording_id: str
    index: int | None = None
    start: Seconds = 0.0
    end: Seconds = 0.0


@dataclass(frozen=True)
class Strike:
    node: str
    cause: str


@dataclass(frozen=True)
class Marker:
    stage: str
    subjects: tuple[Subject, ...]
    alone: bool
    strikes: tuple[Strike, ...] = ()

    def without_lost_nodes(self, live: Collection[str]) -> "Marker":
        return replace(self, strikes=tuple(s for s in self.strikes if s.node in live))


@dataclass(frozen=True)
class Attempts:
    folder: Location  # of one pass of the graph
    deadline_s: Seconds

    def strikes(self, marker: Marker, live_nodes: Callable[[], Collection[str]]) -> Marker:
        """The marker with its earlier failures on nodes that are still alive."""
        try:
            return _read(self._file(marker)).without_lost_nodes(live_nodes())
        except FileNotFoundError:
            return marker

    @contextlib.contextmanager
    def attempt(self, marker: Marker, node: str) -> Iterator[None]:
        """An error that an input may have caused becomes a strike. Any other is raised."""
        self._write(marker, Strike(node, _DIED))
        try:
            yield
        except NOT_THE_INPUTS_FAULT:
            with contextlib.suppress(OSError):
                self._file(marker).delete()
            raise
        except Exception as error:
            self._write(marker, Strike(node, f"{type(error).__name__}: {error}"[:300]))
        else:
            self._file(marker).delete()

    def markers(self) -> list[Marker]:
        """What is being worked on now, and what has failed."""
        found = []
        for file in self.folder.files():
            with contextlib.suppress(FileNotFoundError):
                found.append(_read(file))
        return found

    def _write(self, marker: Marker, strike: Strike) -> None:
        struck = replace(marker, strikes=(*marker.strikes, strike))
        self._file(marker).write(json.dumps(asdict(struck)).encode())

    def _file(self, marker: Marker) -> Location:
        name = hashlib.sha256(repr(marker.subjects).encode()).hexdigest()[:24]
        return self.folder / f"{marker.stage}-{name}.json"


@contextlib.contextmanager
def deadline(seconds: Seconds) -> Iterator[None]:
    """End this process if the block hangs, even in C code that holds the GIL."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=sys.__stderr__ or 2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def _read(file: Location) -> Marker:
    saved = json.loads(file.read())
    return Marker(
        saved["stage"],
        tuple(Subject(**subject) for subject in saved["subjects"]),
        saved["alone"],
        tuple(Strike(**strike) for strike in saved["strikes"]),
    )
