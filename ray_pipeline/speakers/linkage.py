"""Average-linkage clustering by cosine distance, with no matrix of all distances.

The mean cosine between two groups of unit vectors is the dot product of their means, so a group is
just a mean and a weight. Up to `cell` groups are clustered exactly. More are first thinned within
cells of similar vectors, which is the only approximation, and then merged with their exact nearest
neighbours.
"""

from dataclasses import dataclass

import numpy as np

from ray_pipeline.speakers.vectors import Labels, Vectors, group_means, members, nearest, unit

CELL = 4096  # the most groups whose distances are held at once
_WORTHWHILE = 0.9  # thinning stops when a round leaves more than this share of the groups


@dataclass(frozen=True, slots=True)
class _Groups:
    means: Vectors
    weights: Vectors
    labels: Labels  # the group of each original row

    def merged(self, into: Labels) -> "_Groups":
        """`into` numbers the new groups from 0 with no gap."""
        count = int(into.max()) + 1
        means = group_means(self.means, self.weights, into, count)
        weights = np.bincount(into, self.weights, count).astype(np.float32)
        return _Groups(means, weights, into[self.labels])


def average_linkage(
    vectors: Vectors,
    weights: Vectors,
    max_distance: float,
    *,
    first_within: Labels | None = None,
    cell: int = CELL,
) -> Labels:
    """A cluster number for each row. Rows that share a `first_within` value are linked first."""
    if not len(vectors):
        return np.zeros(0, np.int64)
    floor = 1 - max_distance
    groups = _Groups(vectors, weights, np.arange(len(vectors)))
    if first_within is not None:
        groups = _linked_within(groups, members(first_within), floor, cell)
    random = np.random.default_rng(0)
    while (before := len(groups.means)) > cell:
        groups = _linked_within(groups, _cells(groups.means, cell // 4, random), floor, cell)
        if len(groups.means) > _WORTHWHILE * before:
            break
    return _numbered(_linked_exactly(groups, floor, cell))[groups.labels]


def _numbered(labels: Labels) -> Labels:
    return np.unique(labels, return_inverse=True)[1]


def _linked_within(groups: _Groups, parts: list[Labels], floor: float, cell: int) -> _Groups:
    into = np.arange(len(groups.means))
    for part in parts:
        for first in range(0, len(part) - 1, cell):
            rows = part[first : first + cell]
            into[rows] = rows[_linked_densely(groups.means[rows], groups.weights[rows], floor)]
    return groups.merged(_numbered(into))


def _cells(means: Vectors, size: int, random: np.random.Generator) -> list[Labels]:
    """Parts of about `size` similar rows, from a few rounds of k-means."""
    count = len(means) // size + 1
    centres = means[random.choice(len(means), count, replace=False)]
    for _ in range(3):
        labels = nearest(means, unit(centres))[0]
        centres = group_means(means, np.ones(len(means), np.float32), labels, count)
    return members(labels)


def _linked_densely(means: Vectors, weights: Vectors, floor: float) -> Labels:
    """For each row, one row of its cluster. This is the nearest-neighbour chain algorithm."""
    similar = means @ means.T
    np.fill_diagonal(similar, -np.inf)
    weights = weights.copy()
    into = np.arange(len(means))
    unfinished = set(np.flatnonzero(similar.max(1) >= floor).tolist())
    chain: list[int] = []
    while unfinished:
        if not chain:
            chain.append(next(iter(unfinished)))
        last = chain[-1]
        best = int(similar[last].argmax())
        if similar[last, best] < floor:  # merging others never brings them closer
            unfinished.discard(chain.pop())
        elif len(chain) > 1 and (best in chain or similar[last, chain[-2]] >= similar[last, best]):
            other = chain[-2]
            share = weights[last] / (weights[last] + weights[other])
            similar[other] = similar[:, other] = (
                share * similar[last] + (1 - share) * similar[other]
            )
            similar[:, last] = -np.inf
            weights[other] += weights[last]
            into[into == last] = other
            unfinished.discard(last)
            del chain[-2:]
        else:
            chain.append(best)
    return into


def _linked_exactly(groups: _Groups, floor: float, cell: int) -> Labels:
    """Merge groups that are each other's nearest, until those with a neighbour fit one matrix."""
    means, weights = groups.means.copy(), groups.weights.copy()
    into = np.arange(len(means))
    neighbour, similarity = np.zeros(len(means), np.int64), np.zeros(len(means), np.float32)
    unfinished = stale = np.arange(len(means))
    while len(unfinished) > cell:
        own = np.searchsorted(unfinished, stale)
        found, similarity[stale] = nearest(means[stale], means[unfinished], own)
        neighbour[stale] = unfinished[found]
        unfinished = unfinished[similarity[unfinished] >= floor]
        if not len(unfinished):
            break
        mutual = (neighbour[neighbour[unfinished]] == unfinished) & (
            unfinished < neighbour[unfinished]
        )
        # Rounding can leave no mutual pair; the closest pair is always right to merge.
        kept = unfinished[mutual if mutual.any() else [similarity[unfinished].argmax()]]
        gone = neighbour[kept]
        share = (weights[gone] / (weights[gone] + weights[kept]))[:, None]
        means[kept] += share * (means[gone] - means[kept])
        weights[kept] += weights[gone]
        step = np.arange(len(means))
        step[gone] = kept
        into = step[into]
        unfinished = np.setdiff1d(unfinished, gone)
        stale = unfinished[np.isin(neighbour[unfinished], np.concatenate([kept, gone]))]
    step = np.arange(len(means))
    if len(unfinished):
        step[unfinished] = unfinished[
            _linked_densely(means[unfinished], weights[unfinished], floor)
        ]
    return step[into]
