"""One spelling for each letter, and the words of a text without its punctuation."""

import functools
import re
import unicodedata
from collections.abc import Callable

DASHES = "-‒–—―−⁃﹘⸺⸻"  # as they are after `tidy`
SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"

_HYPHENS = "‐‑﹣－"
_APOSTROPHES = "'’‘ʼ`´′‛"
_MEANINGFUL = SUPERSCRIPTS + "…ºª´™℠№"  # folding these would change what is said
_ROMANIAN_LETTERS = dict(zip("şţŞŢǎǍȃȂȋȊİ", "șțȘȚăĂâÂîÎI", strict=True))
_SPELLED_LANGUAGES = ("ro", "en")


class _Table(dict[int, str]):
    """For `str.translate`: works out each character's replacement when it is first seen."""

    def __init__(self, replace: Callable[[str], str]) -> None:
        self._replace = replace

    def __missing__(self, code: int) -> str:
        self[code] = replacement = self._replace(chr(code))
        return replacement


def tidy(text: str, language: str) -> str:
    """The same cased, punctuated text with composed letters, ș and ț, and ASCII digits."""
    if text.isascii():
        return text
    table = _tidy_table(language)
    folded = unicodedata.normalize("NFC", text).translate(table)
    while not unicodedata.is_normalized("NFC", folded):
        folded = unicodedata.normalize("NFC", folded).translate(table)
    return folded


@functools.cache
def _tidy_table(language: str) -> _Table:
    def replace(character: str) -> str:
        if character in _HYPHENS:
            return "-"
        if character in _MEANINGFUL:
            return character
        if character.isdecimal():
            return str(unicodedata.decimal(character))
        kind = unicodedata.category(character)
        if kind == "Cf":  # soft hyphens, joiners, byte order marks
            return ""
        if kind[0] == "M" and language in _SPELLED_LANGUAGES:  # an accent that fits no letter
            return ""
        folded = unicodedata.normalize("NFKC", character)
        if "⁄" in folded[1:]:  # "2½" is not "21/2"
            return " " + folded
        if language == "ro":
            return "".join(_ROMANIAN_LETTERS.get(letter, letter) for letter in folded)
        return folded

    return _Table(replace)


_LOOSE_MARK = re.compile(r"[-'](?:(?<![^ '-].)|(?![^ '-]))")
# A long dash is a hyphen only where it joins a clitic: "s–a", "într—o", "dă–mi".
_CLITIC_DASH = re.compile(
    rf"\b(într|dintr|printr|[cilmnsv]|mi|ți|și|ne|le|te|nu|de)[{DASHES[1:]}](?=[aeiîlmoșț])"
    rf"|(?<=\w)[{DASHES[1:]}](?=(?:[ilmn]|mi|ți|și|ul|ului|uri|urile|urilor)\b)"
)
# Until 1953 such a clitic took an apostrophe: "s'a", "într'o". "Dom'le" and "l'amour" keep theirs.
_CLITIC_APOSTROPHE = re.compile(
    r"(?<![^ ])((?:într|dintr|printr|n)(?='[aeiîou])"
    r"|(?:[cilmsv]|mi|ți|și|ne|le|te|de)(?='(?:a[imrșu]?|ați|o|un)\b))'"
)
_LONG_DASH = re.compile(f"[{DASHES[1:]}]")


def plain_words(text: str, language: str) -> list[str]:
    """The lower-case words of tidy text. Hyphens and apostrophes stay only inside a word."""
    text = text.lower()
    if language == "ro" and _LONG_DASH.search(text):
        text = _CLITIC_DASH.sub(r"\1-", text)
    text = text.translate(_word_table(language))
    if "-" in text or "'" in text:
        text = _LOOSE_MARK.sub(" ", text)
    if not unicodedata.is_normalized("NFC", text):
        text = tidy(text, language)
    if language == "ro" and "'" in text:
        text = _CLITIC_APOSTROPHE.sub(r"\1-", text)
    return text.split()


@functools.cache
def _word_table(language: str) -> _Table:
    spelled = language in _SPELLED_LANGUAGES

    def replace(character: str) -> str:
        if character in _APOSTROPHES:
            return "'"
        if character == "-":
            return " " if language == "en" else "-"  # English writers hyphenate as they please
        if character in _MEANINGFUL:
            return " "
        kind = unicodedata.category(character)
        if kind[0] == "M":  # a vowel sign in many scripts; in these languages, a stray accent
            return "" if spelled else character
        return character if kind[0] == "L" or kind == "Nd" else " "

    return _Table(replace)


def _base_letter(character: str) -> str:
    parts = unicodedata.normalize("NFD", character)
    return parts[0] if all(map(unicodedata.combining, parts[1:])) else character


_BASE_LETTERS = _Table(_base_letter)


def without_diacritics(text: str) -> str:
    """Letter for letter, so the length does not change."""
    return text if text.isascii() else text.translate(_BASE_LETTERS)


def name_key(name: str) -> str:
    """The same for "Ştefan" and "Ștefan", which look alike and are one person."""
    return tidy(name, "ro")
