"""Line up a label, the other reading and a passage of the reference, word against word."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from ray_pipeline.reference.tokens import Token
from ray_pipeline.text.align import align_words

Words = tuple[Token, ...]


class Slot(NamedTuple):
    """What the three texts have for one stretch of speech: mostly one word each."""

    label: Words
    other: Words
    reference: Words


def letters(words: Words) -> str:
    return words[0].key if len(words) == 1 else "".join(word.key for word in words)


def line_up(label: Sequence[Token], other: Sequence[Token], passage: Sequence[Token]) -> list[Slot]:
    """Each text's words all appear, in order, and no written word is split between slots."""
    other_at, other_before = _facing(label, other)
    passage_at, passage_before = _facing(label, passage)
    slots: list[Slot] = []
    for index in range(len(label) + 1):
        if index in other_before or index in passage_before:
            theirs, written = other_before[index], passage_before[index]
            slots += [
                Slot((), _one(theirs, i), _one(written, j))
                for i, j in align_words(_keys(theirs), _keys(written))
            ]
        if index < len(label):
            slots.append(Slot((label[index],), other_at[index], passage_at[index]))
    return _joining_split_words(_keeping_written_words(slots))


def _keys(words: Sequence[Token]) -> list[str]:
    return [word.key for word in words]


def _one(words: Sequence[Token], index: int | None) -> Words:
    return () if index is None else (words[index],)


def _facing(
    label: Sequence[Token], words: Sequence[Token]
) -> tuple[list[Words], dict[int, list[Token]]]:
    """The word facing each word of the label, and the words that come before one and face none."""
    facing: list[Words] = []
    before = defaultdict(list)
    for i, j in align_words(_keys(label), _keys(words)):
        if i is not None:
            facing.append(_one(words, j))
        elif j is not None:
            before[len(facing)].append(words[j])
    return facing, before


def _joined(slots: Sequence[Slot]) -> Slot:
    return Slot(*(tuple(itertools.chain(*row)) for row in zip(*slots, strict=True)))


def _keeping_written_words(slots: list[Slot]) -> list[Slot]:
    kept: list[Slot] = []
    for slot in slots:
        kept.append(slot)
        while len(kept) > 1 and any(row and not row[0].written for row in kept[-1]):
            kept[-2:] = [_joined(kept[-2:])]
    return kept


def _joining_split_words(slots: list[Slot]) -> list[Slot]:
    """Make one slot where a text has "nici un" for another's "niciun"."""
    kept: list[Slot] = []
    for slot in slots:
        kept.append(slot)
        while len(kept) > 1 and _are_one_word(kept[-2], kept[-1]):
            kept[-2:] = [_joined(kept[-2:])]
    return kept


def _are_one_word(left: Slot, right: Slot) -> bool:
    """Whether a text that lacks one of the slots has its letters in the other."""
    if all(left) and all(right):
        return False
    for whole, split in itertools.permutations(range(3), 2):
        if left[split] and right[split] and bool(left[whole]) != bool(right[whole]):
            word = letters(left[whole] + right[whole])
            first, second = letters(left[split]), letters(right[split])
            apart = min(Levenshtein.distance(word, first), Levenshtein.distance(word, second))
            together = Levenshtein.distance(word, first + second)
            if together < apart and 3 * together <= len(word):
                return True
    return False
