"""Reasons and splits as small integers, so that millions of clips are decided by array."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from numpy.typing import NDArray

from ray_pipeline.records import Reason

Codes: TypeAlias = NDArray[np.int8]  # indices into REASONS or schema.SPLITS
Hashes: TypeAlias = NDArray[np.uint64]
Indices: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]

NONE = -1
REASONS = tuple(reason.value for reason in Reason)


def reject(reasons: Codes, which: Mask, reason: Reason) -> None:
    """Give `reason` to those of `which` that have none yet."""
    reasons[which & (reasons == NONE)] = REASONS.index(reason)


def to_codes(column: pa.ChunkedArray, names: Sequence[str]) -> Codes:
    found = pc.index_in(column, value_set=pa.array(names, pa.string()))
    return np.array(found.fill_null(NONE), np.int8)


def to_names(codes: Codes, names: Sequence[str]) -> pa.Array:
    return pa.array(names, pa.string()).take(pa.array(codes, mask=codes == NONE))


def numbered(column: pa.ChunkedArray) -> tuple[Indices, list[str]]:
    """Each row's index among the column's distinct values (NONE for null), and those values."""
    values = pc.unique(column).drop_null()
    indices = pc.index_in(column, value_set=values).fill_null(NONE)
    return np.array(indices, np.int64), values.to_pylist()


def hashed(column: pa.ChunkedArray | pa.Array, seed: int = 0) -> Hashes:
    """64 bits of each string, the same on every machine: they are stored in assignments/."""
    strings = column.cast(pa.binary()).to_pylist()
    return np.fromiter((xxhash.xxh3_64_intdigest(s, seed) for s in strings), np.uint64)


def sums(group: Indices, values: Floats, count: int = 0) -> Floats:
    """The total of each group's values, for at least `count` groups."""
    return np.asarray(np.bincount(group, values, count), np.float64)


def group_starts(ordered: NDArray[np.generic]) -> Indices:
    """Where each run of equal values begins."""
    changes = np.ones(len(ordered), bool)
    changes[1:] = ordered[1:] != ordered[:-1]
    return np.flatnonzero(changes)
