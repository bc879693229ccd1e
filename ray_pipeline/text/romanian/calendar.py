"""Dates and times of day."""

import re

from ray_pipeline.text.characters import DASHES
from ray_pipeline.text.roman import roman_value
from ray_pipeline.text.romanian.lexicon import MONTHS
from ray_pipeline.text.romanian.numerals import Gender, cardinal, numeral, padded, takes_de
from ray_pipeline.text.spoken import Spoken, either, optional, rule, text_after, text_before

_DAY = r"(?P<day>0?[1-9]|[12]\d|3[01])"
_MONTH = r"(?P<month>0?[1-9]|1[0-2]|[IVX]{1,4})"
_SHORT_MONTHS = {name[:size]: name for name in MONTHS for size in (3, 4) if size < len(name)}
_SHORT_MONTHS = {"nov": "noiembrie"} | {
    short: name for short, name in _SHORT_MONTHS.items() if short != "noi"
}
# "Mai" is also "more".
_MONTH_NAME = rf"(?i:{'|'.join(MONTHS)})\b(?<!mai(?= (?:mul[tț]|puțin|mar[ei]|mic|sunt|este)))"
_MORE_DAYS = rf"(?:(?: *[{DASHES},] *| +(?:și|sau|până la|până pe) +)\d\d?)*"

_HOUR = r"(?P<hour>[01]?\d|2[0-4])"
_AFTER_HOUR_WORD = re.compile(
    rf"(?i:\b(?:ora|orei|orele|orelor)) +(?:\d[\d.,:]* *(?:[{DASHES}]|și|sau|până la|la) *)?$"
)
_PART_OF_DAY = re.compile(
    r" +(?:dimineața|seara|noaptea|ziua|după[- ](?:amiaz|mas)|[ap]\.m\.|fix\b)"
)


def _day(digits: str) -> Spoken:
    return either("întâi", padded(digits)) if int(digits) == 1 else padded(digits)


def _date(match: re.Match[str]) -> Spoken | None:
    written = match["month"]
    month = int(written) if written.isdigit() else roman_value(written) or 0
    if not 1 <= month <= len(MONTHS):
        return None
    in_numbers = padded(written) if written.isdigit() else cardinal(month)
    dot = optional("punct")
    named = either(MONTHS[month - 1], (dot, in_numbers, dot))
    return _day(match["day"]), named, numeral(match["year"])


# A two-digit year needs a padded day and month, or "3.4.22" would be no section number.
numeric_date = rule(
    rf"(?=\d\d\D\d\d\D|\w+\D\w+\D\d{{4}}){_DAY}(?P<mark>[./-]){_MONTH}(?P=mark)"
    r"(?P<year>[12]\d{3}|\d\d)(?!\d|[./]\d)"
)(_date)
iso_date = rule(r"(?P<year>[12]\d{3})-(?P<month>\d\d)-(?P<day>0[1-9]|[12]\d|3[01])(?!\d)")(_date)


@rule(rf"{_DAY}(?={_MORE_DAYS} +{_MONTH_NAME})")
def day_of_month(match: re.Match[str]) -> Spoken:
    return _day(match["day"])


@rule(rf"{_DAY} +(?P<month>(?i:{'|'.join(_SHORT_MONTHS)}))(?=\.| +\d{{4}})")
def day_of_short_month(match: re.Match[str]) -> Spoken | None:
    month = _SHORT_MONTHS.get(match["month"].lower())
    return month and (_day(match["day"]), month)


def _hour(digits: str) -> Spoken:
    """ "Ora unu" and "ora douăzeci și unu", but "ora două" and "ora douăsprezece"."""
    hour = int(digits)
    written = padded(digits, Gender.LIKELY_NEUTER)
    if hour == 0 or hour > 12:
        return either(written, cardinal(hour % 12 or 12, Gender.NEUTER))
    return written


def _count(digits: str, gender: Gender, plural: str) -> Spoken:
    number = int(digits)
    return padded(digits, gender), optional(("de" if takes_de(number) else "", plural))


@rule(rf"{_HOUR}(?:(?P<mark>[:.,])(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?)?(?!\d|[.,:]\d)")
def time_of_day(match: re.Match[str]) -> Spoken | None:
    if match["mark"] != ":" and not (
        _AFTER_HOUR_WORD.search(text_before(match)) or _PART_OF_DAY.match(text_after(match))
    ):
        return None
    hour = _hour(match["hour"])
    if match["minute"] is None:
        return hour
    minute = int(match["minute"])
    minutes = _count(match["minute"], Gender.LIKELY_NEUTER, "minute")
    if int(match["second"] or 0):
        seconds = _count(match["second"], Gender.LIKELY_FEMININE, "secunde")
        return hour, optional("și"), minutes, either("și", ""), seconds
    if minute == 0:
        return hour, optional(either("zero zero", "fix"))
    forms: list[Spoken] = [(hour, either("și", ""), minutes)]
    if minute in (15, 30):
        forms.append((hour, "și", "un sfert" if minute == 15 else either("jumătate", "jumate")))
    if minute > 30:
        left = _count(str(60 - minute), Gender.LIKELY_NEUTER, "minute")
        next_hour = _hour(str(int(match["hour"]) % 24 + 1))
        forms.append((next_hour, "fără", either(left, "un sfert") if minute == 45 else left))
    return either(*forms)
