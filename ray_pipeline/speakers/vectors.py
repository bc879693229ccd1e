"""Embeddings as rows of unit length."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Vectors: TypeAlias = NDArray[np.float32]
Labels: TypeAlias = NDArray[np.int64]

_BLOCK = 1 << 26  # dot products held at once: 256 MB


def unit(vectors: Vectors) -> Vectors:
    """Scaled to length 1 along the last axis. Zero stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    scaled: Vectors = vectors / np.maximum(lengths, 1e-12)
    return scaled


def group_means(vectors: Vectors, weights: Vectors, labels: Labels, count: int) -> Vectors:
    """The weighted mean of each label's rows; zero for a label that has no weight."""
    shares = weights / np.maximum(np.bincount(labels, weights, count), 1e-12)[labels]
    members = sparse.csr_array(
        (shares.astype(np.float32), (labels, np.arange(len(labels)))), shape=(count, len(labels))
    )
    means: Vectors = members @ vectors
    return means


def members(labels: Labels) -> list[Labels]:
    """The rows of each label that occurs, by label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(labels) else []


def heaviest(labels: Labels, weights: NDArray[np.floating]) -> Labels:
    """The row of greatest weight for each label that occurs, by label."""
    order = np.lexsort((-weights, labels))
    return order[np.unique(labels[order], return_index=True)[1]]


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
