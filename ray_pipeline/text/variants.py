"""Two texts of the same speech may write a number differently and both be right."""

import bisect
import itertools
import re
from collections.abc import Iterable, Sequence

from rapidfuzz.distance import Levenshtein

from ray_pipeline.text.characters import tidy
from ray_pipeline.text.normalize import (
    base_language,
    expressions,
    parts_around,
    spoken_parts,
    without_notes,
    written_words,
)
from ray_pipeline.text.sentences import sentence_ends
from ray_pipeline.text.spoken import Expression, Spoken, match_ends, usual

_CONTEXT_WORDS = 4
_MOST_WINDOW_WORDS = 200  # with no equal words for this long, the texts are unrelated here
_OPENERS = ' „“"«(-–—'
_JOINT = re.compile(r"\.? *\(?| *\) *")
_GLUE = re.compile(r"(?<=[\w.%])-?$|(?<= )['’]$")  # "COVID-19", "A4", "anii '90"


def normalize_pair(a: str, b: str, language: str = "ro") -> tuple[str, str]:
    """Both texts normalised, each number in the form that the other text has, if that is right."""
    a_parts, b_parts = spoken_parts(a, language), spoken_parts(b, language)
    left, right = usual(a_parts), usual(b_parts)
    if left != right and len(b_parts) > 1:
        right = _said_like(b_parts, left)
    if left != right and len(a_parts) > 1:
        left = _said_like(a_parts, right)
    return left, right


def prefer_spoken_numbers(label: str, other_reading: str, language: str = "ro") -> str:
    """The label, with each number in digits replaced by the words that the other reading has.

    A number stays in digits unless those words are a correct way to say it.
    """
    language = base_language(language)
    text = tidy(label, language)
    if not any(map(str.isdigit, text)):
        return label
    said = without_notes(text)
    phrases = _phrases(expressions(said, language), said)
    # Its own digits are left unread: they say nothing of how the number was spoken.
    other = written_words(without_notes(tidy(other_reading, language)), language)
    forms = _heard_forms(parts_around(phrases, said, language), other)
    result, position = "", 0
    for phrase, heard in zip(phrases, forms, strict=True):
        written = text[phrase.start : phrase.end]
        if heard and any(map(str.isdigit, written)):
            result += text[position : phrase.start]
            result = _continued(result, heard, written, language)
            position = phrase.end
            following = text[position : position + 1]
            if following == ")" and written.count("(") > written.count(")"):
                position += 1
            elif following.isalnum() or following == "-":
                result += " "
    return result + text[position:] if position else label


def _phrases(found: Iterable[Expression], text: str) -> list[Expression]:
    """Join expressions that touch: half of "art. 5" or "95/2006" in words would not read right."""
    phrases: list[Expression] = []
    for each in found:
        if phrases and _JOINT.fullmatch(text, phrases[-1].end, each.start):
            earlier = phrases.pop()
            parts = earlier.spoken if isinstance(earlier.spoken, tuple) else (earlier.spoken,)
            each = Expression(earlier.start, each.end, (*parts, each.spoken))
        phrases.append(each)
    return phrases


def _continued(before: str, heard: str, written: str, language: str) -> str:
    """The text so far, then the heard words, with a capital where they start a sentence."""
    earlier = before[-100:].rstrip(_OPENERS).split()
    starts_sentence = not earlier or len(earlier) in sentence_ends([*earlier, "X"], language)
    if starts_sentence or written[0].isupper():
        heard = heard[0].upper() + heard[1:]
    if glue := _GLUE.search(before, max(0, len(before) - 1)):
        before = before[: glue.start()].rstrip() + " "
    return before + heard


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
    if len(window) > _MOST_WINDOW_WORDS:
        return None
    forms = {
        tuple(window[start:end])
        for start in range(len(window))
        for end in match_ends(spoken, window, start)
        if end > start
    }
    # Saying nothing is a form too ("95/2006"), where its two neighbours were heard side by side.
    are_adjacent = before and after and (before[-1], after[0]) in itertools.pairwise(window)
    if are_adjacent and 0 in match_ends(spoken, [], 0):
        forms.add(())
    if not forms:
        return None

    def distance(form: Sequence[str]) -> int:
        return Levenshtein.distance([*before, *form, *after], window)

    best = min(forms, key=lambda form: (distance(form), -len(form), form))
    # A form that occurs nearby, but not at this place, does no better than words never said.
    is_in_place = not best or distance(best) < distance(["?"] * len(best))
    is_no_worse = distance(best) <= distance(usual(spoken).split())
    return " ".join(best) if is_in_place and is_no_worse else None
