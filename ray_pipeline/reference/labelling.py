"""Labels and speakers for one recording's clips, from its stenogram or book."""

import bisect
import functools
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ray_pipeline.clips.agreement import agreement
from ray_pipeline.records import LabelOrigin, Speech
from ray_pipeline.reference.placing import Index, index_of, place_clips
from ray_pipeline.reference.settings import ReferenceSettings
from ray_pipeline.reference.slots import Slot, line_up
from ray_pipeline.reference.tokens import Token, tokens
from ray_pipeline.reference.voting import Style, Vote, vote
from ray_pipeline.text.characters import tidy
from ray_pipeline.text.normalize import base_language, normalize
from ray_pipeline.text.variants import prefer_spoken_numbers

_BRACKETS = re.compile(r"\[([^\[\]]*)\]")  # the readers decide whether what is inside was said
_MIN_NAME_LETTERS = 4
_ONE_SPEAKER_SHARE = 0.85  # of a clip's adopted words
_MIN_DIACRITIC_WORDS = 0.02  # about a third of Romanian words have one


@dataclass(frozen=True, slots=True)
class Label:
    """A clip's columns that a reference reads or changes."""

    text: str
    text_normalized: str
    label_origin: str
    first_reading: str | None
    second_reading: str | None
    agreement: float | None
    unmatched_words: int | None
    reference_speaker: str | None = None


@dataclass(frozen=True)
class _Reference:
    tokens: list[Token]
    speech_starts: list[int]
    speakers: list[str | None]
    index: Index
    style: Style


def relabel(
    labels: Sequence[Label], speeches: Sequence[Speech], settings: ReferenceSettings, language: str
) -> list[Label]:
    """The labels of a recording's clips, which are in order of time, with the reference applied."""
    language = base_language(language)
    reference = _prepared(tuple(speeches), language)
    readings = [_readings(label, language) for label in labels]
    keys = [[[word.key for word in words] for words in pair if words] for pair in readings]
    relabelled = list(labels)
    for clip, place in enumerate(place_clips(keys, reference.index)):
        if place is None:
            continue
        place = _whole_words(place, reference.tokens)
        slots = line_up(*readings[clip], reference.tokens[place.start : place.stop])
        result = vote(slots, reference.style, language)
        if result.support >= settings.min_support:
            speaker = _speaker(slots, result, place.start, reference) if settings.names else None
            label = _reworded(labels[clip], result, language)
            relabelled[clip] = replace(label, reference_speaker=speaker)
    return relabelled


@functools.lru_cache(maxsize=1)  # the chapters of a book come one after another
def _prepared(speeches: tuple[Speech, ...], language: str) -> _Reference:
    by_speech = [tokens(_BRACKETS.sub(r" \1 ", speech.text), language) for speech in speeches]
    words = list(itertools.chain(*by_speech))
    return _Reference(
        words,
        [0, *itertools.accumulate(map(len, by_speech))],
        [" ".join(tidy(speech.speaker or "", language).split()) or None for speech in speeches],
        index_of([word.key for word in words]),
        _style(words),
    )


def _style(words: Sequence[Token]) -> Style:
    with_diacritics = sum(not word.said.isascii() for word in words)
    has_marks = any(word.written.endswith((".", ",", "?", "!")) for word in words)
    has_capitals = any(word.written.istitle() for word in words)
    names = frozenset(
        word.key
        for before, word in itertools.pairwise(words)
        if word.written.istitle()
        and len(word.key) >= _MIN_NAME_LETTERS
        and before.written.rstrip(",")[-1:].isalnum()
    )
    has_diacritics = with_diacritics > _MIN_DIACRITIC_WORDS * len(words)
    return Style(has_diacritics, has_marks and has_capitals, names)


def _readings(label: Label, language: str) -> tuple[list[Token], list[Token]]:
    """The label's words and the other reader's. A lone reader is taken to agree with itself."""
    own = tokens(label.text, language)
    by_validator = label.label_origin == LabelOrigin.VALIDATOR
    other = label.first_reading if by_validator else label.second_reading
    return own, own if other is None or other == label.text else tokens(other, language)


def _whole_words(place: range, words: Sequence[Token]) -> range:
    start, stop = min(place.start, len(words) - 1), place.stop
    while not words[start].written:
        start -= 1
    while stop < len(words) and not words[stop].written:
        stop += 1
    return range(start, stop)


def _reworded(label: Label, result: Vote, language: str) -> Label:
    if label.label_origin == LabelOrigin.SOURCE:
        return label
    text = result.text
    for reading in (label.first_reading, label.second_reading):
        text = prefer_spoken_numbers(text, reading or "", language)
    label = replace(
        label,
        text=text,
        text_normalized=normalize(text, language),
        label_origin=LabelOrigin.REFERENCE.value,
    )
    if label.agreement is None:
        return label
    if result.witness == result.text:
        return replace(label, agreement=1.0, unmatched_words=0)
    agreed = agreement(result.text, result.witness, language)
    return replace(label, agreement=agreed.ratio, unmatched_words=agreed.unmatched_words)


def _speaker(slots: Sequence[Slot], result: Vote, at: int, reference: _Reference) -> str | None:
    words: Counter[str | None] = Counter()
    for slot, adopted in zip(slots, result.adopted, strict=True):
        if adopted and slot.reference:
            speech = bisect.bisect(reference.speech_starts, at) - 1
            words[reference.speakers[speech]] += len(slot.reference)
        at += len(slot.reference)
    speaker, count = words.most_common(1)[0]
    return speaker if count >= _ONE_SPEAKER_SHARE * words.total() else None
