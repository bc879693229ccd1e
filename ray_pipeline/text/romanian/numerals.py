"""Romanian cardinals and ordinals, with their formal and everyday variants."""

import functools
from enum import Enum

from ray_pipeline.text.spoken import Either, Spoken, either, optional

MAX_DIGITS = 15  # longer numbers are read digit by digit


class Gender(Enum):
    MASCULINE = "m"
    FEMININE = "f"
    NEUTER = "n"  # masculine for one, feminine for two: "un vot", "două voturi"
    LIKELY_MASCULINE = "m?"  # a guess, so the other forms are accepted too
    LIKELY_FEMININE = "f?"
    LIKELY_NEUTER = "n?"


UNITS = ("zero", "unu", "doi", "trei", "patru", "cinci", "șase", "șapte", "opt", "nouă", "zece")
_TEENS = {
    11: ("unsprezece", "unșpe"),
    13: ("treisprezece", "treișpe"),
    14: ("paisprezece", "patrusprezece", "paișpe"),
    15: ("cincisprezece", "cinsprezece", "cinșpe"),
    16: ("șaisprezece", "șasesprezece", "șaișpe"),
    17: ("șaptesprezece", "șaptisprezece", "șapteșpe", "șaptișpe"),
    18: ("optsprezece", "optisprezece", "optusprezece", "optșpe", "optișpe"),
    19: ("nouăsprezece", "nouășpe"),
}
_TENS = {
    2: ("douăzeci",),
    3: ("treizeci",),
    4: ("patruzeci",),
    5: ("cincizeci", "cinzeci"),
    6: ("șaizeci",),
    7: ("șaptezeci",),
    8: ("optzeci",),
    9: ("nouăzeci",),
}
# Value, one of it, several of it, its gender.
_SCALES = (
    (10**12, "un trilion", "trilioane", Gender.NEUTER),
    (10**9, "un miliard", "miliarde", Gender.NEUTER),
    (10**6, "un milion", "milioane", Gender.NEUTER),
    (1000, either("o mie", "una mie"), "mii", Gender.FEMININE),
)


def takes_de(number: int) -> bool:
    """ "Nouăsprezece lei" and "o sută unu lei", but "douăzeci de lei" and "o sută de lei"."""
    return number >= 20 and not 1 <= number % 100 <= 19


@functools.lru_cache(maxsize=8192)
def cardinal(number: int, gender: Gender = Gender.LIKELY_MASCULINE) -> Spoken:
    for value, one, several, scale_gender in _SCALES:
        if number >= value:
            count, rest = divmod(number, value)
            link = either("de", "") if takes_de(count) else ""
            head = one if count == 1 else (cardinal(count, scale_gender), link, several)
            return (head, cardinal(rest, gender)) if rest else head
    if number >= 100:
        count, rest = divmod(number, 100)
        head = (cardinal(count, Gender.FEMININE), "sute")
        head = either("o sută", "una sută") if count == 1 else head
        return (head, cardinal(rest, gender)) if rest else head
    if number >= 20:
        tens, rest = divmod(number, 10)
        head = Either(_TENS[tens])
        return (head, either("și", ""), cardinal(rest, gender)) if rest else head
    if number in (1, 2, 12):
        return _agreeing(number, gender)
    return UNITS[number] if number <= 10 else Either(_TEENS[number])


def _agreeing(number: int, gender: Gender) -> Spoken:
    masculine, feminine = {
        1: (either("unu"), either("una")),
        2: (either("doi"), either("două")),
        12: (either("doisprezece", "doișpe"), either("douăsprezece", "douășpe")),
    }[number]
    is_feminine = gender.value[0] == "f" or (gender.value[0] == "n" and number != 1)
    right, other = (feminine, masculine) if is_feminine else (masculine, feminine)
    # "Doisprezece ore" and "douăzeci și unu de zile" are frowned on, but said every day.
    is_loose = gender.value.endswith("?") or (is_feminine and number != 2)
    return either(right, other) if is_loose else right


def article(gender: Gender) -> Spoken:
    """One of something: "un leu", "o oră"."""
    right, other = ("o", "un") if gender.value[0] == "f" else ("un", "o")
    return either(right, other, "unu", "una") if gender.value.endswith("?") else right


def digit_by_digit(digits: str) -> Spoken:
    return tuple(UNITS[int(digit)] for digit in digits)


def in_groups(digits: str, size: int) -> Spoken:
    return tuple(numeral(digits[at : at + size]) for at in range(0, len(digits), size))


def numeral(digits: str, gender: Gender = Gender.LIKELY_MASCULINE) -> Spoken:
    """Any run of digits. Leading zeros are said."""
    significant = digits.lstrip("0")
    if len(digits) > MAX_DIGITS or not significant:
        return digit_by_digit(digits)
    zeros = digits[: len(digits) - len(significant)]
    return digit_by_digit(zeros), cardinal(int(significant), gender)


def padded(digits: str, gender: Gender = Gender.LIKELY_MASCULINE) -> Spoken:
    """A day, month or hour, whose leading zero is seldom said."""
    zero = optional("zero") if len(digits) > 1 and digits[0] == "0" else ""
    return zero, cardinal(int(digits), gender)


_MASCULINE_ORDINALS = {
    "opt": "optulea",
    "milion": "milionulea",
    "miliard": "miliardulea",
    "trilion": "trilionulea",
}
_FEMININE_ORDINALS = {
    "unu": "una",
    "una": "una",
    "două": "doua",
    "trei": "treia",
    "patru": "patra",
    "nouă": "noua",
    "sută": "suta",
    "sute": "suta",
    "mie": "mia",
    "mii": "mia",
    "milion": "milioana",
    "milioane": "milioana",
    "miliarde": "miliarda",
}


def ordinal(number: int, *, feminine: bool) -> Spoken:
    """What follows "al" or "a": "doilea", "douăzeci și una"."""
    if number == 1:
        return either("întâia", "întâi") if feminine else either("întâilea", "întâi")
    gender = Gender.FEMININE if feminine else Gender.MASCULINE
    return _with_ending(cardinal(number, gender), feminine)


def _with_ending(spoken: Spoken, feminine: bool) -> Spoken:
    if isinstance(spoken, Either):
        return Either(tuple(_with_ending(form, feminine) for form in spoken.forms))
    if isinstance(spoken, tuple):
        return *spoken[:-1], _with_ending(spoken[-1], feminine)
    head, _, last = spoken.rpartition(" ")
    if not feminine:
        return head, _MASCULINE_ORDINALS.get(last, last + "lea")
    regular = last[:-1] + "ea" if last.endswith("ci") else last + "a"
    return head.replace("un", "o") if head == "un" else head, _FEMININE_ORDINALS.get(last, regular)
