"""The ways in which something written may be said, and the search for such things in a text."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class Either:
    """Forms that are all correct. The first is the usual one."""

    forms: tuple[Spoken, ...]


# Normalised words, a sequence of parts, or a choice. A long number has thousands of forms, so
# they are matched against this tree and never listed.
Spoken: TypeAlias = str | tuple["Spoken", ...] | Either


def either(*forms: Spoken) -> Either:
    return Either(forms)


def optional(form: Spoken) -> Either:
    """Usually left unsaid."""
    return Either(("", form))


def usual(spoken: Spoken) -> str:
    if isinstance(spoken, str):
        return spoken
    if isinstance(spoken, Either):
        return usual(spoken.forms[0])
    return " ".join(filter(None, map(usual, spoken)))


def vocabulary(spoken: Spoken) -> frozenset[str]:
    """Every word of every form."""
    if isinstance(spoken, str):
        return frozenset(spoken.split())
    parts = spoken.forms if isinstance(spoken, Either) else spoken
    return frozenset().union(*map(vocabulary, parts))


def with_last_word(spoken: Spoken, change: Callable[[str], str]) -> Spoken:
    """The same forms with another ending."""
    if isinstance(spoken, Either):
        return Either(tuple(with_last_word(form, change) for form in spoken.forms))
    if isinstance(spoken, tuple):
        return *spoken[:-1], with_last_word(spoken[-1], change)
    head, space, last = spoken.rpartition(" ")
    return head + space + change(last)


def match_ends(spoken: Spoken, words: Sequence[str], start: int) -> set[int]:
    """Each `end` for which `words[start:end]` is one of the forms."""
    if isinstance(spoken, str):
        wanted = spoken.split()
        end = start + len(wanted)
        return {end} if list(words[start:end]) == wanted else set()
    if isinstance(spoken, Either):
        return {end for form in spoken.forms for end in match_ends(form, words, start)}
    ends = {start}
    for part in spoken:
        ends = {end for middle in ends for end in match_ends(part, words, middle)}
        if not ends:
            break
    return ends


@dataclass(frozen=True, slots=True)
class Expression:
    """A stretch of text that is not said as it is written: a number, a symbol, an abbreviation."""

    start: int
    end: int
    spoken: Spoken


@dataclass(frozen=True, slots=True)
class Rule:
    """`read` sees the whole text through the match, and returns None to let later rules try."""

    pattern: re.Pattern[str]
    read: Callable[[re.Match[str]], Spoken | None]


def rule(pattern: str) -> Callable[[Callable[[re.Match[str]], Spoken | None]], Rule]:
    return lambda read: Rule(re.compile(pattern), read)


@dataclass(frozen=True, slots=True)
class Grammar:
    """How one language is read aloud."""

    trigger: re.Pattern[str]  # where an expression may start; its group's name picks the rules
    rules: Mapping[str, Sequence[Rule]]
    number_words: frozenset[str]
    respellings: Mapping[str, str] = field(default_factory=dict)  # whole words, in any context


def find_expressions(text: str, grammar: Grammar) -> Iterator[Expression]:
    position = 0
    while candidate := grammar.trigger.search(text, position):
        start = candidate.start()
        position = start + 1
        for each in grammar.rules[candidate.lastgroup or ""]:
            match = each.pattern.match(text, start)
            if match and (spoken := each.read(match)) is not None:
                position = match.end()
                yield Expression(start, position, spoken)
                break


LETTER = "[A-Za-zÀ-ÖØ-öø-ʯḀ-ỿ]"  # \w would also take "²" and "º"
WORD_END = f"(?![-'’]?{LETTER})"  # unlike \b, it holds before a digit, and not inside "s-a"
_CONTEXT_CHARACTERS = 48
_CONTEXT_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*\.?|\d+|[^\s(„“\"«]")
_context_words = functools.lru_cache(maxsize=1)(_CONTEXT_WORD.findall)  # each rule asks again


def words_before(match: re.Match[str], count: int) -> list[str]:
    """The nearest words and marks, as written and in order, padded on the left with ""."""
    return ([""] * count + _context_words(text_before(match)))[-count:]


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def word_before(match: re.Match[str]) -> str:
    return words_before(match, 1)[0].lower()


def text_before(match: re.Match[str]) -> str:
    return match.string[max(0, match.start() - _CONTEXT_CHARACTERS) : match.start()]


def text_after(match: re.Match[str]) -> str:
    return match.string[match.end() : match.end() + _CONTEXT_CHARACTERS]
