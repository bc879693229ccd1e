"""Two texts of the same speech may write a number differently and both be right."""

import bisect
from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from ray_pipeline.text.characters import tidy
from ray_pipeline.text.normalize import (
    base_language,
    expressions,
    spoken_parts,
    without_notes,
    written_words,
)
from ray_pipeline.text.spoken import Spoken, match_ends, usual

_CONTEXT_WORDS = 4
_SENTENCE_MARKS = (".", "?", "!")


def normalize_pair(a: str, b: str, language: str = "ro") -> tuple[str, str]:
    """Both texts normalised, each number in the form that the other text has, if that is right."""
    return reconcile(spoken_parts(a, language), spoken_parts(b, language))


def reconcile(a: Sequence[Spoken], b: Sequence[Spoken]) -> tuple[str, str]:
    """`normalize_pair` on the results of `spoken_parts`."""
    left, right = usual(tuple(a)), usual(tuple(b))
    if left != right and len(b) > 1:
        right = _said_like(b, left)
    if left != right and len(a) > 1:
        left = _said_like(a, right)
    return left, right


def prefer_spoken_numbers(label: str, other_reading: str, language: str = "ro") -> str:
    """The label, with each number in digits replaced by the words that the other reading has.

    A number stays in digits unless those words are a correct way to say it.
    """
    language = base_language(language)
    text = tidy(label, language)
    if not any(map(str.isdigit, text)):
        return label
    found = list(expressions(without_notes(text), language))
    parts = spoken_parts(text, language)
    # Its own digits are left unread: they say nothing of how the number was spoken.
    other = written_words(without_notes(tidy(other_reading, language)), language)
    result, position = "", 0
    for expression, heard in zip(found, _heard_forms(parts, other), strict=True):
        written = text[expression.start : expression.end]
        if heard and any(map(str.isdigit, written)):
            result += text[position : expression.start]
            position = expression.end
            result += _in_place(heard, written, result, text[position : position + 1])
    return result + text[position:] if position else label


def _in_place(heard: str, written: str, before: str, after: str) -> str:
    """Keep the capitals of names, start a sentence with one, and stay apart from other words."""
    capitalised = {word.lower(): word for word in written.split() if word.istitle()}
    words = " ".join(capitalised.get(word, word) for word in heard.split())
    earlier = before.rstrip(' „“"«(-–—')
    last_word = earlier.rpartition(" ")[2]
    is_abbreviation = last_word.endswith(".") and len(last_word) <= len("alin.")
    if not earlier or (earlier.endswith(_SENTENCE_MARKS) and not is_abbreviation):
        words = words[0].upper() + words[1:]
    return " " * (before[-1:].isalnum() or before[-1:] == ".") + words + " " * after.isalnum()


def _said_like(parts: Sequence[Spoken], other: str) -> str:
    forms = list(parts)
    forms[1::2] = [
        spoken if heard is None else heard
        for spoken, heard in zip(parts[1::2], _heard_forms(parts, other), strict=True)
    ]
    return usual(tuple(forms))


def _heard_forms(parts: Sequence[Spoken], other: str) -> list[str | None]:
    """For each expression, the form of it that `other` has at the same place, if any."""
    theirs = other.split()
    ours: list[str] = []
    starts = []
    for part in parts:
        starts.append(len(ours))
        ours += usual(part).split()
    blocks = Levenshtein.opcodes(ours, theirs).as_matching_blocks()
    anchors = [(b.a + i, b.b + i) for b in blocks for i in range(b.size)]

    heard: list[str | None] = []
    for index in range(1, len(parts), 2):
        start, end = starts[index], starts[index + 1]
        # Only the stretch between nearby equal words matters, so long texts stay linear.
        lower = bisect.bisect_left(anchors, (start, 0)) - _CONTEXT_WORDS
        upper = bisect.bisect_left(anchors, (end, 0)) + _CONTEXT_WORDS
        first, their_first = anchors[lower] if lower >= 0 else (0, 0)
        last, their_last = anchors[upper] if upper < len(anchors) else (len(ours), len(theirs))
        window = theirs[their_first:their_last]
        heard.append(_best_form(parts[index], ours[first:start], ours[end:last], window))
    return heard


def _best_form(
    spoken: Spoken, before: list[str], after: list[str], window: list[str]
) -> str | None:
    forms = {
        tuple(window[start:end])
        for start in range(len(window))
        for end in match_ends(spoken, window, start)
        if end > start
    }
    if not forms:
        return None

    def distance(form: Sequence[str]) -> int:
        return Levenshtein.distance([*before, *form, *after], window)

    best = min(forms, key=lambda form: (distance(form), -len(form), form))
    # A form that occurs nearby, but not at this place, does no better than a word never said.
    is_in_place = distance(best) < distance(["?"] * len(best))
    return (
        " ".join(best)
        if is_in_place and distance(best) <= distance(usual(spoken).split())
        else None
    )
