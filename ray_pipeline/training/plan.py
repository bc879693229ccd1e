"""Which clips make each batch, from metadata and the seed alone.

An epoch is a grid with a row per step and a column per lane. It does not depend on the number of
workers: each takes whole lanes. A lane runs through windows of row groups of its own, so the
corpus is read about once an epoch, in whole row groups, however many workers there are.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ray_pipeline.records import Seconds

Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class ClipIndex:
    """Where the usable clips are stored: one entry per clip in each array."""

    shards: tuple[str, ...]
    shard: NDArray[np.int32]
    row_group: NDArray[np.int32]
    row: NDArray[np.int32]  # within its row group
    corpus: NDArray[np.int32]
    seconds: NDArray[np.float32]
    characters: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.row)

    def places(self, clips: Indices) -> Indices:
        """A number for each clip's row group that is unique across shards."""
        return (self.shard[clips].astype(np.int64) << 32) + self.row_group[clips]


@dataclass(frozen=True)
class Batching:
    batch_s: Seconds  # clips times the longest of them
    lanes: int
    window_batches: int
    weights: tuple[float, ...]  # passes over each corpus in one epoch
    seed: int


@dataclass(frozen=True, slots=True, eq=False)
class PlannedBatch:
    clips: Indices
    window: int


@dataclass(frozen=True, slots=True, eq=False)
class PlannedStep:
    epoch: int
    number: int  # within its epoch
    batches: Sequence[PlannedBatch]  # one for each lane


def plan_steps(
    index: ClipIndex, batching: Batching, epoch: int = 0, number: int = 0
) -> Iterator[PlannedStep]:
    """Every step from that position on, without end."""
    yield from plan_epoch(index, batching, epoch)[number:]
    for later in itertools.count(epoch + 1):
        yield from plan_epoch(index, batching, later)


def plan_epoch(index: ClipIndex, batching: Batching, epoch: int) -> list[PlannedStep]:
    random = np.random.default_rng([batching.seed, epoch])
    groups = [
        group
        for corpus, weight in enumerate(batching.weights)
        for group in _row_groups(index, np.flatnonzero(index.corpus == corpus), weight, random)
    ]
    clips = np.concatenate([groups[i] for i in random.permutation(len(groups))])
    window_s = batching.batch_s * batching.window_batches
    windows = max(1, round(float(index.seconds[clips].sum(dtype=np.float64)) / window_s))
    batches: list[PlannedBatch] = []
    for window, members in enumerate(np.array_split(clips, windows)):
        cut = bucket(members, index.seconds, batching.batch_s)
        batches += [PlannedBatch(cut[i], window) for i in random.permutation(len(cut))]
    _fill_last_step(batches, batching.lanes)
    steps = len(batches) // batching.lanes
    return [PlannedStep(epoch, step, batches[step::steps]) for step in range(steps)]


def bucket(clips: Indices, seconds: NDArray[np.float32], batch_s: Seconds) -> list[Indices]:
    """Clips of like length together, as many as the budget holds once padded to the longest."""
    ordered = clips[np.argsort(-seconds[clips], kind="stable")]
    batches, first = [], 0
    while first < len(ordered):
        count = max(1, int(batch_s / seconds[ordered[first]]))
        batches.append(ordered[first : first + count])
        first += count
    return batches


def count_steps(index: ClipIndex, batching: Batching, epochs: int, most: int | None) -> int:
    steps = 0
    for epoch in range(epochs):
        steps += len(plan_epoch(index, batching, epoch))
        if most is not None and steps >= most:
            return most
    return steps


def _row_groups(
    index: ClipIndex, clips: Indices, weight: float, random: np.random.Generator
) -> Iterator[Indices]:
    """`weight` passes over one corpus; part of a pass is a new choice of row groups each epoch."""
    groups = np.split(clips, np.flatnonzero(np.diff(index.places(clips))) + 1)
    wanted = max(1, round(weight * len(clips))) if len(clips) else 0
    while wanted:
        for i in random.permutation(len(groups)):
            taken = random.permutation(groups[i])[:wanted]
            wanted -= len(taken)
            yield taken
            if not wanted:
                return


def _fill_last_step(batches: list[PlannedBatch], lanes: int) -> None:
    """Workers with unequal counts would hang. Halve batches; repeat a clip only if none can be."""
    while len(batches) % lanes:
        at = int(np.argmax([len(batch.clips) for batch in batches]))
        clips, window = batches[at].clips, batches[at].window
        parts = np.array_split(clips, 2) if len(clips) > 1 else [clips, clips]
        batches[at : at + 1] = [PlannedBatch(part, window) for part in parts]
