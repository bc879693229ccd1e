"""A text as the words that are said, each tied to what is written for it."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from ray_pipeline.text.characters import tidy, without_diacritics
from ray_pipeline.text.normalize import expressions, without_notes, written_words
from ray_pipeline.text.spoken import Expression, usual

_WRITTEN = re.compile(r"(?:(?!--)[^\s—])+(?:-{2,}|—)?")
_MARKUP = re.compile(r"[_*#\0]|\x1b\[[\d;]*m")  # emphasis in plain-text books, and export debris


class Token(NamedTuple):
    said: str  # one normalised word
    key: str  # the same without diacritics, hyphens and apostrophes
    written: str  # cased and punctuated; empty if the token before has it, as within "2013"
    read_out: bool  # part of a number, a symbol or an abbreviation


def tokens(text: str, language: str) -> list[Token]:
    text = without_notes(_MARKUP.sub("", tidy(text, language)))
    found: list[Token] = []
    last_written = None
    for start, end, read in _units(text, language):
        unit = (
            _read_out(text, start, end, read, language)
            if read
            else _plain(text[start:end], language)
        )
        if unit:
            last_written = len(found)
            found += unit
        elif last_written is not None and text[start] in ".,;:?!…":  # set apart by a space
            before = found[last_written]
            found[last_written] = before._replace(written=before.written + text[start:end])
    return found


def _units(text: str, language: str) -> Iterator[tuple[int, int, list[Expression]]]:
    """Written words, joined where one expression runs over several, as "3,5 km" does."""
    ahead = expressions(text, language)
    expression = next(ahead, None)
    position = 0
    while word := _WRITTEN.search(text, position):
        position = word.end()
        inside = []
        while expression and expression.start < position:
            inside.append(expression)
            if expression.end > position:
                last = _WRITTEN.match(text, expression.end - 1)
                position = last.end() if last else expression.end
            expression = next(ahead, None)
        yield word.start(), position, inside


@functools.lru_cache(maxsize=1 << 16)
def _plain(written: str, language: str) -> tuple[Token, ...]:
    return _as_tokens(written_words(written, language), written, read_out=False)


def _read_out(
    text: str, start: int, end: int, read: list[Expression], language: str
) -> tuple[Token, ...]:
    said: list[str] = []
    position = start
    for expression in read:
        said += written_words(text[position : expression.start], language), usual(expression.spoken)
        position = expression.end
    said.append(written_words(text[position:end], language))
    return _as_tokens(" ".join(said), " ".join(text[start:end].split()), read_out=True)


def _as_tokens(said: str, written: str, *, read_out: bool) -> tuple[Token, ...]:
    return tuple(
        Token(word, _key(word), "" if index else written, read_out)
        for index, word in enumerate(said.split())
    )


def _key(word: str) -> str:
    return without_diacritics(word).replace("-", "").replace("'", "")
