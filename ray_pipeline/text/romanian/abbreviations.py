"""Abbreviations, which are read as the whole word."""

import itertools
import re
from dataclasses import dataclass

from ray_pipeline.text.spoken import (
    WORD_END,
    Either,
    Spoken,
    either,
    rule,
    text_after,
    usual,
    word_before,
    word_set,
)

# What must follow for the letters to be the abbreviation. Normalised text has no dots, digits or
# capitals, so whatever needs one of them is never expanded twice.
_ANYTHING = ""
_DOT = r"\."
_NUMBER = (
    r"\.? *(?:\(?\d|[IVXLC]+\b)|\. *(?:al [IVX\d]|(?:unu|doi|două|trei|patru|cinci|șase|șapte|opt"
    r"|nouă|zece)\b|o sută|\w+(?:sprezece|zeci)\b)"
)
_NUMBER_OR_CODE = rf"{_NUMBER}|\. *[A-Z](?:[A-Z]?\d|\b)"  # "bl. A2, sc. B"
_NAME = r"\.? +[A-ZĂÂÎȘȚ]|\."
_DOT_NAME = r"\. *[A-ZĂÂÎȘȚ\d]"
_LETTER = r"\. *\(?[a-zA-Z]\b"

# Each entry: the spellings, then the usual form, "|" its genitive, and "/" other correct forms.
_ENTRIES = {
    _ANYTHING: """
        nr = numărul | numărului / număr / numerele
        dl d-l d-nul dnul = domnul / domnu / domnule
        dle d-le = domnule
        dlui d-lui = domnului
        d-na = doamna / doamnă
        dnei d-nei = doamnei
        d-ra d-șoara = domnișoara / domnișoară
        d-nii = domnii
        d-lor = domnilor / dumnealor
        dvs d-voastră d-stră = dumneavoastră
        d-ta = dumneata
        d-tale = dumitale
        d-sa = dumneasa
        etc = etcetera / et cetera / ețetera
        cca = circa
        pt ptr = pentru
        b-dul bdul = bulevardul | bulevardului
    """,
    _DOT: """
        str = strada | străzii
        bd = bulevardul | bulevardului
        șos = șoseaua | șoselei
        jud = județul | județului
        mun = municipiul | municipiului
        prof = profesor / profesorul / profesoara / profesoară / profesorului
        conf = conferențiar / conferențiarul / conform
        univ = universitar / universitatea
        ing = inginer / inginerul / inginerului
        acad = academician / academicianul / academicianului
        dv = dumneavoastră
        aprox = aproximativ
        cf = conform / confer
        vs = versus
        mld = miliarde
        ș.a = și altele / și alții
        ș.a.m.d = și așa mai departe
        a.c = anul curent
        î.hr î.h = înainte de hristos / înaintea lui hristos
        d.hr d.h = după hristos
        î.e.n = înaintea erei noastre
        e.n = era noastră / erei noastre
    """,
    _NUMBER: """
        art = articolul | articolului / articol / articolele / articolelor
        alin = alineatul | alineatului / alineat / alineatele / aliniatul
        pct = punctul | punctului / punct / punctele
        cap = capitolul | capitolului
        vol = volumul | volumului
        pag = pagina | paginii / paginile
        pp = paginile | paginilor
        fig = figura | figurii
        sec = secolul | secolului / secolele
        sect = sectorul | sectorului / sector
        et = etajul | etajului / etaj
        ap = apartamentul | apartamentului / apartament
        tel = telefon / telefonul
    """,
    _NUMBER_OR_CODE: """
        bl = blocul | blocului / bloc
        sc = scara | scării
    """,
    _NAME: "dr = doctor / doctorul / doctorului / doctorița",
    _DOT_NAME: """
        av = avocat / avocatul
        pr = preot / preotul / părintele
        com = comuna | comunei
    """,
    _LETTER: "lit = litera | literei / literele",
}
_TAKE_GENITIVE = word_set("""
conform potrivit contrar asupra împotriva datorită al ale ai temeiul baza sensul cadrul cuprinsul
prevederile prevederilor dispozițiile dispozițiilor modificarea completarea abrogarea aplicarea
respectarea încălcarea eliminarea excepția condițiile textul începutul sfârșitul mijlocul
jumătatea cursul timpul
""")
_ORDINARY_WORDS = word_set("cap sec et")  # with no dot, these abbreviate nothing
_SAINTS_IN_A = word_set("Luca Toma Sava Mina Nichita Iona")


