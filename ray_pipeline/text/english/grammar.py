"""The English rules, in the order in which they are tried."""

import re

from ray_pipeline.text.english.numerals import (
    NUMBER_WORDS,
    cardinal,
    digit_by_digit,
    numeral,
    ordinal,
    plural,
    two_digits,
)
from ray_pipeline.text.roman import roman_value
from ray_pipeline.text.spoken import (
    Grammar,
    Spoken,
    either,
    optional,
    rule,
    text_after,
    word_before,
    word_set,
)

_WHOLE = r"[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+"
_NUMBER = rf"(?P<whole>{_WHOLE})(?:\.(?P<decimals>\d+))?"
_MONTHS = word_set("""
    january february march april may june july august september october november december
    """)
_CURRENCIES = {"$": ("dollar", "cents"), "£": ("pound", "pence"), "€": ("euro", "cents")}
_PARTS: dict[int, Spoken] = {2: "half", 4: either("quarter", "fourth")}
_PERCENT = either("percent", "per cent")
_UNITS = {
    "km": ("kilometer", "kilometre"),
    "cm": ("centimeter", "centimetre"),
    "mm": ("millimeter", "millimetre"),
    "kg": ("kilogram", "kilo"),
    "lb": ("pound",),
    "lbs": ("pound",),
    "oz": ("ounce",),
    "°": ("degree",),
}
_SYMBOLS: dict[str, Spoken] = {"&": "and", "%": _PERCENT, "+": "plus", "=": "equals", "@": "at"}
_NUMBERED = word_set("chapter part book volume act scene section war article")
_RULERS = word_set("""
    henry george edward william charles james richard elizabeth louis philip frederick john paul
    pius leo napoleon alexander nicholas peter ludwig
    """)
_RESPELLINGS = {
    "mr": "mister",
    "mrs": "missus",
    "dr": "doctor",
    "prof": "professor",
    "capt": "captain",
    "lt": "lieutenant",
    "sgt": "sergeant",
    "mt": "mount",
    "jr": "junior",
    "vs": "versus",
    "etc": "et cetera",
    "etcetera": "et cetera",
    "ok": "okay",
}


def _amount(match: re.Match[str]) -> Spoken:
    whole, decimals = match["whole"], match["decimals"]
    if decimals is None:
        return numeral(whole)
    fraction = ("point", digit_by_digit(decimals))
    if whole == "0":
        return either((numeral(whole), fraction), fraction)
    return numeral(whole), either(fraction, "and a half") if decimals == "5" else fraction


@rule(rf"(?P<sign>[$£€]) ?{_NUMBER}(?: (?P<scale>thousand|[mb]illion|trillion)\b)?")
def _money(match: re.Match[str]) -> Spoken:
    unit, small_unit = _CURRENCIES[match["sign"]]
    whole, decimals = match["whole"], match["decimals"]
    if match["scale"] or len(decimals or "00") != 2:
        return _amount(match), match["scale"] or "", either(unit + "s", unit)
    name = unit if whole == "1" else either(unit + "s", unit)
    count = either("one", "a") if whole == "1" else numeral(whole)
    if not int(decimals or 0):
        return count, name
    change = cardinal(int(decimals))
    if whole == "0":
        return change, small_unit
    return count, either((name, either("and", ""), change, either(small_unit, "")), change)


@rule(r"([01]?\d|2[0-4])(?::|\.(?=\d\d ?[ap]\.?m\b))([0-5]\d)(?!\d)")
def _time(match: re.Match[str]) -> Spoken:
    hour, minute = cardinal(int(match[1])), int(match[2])
    if minute == 0:
        return hour, optional("o'clock")
    past = {15: "quarter", 30: "half"}.get(minute, cardinal(minute))
    return either((hour, two_digits(minute)), (past, "past", hour))


@rule(r"([1-9]\d{0,2}(?:,\d{3}){1,3}|\d{1,12})(?i:st|nd|rd|th)\b")
def _ordinal(match: re.Match[str]) -> Spoken:
    spoken = ordinal(int(match[1].replace(",", "")))
    return (optional("the"), spoken) if word_before(match) in _MONTHS else spoken


@rule(r"(\d{1,3}0)['’]?s\b")
def _decade(match: re.Match[str]) -> Spoken:
    return plural(numeral(match[1]))


@rule(r"(?<!/)([1-9])[/⁄]([2-9]|10)(?![\d/])")
def _fraction(match: re.Match[str]) -> Spoken:
    top, bottom = int(match[1]), int(match[2])
    part = _PARTS.get(bottom, ordinal(bottom))
    named = (either("one", "a"), part) if top == 1 else (cardinal(top), plural(part))
    link = either("and", "") if word_before(match).isdigit() else ""
    return either((link, named), (cardinal(top), optional(either("over", "of")), cardinal(bottom)))


@rule(rf"{_NUMBER}(?: ?(?P<unit>°|(?:km|cm|mm|kg|lbs?|oz)\b)|(?P<range>[-–](?=\d)))?")
def _number(match: re.Match[str]) -> Spoken:
    amount = _amount(match)
    if match["unit"]:
        ending = "" if match["whole"] == "1" and not match["decimals"] else "s"
        return amount, either(
            *(name + ending for name in _UNITS[match["unit"]]), match["unit"].strip("°")
        )
    if match["range"]:
        return amount, optional("to")
    if len(match[0]) <= 2 and 1 <= int(match[0]) <= 31 and word_before(match) in _MONTHS:
        return either((optional("the"), ordinal(int(match[0]))), amount)
    return amount


@rule(r"[&%+=@]")
def _symbol(match: re.Match[str]) -> Spoken:
    return _SYMBOLS[match[0]]


@rule(r"(?<![^\s(])[-−](?=\d)")
def _minus(match: re.Match[str]) -> Spoken:
    return either("minus", "negative")


@rule(r"(?:[A-Za-z]\.){2,}")
def _dotted(match: re.Match[str]) -> Spoken:
    letters = match[0].lower().split(".")[:-1]
    joined = "".join(letters)
    return either(_RESPELLINGS.get(joined, joined), " ".join(letters))


@rule(r"(St|No)\b\.?")
def _abbreviation(match: re.Match[str]) -> Spoken | None:
    following = text_after(match).lstrip()[:1]
    if match[1] == "No":
        return "number" if following.isdigit() and match[0].endswith(".") else None
    return either("saint", "street") if following.isupper() else either("street", "saint")


@rule(r"[IVXLC]+(?![\w'’])")
def _roman(match: re.Match[str]) -> Spoken | None:
    value, before = roman_value(match[0]), word_before(match)
    if value is None or (match[0] == "I" and re.match(r" +[a-z]", text_after(match))):
        return None
    if before in _RULERS and len(match[0]) > 1:
        return either("the", ""), ordinal(value)
    return either(cardinal(value), ("the", ordinal(value))) if before in _NUMBERED else None


GRAMMAR = Grammar(
    trigger=re.compile(
        r"(?P<digit>\d)|(?P<symbol>[$£€&%+=@]|[-−]\d)"
        r"|\b(?P<word>[IVXLC]+\b|St\b|No\.|[A-Za-z]\.[A-Za-z]\.)"
    ),
    rules={
        "digit": (_time, _ordinal, _decade, _fraction, _number),
        "symbol": (_money, _symbol, _minus),
        "word": (_dotted, _abbreviation, _roman),
    },
    number_words=NUMBER_WORDS,
    respellings=_RESPELLINGS,
)
