"""Units of measure and currencies, by the symbols that are written for them."""

import re
from dataclasses import dataclass

from ray_pipeline.text.romanian.numerals import Gender
from ray_pipeline.text.spoken import Spoken, either, optional


@dataclass(frozen=True, slots=True)
class Unit:
    singular: Spoken
    plural: Spoken
    gender: Gender
    change: "Unit | None" = None  # a currency's hundredth


_M, _F, _N = Gender.MASCULINE, Gender.FEMININE, Gender.NEUTER
_CENT = Unit("cent", either("cenți", "eurocenți"), _M)
_BAN = Unit("ban", "bani", _M)


def _degrees(scale: str) -> Unit:
    name = either(scale, "")
    return Unit(("grad", name), ("grade", name), _N)


def _bytes(prefix: str) -> Unit:
    return Unit(
        either(f"{prefix}octet", f"{prefix}byte", f"{prefix}bait", prefix),
        either(f"{prefix}octeți", f"{prefix}bytes", f"{prefix}baiți", prefix),
        _M,
    )


_BY_SYMBOLS = {
    "leu lei Lei LEI": Unit("leu", "lei", _M, _BAN),
    "RON ron": Unit(either("leu", "ron"), either("lei", "ron", "roni"), _M, _BAN),
    "€ EUR euro Euro EURO": Unit("euro", "euro", _M, _CENT),
    "$ USD dolar dolari": Unit("dolar", "dolari", _M, _CENT),
    "£ GBP": Unit(("liră", optional("sterlină")), ("lire", optional("sterline")), _F),
    "CHF": Unit("franc elvețian", "franci elvețieni", _M),
    "km Km KM": Unit("kilometru", "kilometri", _M),
    "m": Unit("metru", "metri", _M),
    "dm": Unit("decimetru", "decimetri", _M),
    "cm": Unit("centimetru", "centimetri", _M),
    "mm": Unit("milimetru", "milimetri", _M),
    "μm": Unit("micrometru", "micrometri", _M),
    "nm": Unit("nanometru", "nanometri", _M),
    "km² km2 kmp": Unit("kilometru pătrat", "kilometri pătrați", _M),
    "m² m2 mp": Unit("metru pătrat", "metri pătrați", _M),
    "cm² cm2": Unit("centimetru pătrat", "centimetri pătrați", _M),
    "mm² mm2": Unit("milimetru pătrat", "milimetri pătrați", _M),
    "m³ m3 mc": Unit("metru cub", "metri cubi", _M),
    "cm³ cm3 cmc": Unit("centimetru cub", "centimetri cubi", _M),
    "ha": Unit("hectar", "hectare", _N),
    "l L": Unit("litru", "litri", _M),
    "hl": Unit("hectolitru", "hectolitri", _M),
    "dl": Unit("decilitru", "decilitri", _M),
    "cl": Unit("centilitru", "centilitri", _M),
    "ml mL": Unit("mililitru", "mililitri", _M),
    "μl": Unit("microlitru", "microlitri", _M),
    "t": Unit("tonă", "tone", _F),
    "kg Kg KG": Unit(either("kilogram", "kil"), either("kilograme", "kile"), _N),
    "g gr": Unit("gram", "grame", _N),
    "mg": Unit("miligram", "miligrame", _N),
    "μg mcg": Unit("microgram", "micrograme", _N),
    "h": Unit("oră", "ore", _F),
    "min": Unit("minut", "minute", _N),
    "s sec": Unit("secundă", "secunde", _F),
    "ms": Unit("milisecundă", "milisecunde", _F),
    "° º": Unit("grad", "grade", _N),
    "°C ºC": _degrees("celsius"),
    "°F ºF": _degrees("fahrenheit"),
    "W": Unit("watt", "wați", _M),
    "kW KW": Unit("kilowatt", "kilowați", _M),
    "MW": Unit("megawatt", "megawați", _M),
    "GW": Unit("gigawatt", "gigawați", _M),
    "kWh KWh": Unit(
        either("kilowatt-oră", "kilowatt oră"), either("kilowați-oră", "kilowați oră"), _M
    ),
    "MWh": Unit(either("megawatt-oră", "megawatt oră"), either("megawați-oră", "megawați oră"), _M),
    "V": Unit("volt", "volți", _M),
    "kV": Unit("kilovolt", "kilovolți", _M),
    "CP": Unit(either("cal-putere", "cal putere"), either("cai-putere", "cai putere"), _M),
    "Hz": Unit("hertz", "herți", _M),
    "kHz": Unit("kilohertz", "kiloherți", _M),
    "MHz": Unit("megahertz", "megaherți", _M),
    "GHz": Unit("gigahertz", "gigaherți", _M),
    "dB": Unit("decibel", "decibeli", _M),
    "kcal": Unit("kilocalorie", "kilocalorii", _F),
    "kB KB": _bytes("kilo"),
    "MB": _bytes("mega"),
    "GB": _bytes("giga"),
    "TB": _bytes("tera"),
    "p.p": Unit("punct procentual", "puncte procentuale", _N),
    "buc": Unit("bucată", "bucăți", _F),
    "mie mii": Unit("mie", "mii", _F),
    "mil mln milion milioane": Unit("milion", "milioane", _N),
    "mld miliard miliarde": Unit("miliard", "miliarde", _N),
}
UNITS = {symbol: unit for symbols, unit in _BY_SYMBOLS.items() for symbol in symbols.split()}
SCALE_PATTERN = r"(?:mi[ei]|milio(?:n|ane)|miliarde?|mil|mln|mld)(?![\w-])"
# The hyphen keeps "2 s-au" and "3 l-au" from being seconds and litres.
UNIT_PATTERN = (
    "(?:" + "|".join(map(re.escape, sorted(UNITS, key=len, reverse=True))) + r")"
    r"(?:(?<=[°º€$£])|(?![^\W\d_]|[-–'’][^\W\d_]))"
)