@dataclass(frozen=True, slots=True)
class _Abbreviation:
    follows: re.Pattern[str]
    plain: Spoken
    genitive: Spoken


def _parse() -> dict[str, _Abbreviation]:
    parsed = {}
    for follows, entries in _ENTRIES.items():
        for entry in entries.strip().splitlines():
            spellings, _, said = entry.partition("=")
            forms = tuple(form.strip() for form in re.split("[|/]", said))
            genitive = (forms[1], *forms) if "|" in said else forms
            for spelling in spellings.split():
                parsed[spelling] = _Abbreviation(
                    re.compile(follows), Either(forms), Either(genitive)
                )
    return parsed


_ABBREVIATIONS = _parse()
# For those that only stand alone once something beside them has been expanded.
RESPELLINGS = {"km": "kilometri", "kg": "kilograme"} | {
    spelling: usual(entry.plain)
    for spelling, entry in _ABBREVIATIONS.items()
    if entry.follows.pattern == _ANYTHING
}


def _any_of(spellings: list[str]) -> str:
    """Grouped by first letter, which lets the search skip most words at once."""
    ordered = sorted(spellings, key=lambda spelling: (spelling[0], -len(spelling)))
    return "|".join(
        f"[{first}{first.upper()}](?i:{'|'.join(re.escape(word[1:]) for word in group)})"
        for first, group in itertools.groupby(ordered, key=lambda spelling: spelling[0])
    )


SPELLINGS = rf"(?:{_any_of([*_ABBREVIATIONS, 'sf', 'dna', 'ex', 'km', 'kg', 'p'])}){WORD_END}"


@rule(SPELLINGS)
def abbreviation(match: re.Match[str]) -> Spoken | None:
    key, after = match[0].lower(), text_after(match)
    entry = _ABBREVIATIONS.get(key)
    if entry is None:
        return _by_context(match)
    if not entry.follows.match(after) or (key in _ORDINARY_WORDS and not after.startswith(".")):
        return None
    return entry.genitive if word_before(match) in _TAKE_GENITIVE else entry.plain


def _by_context(match: re.Match[str]) -> Spoken | None:
    written, before, after = match[0], word_before(match), text_after(match)
    key = written.lower()
    if key in ("km", "kg"):
        one, many = ("kilometru", "kilometri") if key == "km" else ("kilogram", "kilograme")
        if key == "km" and re.match(r"\.? *\d", after):
            return "kilometrul"
        return either(one, many) if before in ("un", "pe", "per", "fiecare") else either(many, one)
    if key == "dna":  # in capitals it is the anti-corruption office, and normalised it looks alike
        is_lady = written != "DNA" and (after.startswith(".") or not match.string.islower())
        return either("doamna", "doamnă") if is_lady else None
    if key == "sf" and written != "SF" and (name := re.match(r"\.? *([A-ZĂÂÎȘȚ]\w+)", after)):
        forms = ("sfântul", "sfânta", "sfântu", "sfântului", "sfintei", "sfinții")
        return Either(
            ("sfânta", *forms) if name[1][-1] == "a" and name[1] not in _SAINTS_IN_A else forms
        )
    if written == "p" and re.match(r"\. *\d", after):
        return "pagina"
    return "exemplu" if (before, key, after[:1]) == ("de", "ex", ".") else None


@rule(r"(?:[A-ZĂÂÎȘȚ]\.){2,}(?:[A-ZĂÂÎȘȚ]\b)?")
def initialism(match: re.Match[str]) -> Spoken | None:
    """ "S.U.A." is "SUA"; "I.L. Caragiale" stays two letters."""
    letters = match[0].lower().replace(".", " ").split()
    joined = "".join(letters)
    if joined in _ABBREVIATIONS or joined in ("km", "kg"):
        return " ".join(letters)
    is_name = len(letters) == 2 and re.match(r" *[A-ZĂÂÎȘȚ][a-zăâîșț]", text_after(match))
    forms = (joined, " ".join(letters))
    return Either(forms[::-1] if is_name else forms)
