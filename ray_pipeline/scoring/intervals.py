"""Bootstrap intervals and a paired test. Both draw whole groups, such as speakers.

One speaker's utterances succeed and fail together, so drawing them one by one would claim more
precision than there is.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Groups: TypeAlias = Sequence[Hashable | None]  # None: the utterance is a group of its own

RESAMPLES = 1000
CONFIDENCE = 0.95
_DRAWS_AT_ONCE = 1 << 18


@dataclass(frozen=True, slots=True)
class Interval:
    low: float
    high: float


def bootstrap_interval(
    errors: ArrayLike,
    totals: ArrayLike,
    groups: Groups | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Interval:
    """The 95% interval of sum(errors) / sum(totals), from one pair of counts per utterance."""
    sums = resampled_sums(group_sums(np.column_stack([errors, totals]), groups), resamples, seed)
    return middle(ratios(sums[:, 0], sums[:, 1]))


def group_sums(counts: ArrayLike, groups: Groups | None) -> Floats:
    """A row per group. A single group says nothing about variation, so its rows stay apart."""
    rows = np.asarray(counts, np.float64)
    if groups is None:
        return rows
    numbers: dict[Hashable, int] = {}
    index = [
        numbers.setdefault(object() if group is None else group, len(numbers)) for group in groups
    ]
    if len(numbers) < 2:
        return rows
    return np.column_stack([np.bincount(index, column) for column in rows.T])


def resampled_sums(rows: Floats, resamples: int, seed: int) -> Floats:
    """For each resample, the column sums of as many rows drawn with replacement."""
    size = len(rows)
    if not size:
        return np.zeros((resamples, rows.shape[1]))
    random = np.random.default_rng(seed)
    sums = []
    for count in _batches(resamples, size):
        draws = random.integers(size, size=(count, size)) + size * np.arange(count)[:, None]
        times_drawn = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
        sums.append(times_drawn.astype(np.float64) @ rows)
    return np.concatenate(sums)


def sign_flip_p_value(differences: Floats, resamples: int, seed: int) -> float:
    """How often the total would be this far from zero if each group's sign were a coin toss."""
    differences = differences[differences != 0]
    observed = abs(differences.sum())
    random = np.random.default_rng(seed)
    as_extreme = 0
    for count in _batches(resamples, len(differences)):
        signs = 2.0 * random.integers(2, size=(count, len(differences)), dtype=np.int8) - 1
        as_extreme += int(np.count_nonzero(np.abs(signs @ differences) >= observed))
    return (as_extreme + 1) / (resamples + 1)


def ratios(errors: Floats, totals: Floats) -> Floats:
    return errors / np.maximum(totals, 1)


def middle(values: Floats) -> Interval:
    low, high = np.quantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Interval(float(low), float(high))


def _batches(resamples: int, size: int) -> Iterator[int]:
    step = max(1, _DRAWS_AT_ONCE // max(1, size))
    return (min(step, resamples - done) for done in range(0, resamples, step))
