"""What kind of mistake each word error is."""

import itertools
import re
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from ray_pipeline.text.align import Pair, align_words, pair_up
from ray_pipeline.text.characters import tidy, without_diacritics
from ray_pipeline.text.normalize import base_language, number_words

_CAPITALISED = re.compile(r"(?<=[\w,;] )[„“\"«(]?([^\W\d_a-zăâîșț][\w'-]+)")


class Kind(StrEnum):
    DIACRITICS = "diacritics"
    NUMBERS = "numbers"
    NAMES = "names"
    WORD_JOINS = "word_joins"
    OTHER = "other"


class Confusion(NamedTuple):
    kind: Kind
    reference: str  # empty for an insertion
    hypothesis: str  # empty for a deletion

    @property
    def errors(self) -> int:
        """ "O dată" heard as "odată" is one confusion, and two word errors."""
        return 1 + max(self.reference.count(" "), self.hypothesis.count(" "))


def confusions(
    gaps: Sequence[tuple[list[str], list[str]]], written: str, language: str
) -> list[Confusion]:
    """`gaps` are the unmatched stretches of one utterance, and `written` its cased reference.

    The confusions' errors add up to the utterance's word errors.
    """
    language = base_language(language)
    numbers = number_words(language)
    names = _names(tidy(written, language))
    found = []
    for said, heard in gaps:
        for reference, hypothesis in _pairs(said, heard):
            if without_diacritics(reference) == without_diacritics(hypothesis):
                kind = Kind.DIACRITICS
            elif _joined(reference) == _joined(hypothesis):
                kind = Kind.WORD_JOINS
            elif reference in numbers or (not reference and hypothesis in numbers):
                kind = Kind.NUMBERS
            else:
                kind = Kind.NAMES if reference in names else Kind.OTHER
            found.append(Confusion(kind, reference, hypothesis))
    return found


def _names(written: str) -> set[str]:
    """Words that have a capital though they do not start a sentence."""
    if written.isupper():
        return set()
    return {word.lower() for word in _CAPITALISED.findall(written) if word[0].isupper()}


def _joined(words: str) -> str:
    return without_diacritics(words.replace(" ", "").replace("-", "").replace("'", ""))


def _pairs(said: list[str], heard: list[str]) -> list[tuple[str, str]]:
    """Word against word, except where two words are the other side's one."""
    whole = " ".join(said), " ".join(heard)
    if max(len(said), len(heard)) == 1:
        return [whole]
    if _joined(whole[0]) == _joined(whole[1]):
        return _around_a_join(said, heard)
    pairs: list[tuple[str, str]] = []
    for pair in _likeliest_pairs(said, heard):
        if pairs and all(pair) != all(pairs[-1]):
            merged = f"{pairs[-1][0]} {pair[0]}".strip(), f"{pairs[-1][1]} {pair[1]}".strip()
            if _joined(merged[0]) == _joined(merged[1]):
                pairs[-1] = merged
                continue
        pairs.append(pair)
    return [pair for pair in pairs if pair[0] != pair[1]]


def _around_a_join(said: list[str], heard: list[str]) -> list[tuple[str, str]]:
    """Both sides have the same letters. Words at either end that keep their bounds stand alone."""

    def alike(pair: tuple[str, str]) -> bool:
        return _joined(pair[0]) == _joined(pair[1])

    head = list(itertools.takewhile(alike, zip(said, heard, strict=False)))
    said, heard = said[len(head) :], heard[len(head) :]
    tail = list(itertools.takewhile(alike, zip(said[::-1], heard[::-1], strict=False)))[::-1]
    join = " ".join(said[: len(said) - len(tail)]), " ".join(heard[: len(heard) - len(tail)])
    return [pair for pair in (*head, join, *tail) if pair[0] != pair[1]]


def _likeliest_pairs(said: list[str], heard: list[str]) -> list[tuple[str, str]]:
    """Of the alignments with the fewest errors, one that pairs like with like."""

    def words(indices: list[Pair]) -> list[tuple[str, str]]:
        return [("" if i is None else said[i], "" if j is None else heard[j]) for i, j in indices]

    if not set(said).isdisjoint(heard):  # a shifted word costs as much as two swapped ones
        shifted = words(align_words(said, heard))
        if sum(a != b for a, b in shifted) == max(len(said), len(heard)):
            return shifted
    return words(pair_up(said, heard))
