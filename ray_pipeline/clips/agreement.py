"""How far two readings of a clip agree."""

from dataclasses import dataclass
from itertools import groupby

from ray_pipeline.text.align import align_words, similarity
from ray_pipeline.text.variants import normalize_pair


@dataclass(frozen=True, slots=True)
class Agreement:
    ratio: float
    unmatched_words: int


def agreement(first: str, second: str, language: str) -> Agreement:
    a, b = normalize_pair(first, second, language)
    return Agreement(similarity(a, b), _unmatched_words(a.split(), b.split()))


def _unmatched_words(a: list[str], b: list[str]) -> int:
    """Words that one reading has and the other lacks. "de cât" for "decât" lacks none."""
    count = 0
    pairs = align_words(a, b)
    for same, run in groupby(pairs, lambda p: None not in p and a[p[0] or 0] == b[p[1] or 0]):
        if not same:
            differing = list(run)
            left = [a[i] for i, _ in differing if i is not None]
            right = [b[j] for _, j in differing if j is not None]
            count += _extra_words(*sorted((left, right), key=len))
    return count


def _extra_words(fewer: list[str], more: list[str]) -> int:
    """None if the letters fit best with every word kept, as when only the spacing differs."""
    if len(fewer) == len(more):
        return 0
    target = _letters(fewer)
    with_all = similarity(target, _letters(more))
    without_one = max(
        similarity(target, _letters(more[:index] + more[index + 1 :])) for index in range(len(more))
    )
    return 0 if with_all > without_one else len(more) - len(fewer)


def _letters(words: list[str]) -> str:
    return "".join(words).replace("-", "").replace("'", "")
