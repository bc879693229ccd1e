"""English cardinals, ordinals and years."""

import functools

from ray_pipeline.text.spoken import Spoken, either, optional, vocabulary, with_last_word

MAX_DIGITS = 15  # longer numbers are read digit by digit

SMALL = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen"),
    "nineteen",
)
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
SCALES = {"trillion": 10**12, "billion": 10**9, "million": 10**6, "thousand": 1000, "hundred": 100}
_ORDINALS = {
    "one": "first",
    "two": "second",
    "three": "third",
    "five": "fifth",
    "eight": "eighth",
    "nine": "ninth",
    "twelve": "twelfth",
}
_ZERO = either("zero", "oh", "o", "nought")


@functools.lru_cache(maxsize=8192)
def cardinal(number: int) -> Spoken:
    for name, value in SCALES.items():
        if number >= value:
            count, rest = divmod(number, value)
            head = (either("one", "a") if count == 1 else cardinal(count), name)
            return (head, optional("and"), cardinal(rest)) if rest else head
    if number < 20:
        return SMALL[number]
    tens, rest = divmod(number, 10)
    return (TENS[tens - 2], SMALL[rest]) if rest else TENS[tens - 2]


def digit_by_digit(digits: str) -> Spoken:
    return tuple(_ZERO if digit == "0" else SMALL[int(digit)] for digit in digits)


def two_digits(number: int) -> Spoken:
    """The minutes of a time or the end of a year: "oh five"."""
    return cardinal(number) if number >= 10 else (either("oh", "o", "zero"), SMALL[number])


def in_hundreds(number: int) -> Spoken:
    """ "Nineteen eighty four", "twelve hundred and five"."""
    hundreds, rest = divmod(number, 100)
    if not rest:
        return cardinal(hundreds), "hundred"
    in_full = ("hundred", optional("and"), cardinal(rest))
    return cardinal(hundreds), either(two_digits(rest), in_full)


def numeral(written: str) -> Spoken:
    """Digits, perhaps with commas between the thousands."""
    digits = written.replace(",", "")
    if len(digits) > MAX_DIGITS or digits[0] == "0":
        return digit_by_digit(digits)
    number = int(digits)
    if digits == written and (1100 <= number < 2000 or 2010 <= number < 2100):
        return either(in_hundreds(number), cardinal(number), digit_by_digit(digits))
    if 100 < number < 10_000:
        return either(cardinal(number), in_hundreds(number), digit_by_digit(digits))
    return either(cardinal(number), digit_by_digit(digits))


def ordinal(number: int) -> Spoken:
    return with_last_word(cardinal(number), lambda word: _ORDINALS.get(word, _stem(word) + "th"))


def plural(spoken: Spoken) -> Spoken:
    """ "Nineteen eighties"."""
    return with_last_word(spoken, lambda word: _stem(word) + ("es" if word == "six" else "s"))


def _stem(word: str) -> str:
    return word[:-1] + "ie" if word.endswith("y") else word


_SAMPLES = (*range(20), *range(20, 100, 10), *SCALES.values())
NUMBER_WORDS = vocabulary(tuple((cardinal(n), ordinal(n)) for n in _SAMPLES)) - {"a"}
