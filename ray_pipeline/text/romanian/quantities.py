"""Numbers that count or measure: with a noun, a unit, a currency, or alone."""

import re
from dataclasses import dataclass

from ray_pipeline.text.romanian import lexicon
from ray_pipeline.text.romanian.agreement import Counted, counted
from ray_pipeline.text.romanian.numerals import (
    MAX_DIGITS,
    Gender,
    article,
    cardinal,
    digit_by_digit,
    in_any_groups,
    numeral,
    ordinal,
    takes_de,
)
from ray_pipeline.text.romanian.units import SCALE_PATTERN, UNIT_PATTERN, UNITS, Unit
from ray_pipeline.text.spoken import (
    Spoken,
    either,
    optional,
    rule,
    text_after,
    text_before,
    word_before,
    word_set,
)

# "1.000,5", "10 000", "1,000,000.5", "3,14" and "3.14"; but "1,2,3" is a list.
_AMOUNT = (
    r"(?P<whole>[1-9]\d{0,2}(?:(?:\.\d{3})+|(?: \d{3})+|(?:,\d{3}){2,}|,\d{3}(?=\.\d))(?!\d)|\d+)"
    r"(?:(?<!\d,\d)(?<!\d,\d\d)(?P<point>[.,])(?P<decimals>\d++)(?!,\d))?"
)
_SCALE = (
    rf"(?: *(?P<scale_de>de +)?(?P<scale>{SCALE_PATTERN})"
    r"(?:(?<=[ld])\.(?= *[a-z€$£]| +[A-Z]{3}))?)?"  # the dot of "mil. lei"
)
_YEAR_WORDS = word_set("în din prin până după între și") | frozenset(lexicon.MONTHS)
# After "modelul" or "la Antena", a number is part of a name, unless a known noun follows.
_NAMES_SOMETHING = re.compile(r"(?:ul|ului|[a-zăî,] [A-ZĂÂÎȘȚ]\w+|[A-Z]{2}|[A-Z]\w{3,}a) +$")
_YEARS = range(1000, 2101)


@dataclass(frozen=True, slots=True)
class _Amount:
    whole: str  # digits
    decimals: str
    has_dot: bool

    @staticmethod
    def of(match: re.Match[str]) -> "_Amount":
        whole = re.sub(r"\D", "", match["whole"])
        return _Amount(whole, match["decimals"] or "", match["point"] == ".")

    @property
    def is_one(self) -> bool:
        return self.whole == "1" and not self.decimals

    @property
    def takes_de(self) -> bool:
        return not self.decimals and takes_de(int(self.whole[-MAX_DIGITS:]))

    def said(self, gender: Gender = Gender.LIKELY_MASCULINE) -> Spoken:
        if not self.decimals:
            return numeral(self.whole, gender)
        # "Două virgulă cinci ore", but always "unu virgulă cinci".
        is_feminine = gender.is_plural_feminine
        loose = Gender.LIKELY_NEUTER if is_feminine else Gender.LIKELY_MASCULINE
        forms = (numeral(self.decimals, loose), in_any_groups(self.decimals))
        return (
            numeral(self.whole, loose),
            either("virgulă", "punct") if self.has_dot else "virgulă",
            either(*forms) if len(self.decimals) <= 4 else forms[1],
        )

    def link(self, *, is_written: bool) -> Spoken:
        """The "de" before the noun."""
        if is_written:
            return "de"
        if self.takes_de:
            return either("de", "")
        return optional("de") if self.decimals or len(self.whole) > 2 else ""

    def of_unit(self, unit: Unit, *, has_de: bool = False) -> Spoken:
        if self.is_one:
            return article(unit.gender), unit.singular
        forms: list[Spoken] = [(self.said(unit.gender), self.link(is_written=has_de), unit.plural)]
        if not self.decimals:
            return forms[0]
        whole = _Amount(self.whole, "", False).of_unit(unit)
        if self.decimals.rstrip("0") == "5":
            half = (either("o", ""), "jumătate", "de", unit.singular)
            forms.append(half if self.whole == "0" else (whole, "și", either("jumătate", "jumate")))
        if unit.change and len(self.decimals) == 2:
            forms.insert(0, self._with_change(whole, unit.change))
        return either(*forms)

    def _with_change(self, whole: Spoken, small_unit: Unit) -> Spoken:
        """ "Doi lei și cincizeci de bani"."""
        change = _Amount(str(int(self.decimals)), "", False)
        if change.whole == "0":
            return whole
        if self.whole == "0":
            return change.of_unit(small_unit)
        return whole, either("și", ""), either(change.of_unit(small_unit), change.said())


