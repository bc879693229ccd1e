"""Work on its way through the graph: recordings to decode, then packs of whole pieces."""

import pickle
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from ray_pipeline.cluster.metrics import record_stage
from ray_pipeline.records import Ending, Piece, Recording, Seconds, Span

MOST_PACK_BYTES = 256 << 20
MOST_PACK_PIECES = 2000
UNKNOWN_DURATION_S = 600.0


@dataclass(frozen=True)
class Work:
    """What is left to do of one recording."""

    recording: Recording
    committed: frozenset[int] = frozenset()
    alone: bool = False  # it was near a crash, so each piece gets a pack of its own
    within: tuple[Span, ...] | None = None  # for a sample: only pieces that start here

    @property
    def seconds(self) -> Seconds:
        if self.within is not None:
            return sum(span.duration for span in self.within)
        return self.recording.duration or UNKNOWN_DURATION_S

    def includes(self, piece: Piece) -> bool:
        spans = self.within
        return spans is None or any(span.start <= piece.start < span.end for span in spans)


@dataclass(frozen=True)
class Pack:
    """One row, one block and one call of each model."""

    pieces: tuple[Piece, ...] = ()
    endings: tuple[Ending, ...] = ()
    alone: bool = False
    decoded_s: Seconds = 0.0  # its pieces, and those that were passed over on the way
    skipped_s: Seconds = 0.0  # passed over because an earlier run committed them
    busy: dict[str, Span] = field(default_factory=dict)  # by stage, in clock time
    notices: tuple[str, ...] = ()  # of inputs that could not be read this time
    failure: str | None = None  # no input's fault; it ends the job

    @property
    def audio_s(self) -> Seconds:
        return sum(piece.duration for piece in self.pieces)

    def after(self, stage: str, started: float, pieces: Iterable[Piece]) -> "Pack":
        """The pack as a stage leaves it, with the stage's time noted and counted."""
        span = Span(started, time.time())
        pack = replace(self, pieces=tuple(pieces), busy=self.busy | {stage: span})
        record_stage(stage, pack.audio_in(stage), span.duration)
        return pack

    def audio_in(self, stage: str) -> Seconds:
        return self.decoded_s if stage == "decode" else self.audio_s


# Each of these may be sent to a worker, so it must pickle.
Decode: TypeAlias = Callable[[Any], Iterator[Pack]]  # given one job
Step: TypeAlias = Callable[[Pack], Pack]
LoadStep: TypeAlias = Callable[[int], Step]  # given its threads


def grouped(work: Sequence[Work], pack_s: Seconds) -> list[list[Work]]:
    """The work of each decoding task: longest first, and short recordings enough for a pack."""
    groups: list[list[Work]] = [[each] for each in work if each.alone]
    short = []
    for each in work:
        if not each.alone and each.seconds >= pack_s / 2:
            groups.append([each])
        elif not each.alone:
            short.append(each)
    groups += _filled(short, pack_s)
    return sorted(groups, key=lambda group: -sum(each.seconds for each in group))


def _filled(work: Sequence[Work], pack_s: Seconds) -> Iterator[list[Work]]:
    group: list[Work] = []
    seconds = 0.0
    for each in work:
        if group and (seconds + each.seconds > pack_s or len(group) >= MOST_PACK_PIECES):
            yield group
            group, seconds = [], 0.0
        group.append(each)
        seconds += each.seconds
    if group:
        yield group


def piece_bytes(piece: Piece) -> int:
    arrays = (piece.sound.pcm, piece.sound.source_pcm) if piece.sound else ()
    return sum(array.nbytes for array in arrays if array is not None)


def to_block(item: object) -> pa.Table:
    """A one-row block. Only this job's own tasks ever make or read one."""
    content = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
    offsets = pa.py_buffer(np.array([0, len(content)], np.int64))
    column = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(content)])
    return pa.table({"item": column})


def from_block(block: pa.Table) -> Any:
    return pickle.loads(block["item"][0].as_buffer())
