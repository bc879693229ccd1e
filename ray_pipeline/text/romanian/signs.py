"""Signs, and numbers that are built with them: fractions, section and telephone numbers."""

import re

from ray_pipeline.text.characters import DASHES, SUPERSCRIPTS
from ray_pipeline.text.romanian import lexicon
from ray_pipeline.text.romanian.numerals import (
    Gender,
    article,
    cardinal,
    in_any_groups,
    numeral,
    ordinal,
)
from ray_pipeline.text.romanian.quantities import is_label
from ray_pipeline.text.romanian.units import UNIT_PATTERN, UNITS
from ray_pipeline.text.spoken import (
    WORD_END,
    Spoken,
    either,
    optional,
    rule,
    text_after,
    text_before,
    word_before,
    words_before,
)

_ALWAYS_SAID: dict[str, Spoken] = {
    "%": "la sută",
    "‰": "la mie",
    "&": either("și", "and"),
    "§": either("paragraful", "paragrafului"),
    "№": either("numărul", "număr"),
    "±": ("plus", optional("sau"), "minus"),
    "€": "euro",
    "$": either("dolari", "dolar"),
    "£": either("lire", "liră"),
}
_BEFORE_A_NUMBER: dict[str, Spoken] = {
    "+": "plus",
    "−": "minus",
    "=": either("egal", "egal cu", "este egal cu", "fac"),
    "<": ("mai mic", either("decât", "ca", "de")),
    ">": ("mai mare", either("decât", "ca", "de")),
    "≤": "mai mic sau egal cu",
    "≥": "mai mare sau egal cu",
    "~": either("aproximativ", "circa"),
    "≈": either("aproximativ", "circa"),
    "÷": "împărțit la",
}
_TIMES = either("ori", "pe", "înmulțit cu")
_BETWEEN_NUMBERS: dict[str, Spoken] = {
    "/": either("pe", "din", "", "supra", "bară", "slash"),
    "⁄": either("pe", "supra"),
    ":": either("la", "", "împărțit la"),
    **dict.fromkeys("x×*·", _TIMES),
    **dict.fromkeys(DASHES, optional(either("la", "până la"))),
}
SIGNS = "".join([*_ALWAYS_SAID, *_BEFORE_A_NUMBER, "/^", SUPERSCRIPTS])
JOINING_SIGNS = "".join(_BETWEEN_NUMBERS)

_PARTS = dict(
    enumerate(("doim", "treim", "pătrim", "cincim", "șesim", "șeptim", "optim", "noim", "zecim"), 2)
)
_FROM_SUPERSCRIPT = str.maketrans(SUPERSCRIPTS, "0123456789")
_AFTER_NUMBER = re.compile(r"[\d%°] *$")


@rule(rf"[{re.escape(JOINING_SIGNS)}](?= *\d)")
def between_numbers(match: re.Match[str]) -> Spoken | None:
    before, after = text_before(match), text_after(match)
    if not _AFTER_NUMBER.search(before) or (match[0] == ":" and after[0] == " " != before[-1]):
        return None
    if match[0] in DASHES and re.match(r"[\d ,+-]+=", after):
        return "minus"
    return _BETWEEN_NUMBERS[match[0]]


@rule(r"(?<![^\s(=:„\"])[-–‒](?=\d)")
def negative(match: re.Match[str]) -> Spoken:
    return "minus"


@rule(rf"[{re.escape(''.join(_BEFORE_A_NUMBER))}]")
def operator(match: re.Match[str]) -> Spoken | None:
    is_numeric = re.match(r" *[-−(]?\d", text_after(match)) or (
        match[0] in "+=" and re.search(r"[^\W_] ?$", text_before(match))
    )
    return _BEFORE_A_NUMBER[match[0]] if is_numeric else None


@rule(rf"[{re.escape(''.join(_ALWAYS_SAID))}]")
def symbol(match: re.Match[str]) -> Spoken | None:
    touching = text_before(match)[-1:] + text_after(match)[:1]
    is_noise = any(sign in "%&$#@*" for sign in touching)  # "#$%&!"
    return None if is_noise else _ALWAYS_SAID[match[0]]


@rule(rf"/ *(?:(?P<unit>{UNIT_PATTERN})|(?P<noun>[^\W\d_]+){WORD_END})")
def per(match: re.Match[str]) -> Spoken | None:
    """ "90 km/h", "100 de lei/lună"."""
    before = words_before(match, 1)[0]
    if before not in UNITS and before not in lexicon.PLURALS and before not in "%²³":
        return None
    if match["unit"]:
        return either("pe", "la", "per"), UNITS[match["unit"]].singular
    return (
        (either("pe", "la", "per"), match["noun"]) if match["noun"] in lexicon.SINGULARS else None
    )


@rule(rf"(?<=\d)(?:\^(\d{{1,3}})(?!\d)|([{SUPERSCRIPTS}]{{1,3}}))")
def raised(match: re.Match[str]) -> Spoken:
    """A power, or the index of an article that was added to a law."""
    value = int(match[1] or match[2].translate(_FROM_SUPERSCRIPT))
    if is_label(words_before(match, 2)[0].lower()):
        return "indice", cardinal(value)
    forms: list[Spoken] = [("la puterea", cardinal(value))]
    if value > 1:
        forms.insert(0, ("la", either("puterea", ""), "a", ordinal(value, feminine=True)))
    named = {2: ["la pătrat"], 3: ["la cub"]}.get(value, [])
    return either(*named, *forms)


@rule(r"(?<![/.,])([1-9])[/⁄]([2-9]|10)(?!\d|[/.,]\d)")
def fraction(match: re.Match[str]) -> Spoken | None:
    top, bottom, before = int(match[1]), int(match[2]), word_before(match)
    if top >= bottom or is_label(before):
        return None
    if top == 1:
        forms: list[Spoken] = [(article(Gender.FEMININE), _PARTS[bottom] + "e")]
    else:
        forms = [(cardinal(top, Gender.FEMININE), _PARTS[bottom] + "i")]
    if bottom == 2:
        forms.insert(0, "jumătate" if before.isdigit() else either("o jumătate", "jumătate"))
    if bottom == 4:
        forms.insert(0, "un sfert" if top == 1 else (cardinal(top, Gender.NEUTER), "sferturi"))
    forms.append((cardinal(top), either("pe", "supra", "din"), cardinal(bottom)))
    return either("și", "") if before.isdigit() else "", either(*forms)


@rule(r"(?:0[1-9]\d{1,2}|(?<=\+)40 ?\d{2,3})(?:[ .-]?\d{2,4}){2,3}(?!\d)")
def telephone(match: re.Match[str]) -> Spoken | None:
    digits = re.sub(r"\D", "", match[0])
    return in_any_groups(digits) if 10 <= len(digits) <= 11 else None


@rule(r"\d+(?:\.\d+)+")
def section(match: re.Match[str]) -> Spoken | None:
    """ "Punctul 3.2", "3.4.2"; but not "1.000.000"."""
    first, *rest = match[0].split(".")
    if all(len(part) == 3 for part in rest) and len(first) <= 3:
        return None
    if len(rest) == 1 and not is_label(word_before(match)):
        return None
    return numeral(first), tuple((either("punct", ""), numeral(part)) for part in rest)