@rule(rf"{_AMOUNT} *(?P<sign>[%‰])")
def percentage(match: re.Match[str]) -> Spoken:
    amount = _Amount.of(match)
    if match["sign"] == "‰":
        return amount.said(), "la mie"
    forms = [(amount.said(), "la sută"), amount.of_unit(Unit("procent", "procente", Gender.NEUTER))]
    return either(*forms, "sută la sută") if amount.whole == "100" else either(*forms)


@rule(rf"(?P<unit>[€$£]) ?{_AMOUNT}{_SCALE}(?P<de>)")
def price(match: re.Match[str]) -> Spoken:
    return _measured(match)


@rule(rf"(?<![^\W\d_]){_AMOUNT}{_SCALE}(?: *(?P<de>de +)?(?P<unit>{UNIT_PATTERN}))?")
def measure(match: re.Match[str]) -> Spoken | None:
    if not (match["unit"] or match["scale"]):
        return None
    is_letter = len(match["unit"] or "") == 1 and match["unit"].isalpha()
    return None if is_letter and is_label(word_before(match)) else _measured(match)


def _measured(match: re.Match[str]) -> Spoken:
    amount, unit = _Amount.of(match), UNITS.get(match["unit"])
    if not match["scale"]:
        return amount.of_unit(UNITS[match["unit"]], has_de=bool(match["de"]))
    scaled = amount.of_unit(UNITS[match["scale"]], has_de=bool(match["scale_de"]))
    if unit:
        return scaled, "de" if match["de"] else either("de", ""), unit.plural
    noun = counted(text_after(match), "", is_one=False, may_guess=False)
    lacks_de = noun and noun.is_next and not noun.has_de
    return (scaled, either("de", "")) if lacks_de else scaled


def is_label(word: str) -> bool:
    """Whether a number after this lower-case word is a name rather than a count."""
    return word.rstrip(".") in lexicon.LABELS and (len(word) <= len("alin.") or word[-1] != ".")


def as_label(number: int, label: str) -> Spoken:
    """ "Capitolul doi" may be read "capitolul al doilea"."""
    feminine = label.rstrip(".") in lexicon.FEMININE_LABELS
    if number == 1:
        return either("unu", "întâi")
    return either(cardinal(number), ("a" if feminine else "al", ordinal(number, feminine=feminine)))


@rule(_AMOUNT)
def number(match: re.Match[str]) -> Spoken:
    amount, before = _Amount.of(match), word_before(match)
    if len(amount.whole) > MAX_DIGITS:
        return amount.said()
    value = int(amount.whole)
    is_plain = match[0].isdigit() and match[0][0] != "0"
    if is_plain and value < 100 and is_label(before):
        return (
            either("întâi", "unu") if (before, value) == ("clasa", 1) else as_label(value, before)
        )
    noun = _noun(match, amount, before)
    if noun is None:
        if amount.decimals or len(amount.whole) < 3:
            return amount.said()
        return either(amount.said(), digit_by_digit(amount.whole))  # "unu unu doi"
    if not noun.is_next:
        return amount.said(noun.gender)
    if amount.is_one:
        return article(noun.gender)
    if noun.has_de:
        return amount.said(noun.gender)
    link = amount.link(is_written=False) if noun.is_certain else optional("de")
    return amount.said(noun.gender), link


def _noun(match: re.Match[str], amount: _Amount, before: str) -> Counted | None:
    is_in_code = match.string[match.start() - 1 : match.start()].isalpha()  # "A1", "H7N3"
    if is_in_code or is_label(before) or before == "/":
        return None
    is_year = match[0].isdigit() and int(match[0]) in _YEARS and before in _YEAR_WORDS
    may_guess = not (amount.takes_de or _NAMES_SOMETHING.search(text_before(match)))
    noun = counted(text_after(match), before, is_one=amount.is_one, may_guess=may_guess)
    if is_year and noun and not (noun.is_certain and (noun.has_de or not amount.takes_de)):
        return None
    return noun
