"""Guessing Whisper's next tokens from another reader's text. A wrong guess only costs time."""

import functools
import re
import unicodedata
from collections.abc import Callable, Sequence

_CHARACTERS_PER_TOKEN = 8  # generous, to cut enough text for the tokens wanted
# A run of this many letters is trusted this far from where the reading is expected to be.
_REACH_BY_RUN = ((10, 1000), (6, 60), (4, 10), (3, 4), (2, 2), (1, 1))
_SPACED_WORD = re.compile(r" ?\S+")
_LEADING_MARKS = re.compile(r"[^\w ]*")
_SENTENCE_END = re.compile(r"[.?!]")


class Draft:
    """Follows a reading through a draft that may spell, punctuate and skip differently."""

    def __init__(self, text: str, encode_word: Callable[[str], Sequence[int]]) -> None:
        self._text = " " + " ".join(text.split())
        self._encode_word = encode_word
        self._letters = _letters(self._text)
        # For each count of letters read, where the rest of the text starts.
        self._rests = [0] + [place + 1 for place, c in enumerate(self._text) if c.isalnum()]
        self._place = 0
        self._recent = ""
        self._last_character = ""

    def follow(self, written: str) -> None:
        """Note the text that the reading has just gained."""
        self._last_character = written[-1:] or self._last_character
        if not (letters := _letters(written)):
            return
        self._recent = (self._recent + letters)[-_REACH_BY_RUN[0][0] :]
        expected = min(self._place + len(letters), len(self._letters))
        for run, reach in _REACH_BY_RUN:
            if len(self._recent) >= run and (ends := self._ends(run, expected, reach)):
                self._place = min(ends, key=lambda end: abs(end - expected))
                return
        self._place = expected

    def guess(self, count: int) -> list[int]:
        """At most `count` tokens that probably come next."""
        start = self._rests[self._place]
        rest = self._text[start : start + _CHARACTERS_PER_TOKEN * count]
        if self._last_character and not self._last_character.isalnum():
            rest = _after_mark(self._last_character, rest)
        tokens: list[int] = []
        for word in _SPACED_WORD.findall(rest):
            tokens += self._encode_word(word)
            if len(tokens) >= count:
                break
        return tokens[:count]

    def _ends(self, run: int, expected: int, reach: int) -> list[int]:
        """The ends of the nearest matches of the last `run` letters, behind and ahead."""
        letters = self._recent[-run:]
        behind = self._letters.rfind(letters, max(0, expected - run - reach), expected)
        if behind >= 0 and behind + run == expected:
            return [expected]
        ahead = self._letters.find(letters, max(0, expected - run), expected + reach)
        return [start + run for start in (behind, ahead) if start >= 0]


def _after_mark(mark: str, rest: str) -> str:
    """The rest of the draft, given that the reading has put `mark` where the draft has its own."""
    drafted = _LEADING_MARKS.findall(rest)[0]
    rest = rest[len(drafted) :]
    if mark in "- ":
        return rest.lstrip()
    if _SENTENCE_END.match(mark):
        return rest[:2].upper() + rest[2:]
    return rest[:2].lower() + rest[2:] if _SENTENCE_END.search(drafted) else rest


def _letters(text: str) -> str:
    return "".join(map(_plain, text))


@functools.cache
def _plain(character: str) -> str:
    """One letter or digit without its case and diacritics; nothing for any other character."""
    return unicodedata.normalize("NFD", character.lower())[0] if character.isalnum() else ""
