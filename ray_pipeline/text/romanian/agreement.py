"""What a number counts, and so which gender it takes and whether "de" follows."""

import re
from dataclasses import dataclass

from ray_pipeline.text.characters import DASHES, without_diacritics
from ray_pipeline.text.romanian import lexicon
from ray_pipeline.text.romanian.numerals import Gender
from ray_pipeline.text.romanian.units import UNIT_PATTERN, UNITS

# The first ending that fits decides.
_PLURAL_ENDINGS = (
    (("uri", "mente", "aje", "isme", "oane", "toare", "orii"), Gender.LIKELY_NEUTER),
    (("e", "ări", "iri", "ăți", "iuni", "ii", "imi"), Gender.LIKELY_FEMININE),
    (("i",), Gender.LIKELY_MASCULINE),
)
_FEMININE_PLURALS = ("ături", "ituri", "cturi", "ceduri")  # lovituri, structuri, proceduri
_PLAIN_PLURALS = {without_diacritics(noun): gender for noun, gender in lexicon.PLURALS.items()}
_ARTICLED = ("ile", "lor", "ul", "ului", "ea", "ia")  # a noun with its article is not counted
_VERB_ENDINGS = ("ează", "ește", "esc", "ând", "ind")

_WORD = r"[^\W\d_]+(?:-[^\W\d_]+)*"
_FOLLOWING = re.compile(
    rf" +(?P<de>(?i:de) +)?(?P<skipped>(?:(?:{'|'.join(lexicon.PRENOMINALS)}|astfel de) +)*)"
    rf"(?P<word>{_WORD})"
)
_PARTITIVE = re.compile(rf" +(?:din|dintre) +(?:(?:cele|cei|aceste|acești) +)?(?P<word>{_WORD})")
_SHARED_NOUN = re.compile(
    rf"(?: *[{DASHES}] *|, +| +(?:și|sau|ori|la|din|până la) +)\d[\d.,]*(?<![.,])"
)
_UNIT = re.compile(rf" *(?:de +)?(?P<unit>{UNIT_PATTERN})")


@dataclass(frozen=True, slots=True)
class Counted:
    gender: Gender
    is_next: bool = True  # the noun follows this very number: "1 an", but not "1 sau 2 ani"
    has_de: bool = False

    @property
    def is_certain(self) -> bool:
        return not self.gender.is_guess


def counted(after: str, before: str, *, is_one: bool, may_guess: bool) -> Counted | None:
    """From the text after a number and the word before it. None: it seems to count nothing."""
    following = _FOLLOWING.match(after)
    if following and not (is_one and following["de"]):
        gender = _gender(
            following["word"], singular=is_one, may_guess=may_guess or bool(following["de"])
        )
        if gender:
            return Counted(gender, has_de=bool(following["de"]))
    gender = _gender_from_afar(after, before)
    return Counted(gender, is_next=False) if gender else None


def _gender_from_afar(after: str, before: str) -> Gender | None:
    """ "2-3 zile", "2 dintre fete", "cele 2"."""
    gender = None
    if other := _SHARED_NOUN.match(after):
        rest = after[other.end() :]
        if unit := _UNIT.match(rest):
            gender = UNITS[unit["unit"]].gender
        elif noun := counted(rest, "", is_one=False, may_guess=False):
            gender = noun.gender
    elif whole := _PARTITIVE.match(after):
        word = whole["word"].lower()
        gender = lexicon.PLURALS.get(word) or lexicon.PLURALS.get(word.removesuffix("le"))
        before = word if word in lexicon.FEMININE_PLURAL_DETERMINERS else before
    if gender is None and before in lexicon.FEMININE_PLURAL_DETERMINERS:
        gender = Gender.FEMININE
    return gender.as_guess() if gender else None


def _gender(word: str, *, singular: bool, may_guess: bool) -> Gender | None:
    key = word.lower()
    if known := (lexicon.SINGULARS if singular else lexicon.PLURALS).get(key):
        return known
    if not may_guess or not word.islower() or key in lexicon.NOT_NOUNS or len(key) < 3:
        return None
    if not singular and (resembling := _PLAIN_PLURALS.get(without_diacritics(key))):
        return resembling.as_guess()  # "2 saptamani"
    if key.endswith(_VERB_ENDINGS) or "-" in key[:5] or key in lexicon.MONTHS:  # "s-au", "le-a"
        return None
    if key.endswith(_ARTICLED):
        return None
    if singular:
        if key.endswith(("a", "i")) or key in lexicon.PLURALS:
            return None
        return Gender.LIKELY_FEMININE if key.endswith(("ă", "e")) else Gender.LIKELY_MASCULINE
    if key.endswith(_FEMININE_PLURALS):
        return Gender.LIKELY_FEMININE
    return next((gender for endings, gender in _PLURAL_ENDINGS if key.endswith(endings)), None)
