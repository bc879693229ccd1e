"""Romanian cardinals and ordinals, with their formal and everyday variants."""

import functools
from enum import Enum

from ray_pipeline.text.spoken import Either, Spoken, either, optional, vocabulary, with_last_word

MAX_DIGITS = 15  # longer numbers are read digit by digit


class Gender(Enum):
    MASCULINE = "m"
    FEMININE = "f"
    NEUTER = "n"  # masculine for one, feminine for two: "un vot", "două voturi"
    LIKELY_MASCULINE = "m?"  # a guess, so the other forms are accepted too
    LIKELY_FEMININE = "f?"
    LIKELY_NEUTER = "n?"

    @property
    def is_guess(self) -> bool:
        return self.value.endswith("?")

    @property
    def is_singular_feminine(self) -> bool:
        return self.value.startswith("f")

    @property
    def is_plural_feminine(self) -> bool:
        return not self.value.startswith("m")

    def as_guess(self) -> "Gender":
        return Gender(self.value[0] + "?")


_DIGITS = ("zero", "unu", "doi", "trei", "patru", "cinci", "șase", "șapte", "opt", "nouă", "zece")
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
            head: Spoken = one if count == 1 else (cardinal(count, scale_gender), link, several)
            return (head, cardinal(rest, gender)) if rest else head
    if number >= 100:
        count, rest = divmod(number, 100)
        hundreds = (cardinal(count, Gender.FEMININE), "sute")
        head = either("o sută", "una sută") if count == 1 else hundreds
        return (head, cardinal(rest, gender)) if rest else head
    if number >= 20:
        tens, rest = divmod(number, 10)
        head = Either(_TENS[tens])
        return (head, either("și", ""), cardinal(rest, gender)) if rest else head
    if number in (1, 2, 12):
        return _agreeing(number, gender)
    return _DIGITS[number] if number <= 10 else Either(_TEENS[number])


def _agreeing(number: int, gender: Gender) -> Spoken:
    masculine, feminine = {
        1: (either("unu"), either("una")),
        2: (either("doi"), either("două")),
        12: (either("doisprezece", "doișpe"), either("douăsprezece", "douășpe")),
    }[number]
    is_feminine = gender.is_singular_feminine if number == 1 else gender.is_plural_feminine
    right, other = (feminine, masculine) if is_feminine else (masculine, feminine)
    # "Doisprezece ore" and "douăzeci și unu de zile" are frowned on, but said every day.
    is_loose = gender.is_guess or (is_feminine and number != 2)
    return either(right, other) if is_loose else right


def article(gender: Gender) -> Spoken:
    """One of something: "un leu", "o oră"."""
    right, other = ("o", "un") if gender.is_singular_feminine else ("un", "o")
    return either(right, other, "unu", "una") if gender.is_guess else right


def digit_by_digit(digits: str) -> Spoken:
    return tuple(_DIGITS[int(digit)] for digit in digits)


def in_any_groups(digits: str) -> Spoken:
    """Digit by digit, or in twos and threes as the speaker likes."""
    if len(digits) > MAX_DIGITS:
        return digit_by_digit(digits)
    endings: dict[int, Spoken] = {len(digits): ""}
    for start in reversed(range(len(digits))):
        stops = range(start + 1, min(start + 3, len(digits)) + 1)
        endings[start] = either(*((numeral(digits[start:stop]), endings[stop]) for stop in stops))
    return endings[0]


def numeral(digits: str, gender: Gender = Gender.LIKELY_MASCULINE) -> Spoken:
    """Any run of digits. Leading zeros are said."""
    significant = digits.lstrip("0")
    if len(digits) > MAX_DIGITS or not significant:
        return digit_by_digit(digits)
    if significant == digits:
        return cardinal(int(digits), gender)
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
    if not feminine:
        return with_last_word(
            cardinal(number, Gender.MASCULINE),
            lambda word: _MASCULINE_ORDINALS.get(word, word + "lea"),
        )
    if number in (10**6, 10**9):
        return "o milioana" if number == 10**6 else "o miliarda"
    return with_last_word(cardinal(number, Gender.FEMININE), _feminine_ordinal)


def _feminine_ordinal(word: str) -> str:
    return _FEMININE_ORDINALS.get(word, word[:-1] + "ea" if word.endswith("ci") else word + "a")


_SAMPLES = (*range(1, 20), *range(20, 100, 10), *(n * 10**e for n in (1, 2) for e in (2, 3, 6, 9)))
NUMBER_WORDS = vocabulary(
    tuple(
        (cardinal(n), ordinal(n, feminine=True), ordinal(n, feminine=False), "zero virgulă")
        for n in _SAMPLES
    )
) - {"o", "un", "noua"}  # these are mostly articles, and "the new"
