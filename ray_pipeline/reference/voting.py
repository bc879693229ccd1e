"""Choose between the reference's word and the machine's, slot by slot."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from rapidfuzz.distance import Levenshtein

from ray_pipeline.reference.slots import Slot, Words, letters
from ray_pipeline.text.align import similarity
from ray_pipeline.text.characters import without_diacritics
from ray_pipeline.text.variants import normalize_pair

_NEAR = 0.7  # similarity of letters to the nearer reader
_NEAR_NAME = 0.6
_MAX_OMITTED_WORDS = 2  # a longer omission is the editor's, and says nothing of the audio
_HESITATION = re.compile(r"a{2,}|e{2,}|i{3,}|m{2,}|h+m+|u+[hm]+|erm?|deci")
_EDGES = re.compile(r"(\W*)(.*?)(\W*)", re.DOTALL)


class Verdict(Enum):
    ADOPTED = auto()  # the readers support the reference
    AGREED = auto()  # they agree with each other against it
    DISPUTED = auto()  # nothing supports the label's word


@dataclass(frozen=True, slots=True)
class Style:
    """What a reference can be trusted for, beyond its letters."""

    has_diacritics: bool
    has_punctuation: bool
    names: frozenset[str]  # the keys of words that it capitalises within a sentence


@dataclass(frozen=True, slots=True)
class Vote:
    text: str
    witness: str  # `text` with the other reader's words wherever nothing supports it
    support: float  # share of its letters that the reference has too
    adopted: list[bool]  # for each slot


def vote(slots: Sequence[Slot], style: Style, language: str) -> Vote:
    verdicts = [_verdict(slots, at, style, language) for at in range(len(slots))]
    text, witness = [], []
    backed = total = 0
    for slot, verdict in zip(slots, verdicts, strict=True):
        chosen = _wording(slot, verdict, style)
        text.append(chosen)
        witness.append(written(slot.other) if verdict is Verdict.DISPUTED else chosen)
        size = len(letters(slot.reference if verdict is Verdict.ADOPTED else slot.label))
        backed, total = backed + size * (verdict is Verdict.ADOPTED), total + size
    return Vote(
        " ".join(filter(None, text)),
        " ".join(filter(None, witness)),
        backed / max(total, 1),
        [verdict is Verdict.ADOPTED for verdict in verdicts],
    )


def written(words: Words) -> str:
    return words[0].written if len(words) == 1 else " ".join(w.written for w in words if w.written)


def _said(words: Words) -> str:
    return words[0].said if len(words) == 1 else " ".join(word.said for word in words)


def _same(a: Words, b: Words, language: str) -> bool:
    if _said(a) == _said(b):
        return True
    if a and b and any(word.read_out for word in a + b):
        left, right = normalize_pair(written(a), written(b), language)
        return left == right
    return False


def _verdict(slots: Sequence[Slot], at: int, style: Style, language: str) -> Verdict:
    label, other, reference = slots[at]
    if reference and (_same(reference, label, language) or _same(reference, other, language)):
        return Verdict.ADOPTED
    agreed = _same(label, other, language)
    unsupported = Verdict.AGREED if agreed else Verdict.DISPUTED
    if not reference:
        return Verdict.ADOPTED if not (label and other) and _is_slip(slots, at) else unsupported
    nearness = max(similarity(letters(reference), letters(heard)) for heard in (label, other))
    if any(word.read_out for word in reference + label + other):
        is_near = nearness == 1  # a number that is nearly the same is another number
    elif _is_name(reference, style) and not agreed:
        is_near = nearness >= _NEAR_NAME
    elif _is_name(reference, style):  # readers that know no better misspell a name alike
        is_near = nearness >= _NEAR and not _differ_in_ending(reference, label)
    elif agreed:  # spelling only; and a missing diacritic is more often the typist's doing
        is_near = nearness == 1 and (
            not style.has_diacritics or _diacritics(reference) >= _diacritics(label)
        )
    else:
        is_near = nearness >= _NEAR and _lies_between(slots[at])
    return Verdict.ADOPTED if is_near else unsupported


def _lies_between(slot: Slot) -> bool:
    """Whether the reference is no further from the readers than they are from each other.

    Endings are what editors change most, so one reader must have heard the word end so.
    """
    label, other, reference = map(letters, slot)
    if reference[-2:] not in (label[-2:], other[-2:]):
        return False
    to_readers = Levenshtein.distance(reference, label) + Levenshtein.distance(reference, other)
    return to_readers <= 2 * Levenshtein.distance(label, other)


def _is_slip(slots: Sequence[Slot], at: int) -> bool:
    """Whether a word that only one reader heard, and the reference lacks, was not said.

    Editors and some readers both leave out hesitations and repeats, so there they prove nothing.
    """
    heard = letters(slots[at].label + slots[at].other)
    nearby = [
        *slots[max(0, at - _MAX_OMITTED_WORDS) : at],
        *slots[at + 1 : at + 1 + _MAX_OMITTED_WORDS],
    ]
    if _HESITATION.fullmatch(heard) or any(letters(slot.reference) == heard for slot in nearby):
        return False
    neighbours = [*slots[max(0, at - 1) : at], *slots[at + 1 : at + 2]]
    return all(slot.reference for slot in neighbours)


def _is_name(reference: Words, style: Style) -> bool:
    return written(reference).istitle() and letters(reference) in style.names


def _differ_in_ending(a: Words, b: Words) -> bool:
    """As "Guvernul" and "Guvernului" do: the editor mended the grammar."""
    short, long = sorted((letters(a), letters(b)), key=len)
    return short != long and long.startswith(short[:-1])


def _diacritics(words: Words) -> int:
    return sum(not letter.isascii() for letter in _said(words))


def _wording(slot: Slot, verdict: Verdict, style: Style) -> str:
    machine, reference = written(slot.label), written(slot.reference)
    if verdict is not Verdict.ADOPTED:
        return _punctuated(machine, like=reference) if style.has_punctuation else machine
    if not style.has_diacritics:
        heard = (words for words in (slot.label, slot.other) if _diacritics(words))
        same = (w for w in heard if without_diacritics(_said(w)) == _said(slot.reference))
        reference = _punctuated(written(next(same, slot.reference)), like=reference)
    if machine and (not style.has_punctuation or (reference.isupper() and not machine.isupper())):
        return _as_cased(_punctuated(reference, like=machine), like=machine)
    return reference


def _punctuated(word: str, like: str) -> str:
    if not (word and like):
        return word
    own, theirs = _EDGES.fullmatch(word), _EDGES.fullmatch(like)
    if not (own and theirs and own[2].replace("-", "").isalpha() and theirs[2].isalpha()):
        return word  # the marks of "20%" or "nr. 5" are part of the word
    return (theirs[1] or own[1]) + own[2] + (theirs[3] or own[3])


def _as_cased(word: str, like: str) -> str:
    if word.lower() == like.lower():
        return like
    return word.lower() if like.islower() else word.title()
