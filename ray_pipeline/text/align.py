"""Edit alignment of two word sequences."""

import itertools
from collections.abc import Sequence
from typing import TypeAlias

from rapidfuzz.distance import Levenshtein

Pair: TypeAlias = tuple[int | None, int | None]

_ANCHOR_WORDS = 2  # a lone equal word may be chance, so it is aligned again with its neighbours
_MAX_CELLS = 10_000  # a larger gap is unrelated text, in which spelling says nothing
# Under 2, so that unlike words still pair up, but not at the price of an exact match.
_UNLIKE_COST = 1.5


def similarity(a: str, b: str) -> float:
    """1 - edit distance / the longer length; 1 for two empty strings."""
    return Levenshtein.normalized_similarity(a, b)


def align_words(a: Sequence[str], b: Sequence[str]) -> list[Pair]:
    """Every index of `a` and of `b` once, in order; None faces a word that only one side has.

    Where the sides differ, words of similar spelling are the ones that pair up.
    """
    pairs: list[Pair] = []
    gap: list[Pair] = []
    for tag, a_start, a_end, b_start, b_end in Levenshtein.opcodes(a, b).as_list():
        left, right = range(a_start, a_end), range(b_start, b_end)
        if tag == "equal" and len(left) >= _ANCHOR_WORDS:
            pairs += _by_spelling(gap, a, b)
            pairs += zip(left, right, strict=True)
            gap = []
        elif tag == "delete":
            gap += ((i, None) for i in left)
        elif tag == "insert":
            gap += ((None, j) for j in right)
        else:
            gap += zip(left, right, strict=True)
    return pairs + _by_spelling(gap, a, b)


def pair_up(a: Sequence[str], b: Sequence[str]) -> list[Pair]:
    """Like `align_words`, but every word of the shorter side gets a partner."""
    in_order: list[Pair] = list(itertools.zip_longest(range(len(a)), range(len(b))))
    if len(a) == len(b):
        return in_order
    return _by_spelling(in_order, a, b, unlike_cost=1 / (len(a) + len(b)))


def _by_spelling(
    gap: list[Pair], a: Sequence[str], b: Sequence[str], unlike_cost: float = _UNLIKE_COST
) -> list[Pair]:
    left = [i for i, _ in gap if i is not None]
    right = [j for _, j in gap if j is not None]
    if not 1 < len(left) * len(right) <= _MAX_CELLS:
        return gap
    swaps = [
        [unlike_cost * Levenshtein.normalized_distance(a[i], b[j]) for j in right] for i in left
    ]
    costs = [[float(column) for column in range(len(right) + 1)]]
    for swap_row in swaps:
        above = costs[-1]
        current = [above[0] + 1]
        for column, swap in enumerate(swap_row):
            current.append(min(above[column] + swap, above[column + 1] + 1, current[-1] + 1))
        costs.append(current)

    pairs: list[Pair] = []
    row, column = len(left), len(right)
    while row or column:
        cost = costs[row][column]
        if row and column and cost == costs[row - 1][column - 1] + swaps[row - 1][column - 1]:
            row, column = row - 1, column - 1
            pairs.append((left[row], right[column]))
        elif row and cost == costs[row - 1][column] + 1:
            row -= 1
            pairs.append((left[row], None))
        else:
            column -= 1
            pairs.append((None, right[column]))
    return pairs[::-1]
