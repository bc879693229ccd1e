"""Embeddings as rows of unit length."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Vectors: TypeAlias = NDArray[np.float32]
Labels: TypeAlias = NDArray[np.int64]

TYPICAL = 0.7  # share of the usual similarity under which speech may be a stranger's
_ROWS = 1 << 14  # copied at once
_BLOCK = 1 << 26  # dot products held at once: 256 MB


def unit(vectors: Vectors) -> Vectors:
    """Scaled to length 1 along the last axis. Zero stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    scaled: Vectors = vectors / np.maximum(lengths, 1e-12)
    return scaled


def group_means(vectors: Vectors, weights: Vectors, labels: Labels, count: int) -> Vectors:
    """The weighted mean of each label's rows; zero for a label that has no weight."""
    from scipy import sparse

    shares = weights / np.maximum(np.bincount(labels, weights, count), 1e-12)[labels]
    members = sparse.csr_array(
        (shares.astype(np.float32), (labels, np.arange(len(labels)))), shape=(count, len(labels))
    )
    means: Vectors = members @ vectors
    return means


def typical_similarities(vectors: Vectors, weights: Vectors, labels: Labels) -> Vectors:
    """Each row's cosine to its label's mean, taken again without the strangers who shift it."""
    count = int(labels.max()) + 1
    similarity = np.empty(len(labels), np.float32)
    for _ in range(2):
        means = group_means(vectors, weights, labels, count)
        centres = unit(means)
        for first in range(0, len(labels), _ROWS):
            rows = slice(first, first + _ROWS)
            similarity[rows] = np.einsum("ij,ij->i", vectors[rows], centres[labels[rows]])
        usual = np.linalg.norm(means, axis=1)  # which is the rows' mean cosine
        weights = weights * (similarity >= TYPICAL * usual[labels])
    return similarity


def members(labels: Labels) -> list[Labels]:
    """The rows of each label that occurs, by label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(labels) else []


def heaviest(labels: Labels, weights: NDArray[np.floating]) -> Labels:
    """The row of greatest weight for each label that occurs, by label."""
    greatest = np.full(labels.max(initial=-1) + 1, -np.inf)
    np.maximum.at(greatest, labels, weights)
    rows = np.flatnonzero(weights == greatest[labels])
    return rows[np.unique(labels[rows], return_index=True)[1]]


def nearest(queries: Vectors, rows: Vectors, own: Labels | None = None) -> tuple[Labels, Vectors]:
    """Each query's row of greatest dot product, other than its `own`, and that product."""
    best = np.zeros(len(queries), np.int64)
    products = np.zeros(len(queries), np.float32)
    size = max(1, _BLOCK // len(rows))
    for first in range(0, len(queries), size):
        block = slice(first, first + size)
        similar = queries[block] @ rows.T
        each = np.arange(len(similar))
        if own is not None:
            similar[each, own[block]] = -np.inf
        best[block] = similar.argmax(1)
        products[block] = similar[each, best[block]]
    return best, products
