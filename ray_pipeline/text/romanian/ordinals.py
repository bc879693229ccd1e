"""Ordinals, and Roman numerals where they are numerals."""

import re

from ray_pipeline.text.characters import DASHES
from ray_pipeline.text.roman import roman_value
from ray_pipeline.text.romanian.numerals import cardinal, ordinal
from ray_pipeline.text.romanian.quantities import as_label, is_label
from ray_pipeline.text.spoken import (
    WORD_END,
    Spoken,
    either,
    rule,
    text_after,
    text_before,
    with_last_word,
    word_before,
    word_set,
    words_before,
)

_KINGS = word_set("""
carol ferdinand mihai mircea vlad radu ștefan bogdan petru alexandru constantin basarab ludovic
henric filip francisc iosif frederic wilhelm napoleon nicolae george eduard richard charles iacob
ioan paul pius benedict leon grigore mahomed mehmed murad baiazid selim soliman ramses darius otto
leopold vladislav sigismund andrei ivan albert felipe carlos
""")
_QUEENS = word_set("elisabeta ecaterina maria isabela margareta cleopatra")
_ALWAYS_KINGS = word_set("carol ferdinand napoleon")
_TITLES = word_set("regele regelui regina reginei papa papei împăratul împăratului țarul sultanul")
# Well-formed numerals that are far more often words, sizes or initialisms.
_LOOKALIKES = word_set("C D L M CD CI CM CV DC DI DIV LI MC MD MI MIX MM ML CC CL DL MCC XL CLI")
# "Articolul unu", but "volumul întâi".
_COUNTED_FROM_ONE = word_set("art articolul articolului anexa anexei punctul pct tipul tabelul nr")
_BEFORE_CLITIC = re.compile(r" +(?i:s-a|se\b|l-a|le\b)")  # "VI s-a spus"
_AFTER_NUMERAL = re.compile(rf"\b[IVX]{{2,}} *(?:[{DASHES}]|și) *$|\b[IVX] *[{DASHES}] *$")
_BEFORE_SURNAME = re.compile(r"\. *[A-ZĂÂÎȘȚ]")

_DIGITS = r"[1-9]\d{0,2}(?:\.\d{3}){1,3}|[1-9]\d{0,11}"


def _value(written: str) -> int | None:
    return int(written.replace(".", "")) if written[0].isdigit() else roman_value(written.upper())


def _follows_article(match: re.Match[str], article: str) -> bool:
    return word_before(match).rpartition("-")[2] == article  # "de-al", "de-a"


@rule(
    rf"(?:(?P<sure>{_DIGITS}|[IVXLCDM]+) ?[{DASHES}]? ?|(?P<small>[ivxIVX]+)[{DASHES}])"
    rf"(?i:[iu]?lea){WORD_END}"
)
def masculine(match: re.Match[str]) -> Spoken | None:
    value = _value(match["sure"] or match["small"])
    if match[0].isalpha() and not _follows_article(match, "al"):  # "MILEA" is a name
        return None
    return ordinal(value, feminine=False) if value else None


@rule(
    rf"(?P<number>{_DIGITS}|[IVXLCDM]+|[ivxIVX]{{2,}}(?=[{DASHES}]))"
    rf"(?P<joint> ?[{DASHES}] ?| ?)(?P<ending>[aA]|(?:ou|i|e)a){WORD_END}"
)
def feminine(match: re.Match[str]) -> Spoken | None:
    written, joint = match["number"], match["joint"]
    if written.isdigit() and text_after(match)[:1].isdigit():  # a code, such as "17-A3"
        return None
    is_joined = len(joint) == 1 and joint != " "
    # Without its "a", "I-a" and "MI-a" are pronouns and "2 a" is a number and a verb.
    is_unmistakable = is_joined and re.fullmatch(r"[\d.]+|[ivxIVX]{2,}", written)
    if not (is_unmistakable or _follows_article(match, "a")):
        return None
    if written.isalpha() and (written in _LOOKALIKES or (not joint and match["ending"] != "a")):
        return None
    value = _value(written)
    return ordinal(value, feminine=True) if value else None


@rule(rf"(?P<number>{_DIGITS}|[IVX]+){WORD_END}(?![.,/]\d)")
def without_ending(match: re.Match[str]) -> Spoken | None:
    """ "Clasa a 5", "secolul al XX"."""
    written = words_before(match, 2)
    if not text_before(match).endswith(" ") or (written[1] == "A" and not written[0].isupper()):
        return None  # a code: "blocul A2", "seria A 12"
    label, article = (word.lower() for word in written)
    if article not in ("a", "al") or not (is_label(label) or label in _KINGS | _QUEENS):
        return None
    value = _value(match["number"])
    return ordinal(value, feminine=article == "a") if value and value < 100 else None


@rule(rf"(\d{{1,12}})-(ul|ului|le|uri|urile|urilor){WORD_END}")
def with_article(match: re.Match[str]) -> Spoken:
    """ "Un 10" becomes "10-le", and "112" becomes "112-ul"."""
    number, ending = int(match[1]), match[2]
    if number == 1 and ending == "ul":
        return either("primul", "unul")

    def joined(word: str) -> str:
        if word.endswith("e") and ending in ("ul", "le", "ului"):
            return word + ("lui" if ending == "ului" else "le")
        return word.removesuffix("u") + ending

    return with_last_word(cardinal(number), joined)


@rule(r"[IVXLCDM]+(?![^\W_]|['’]|-(?![IVXLCDM]+\b|\d)\w)")
def roman(match: re.Match[str]) -> Spoken | None:
    letters, after = match[0], text_after(match)
    value = roman_value(letters)
    if value is None or letters in _LOOKALIKES or match.string[: match.start()][-1:].isdigit():
        return None
    title, previous = words_before(match, 2)
    name = previous.lower()
    if previous[:1].isupper() and name in _KINGS | _QUEENS:
        is_initial = len(letters) == 1 and _BEFORE_SURNAME.match(after)
        if is_initial and name not in _ALWAYS_KINGS and title.lower() not in _TITLES:
            return None
        return _regnal(value, feminine=name in _QUEENS)
    if is_label(name):
        if value == 1 and name.rstrip(".") not in _COUNTED_FROM_ONE and not after.startswith("-"):
            return either("întâi", "unu", "întâia")
        return as_label(value, name)
    if _AFTER_NUMERAL.search(text_before(match)) or _stands_alone(letters, previous, after):
        return as_label(value, name)
    return None


def _regnal(value: int, *, feminine: bool) -> Spoken:
    if value == 1:
        return either("întâi", "întâia" if feminine else "întâiul")
    return either(("a" if feminine else "al", ordinal(value, feminine=feminine)), cardinal(value))


def _stands_alone(letters: str, previous: str, after: str) -> bool:
    """Whether the letters are a numeral with no word to announce one."""
    if letters.strip("IVX"):
        return len(letters) >= 4
    if letters in ("II", "VI", "VII"):  # among capitals, these are "îi", "vi" and "vii"
        neighbours = previous + " " + "".join(after.split()[:1])
        is_shouted = neighbours.isupper() and any(len(word) > 1 for word in neighbours.split())
        return not (is_shouted or _BEFORE_CLITIC.match(after))
    return len(letters) > 1
