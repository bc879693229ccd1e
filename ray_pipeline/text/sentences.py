"""Where sentences end, in plain text and in a reader's timed words alike."""

import itertools
import re
from collections.abc import Sequence

from ray_pipeline.text.characters import DASHES, tidy
from ray_pipeline.text.normalize import base_language
from ray_pipeline.text.roman import roman_value
from ray_pipeline.text.spoken import word_set

_CLOSERS = "\"'”“’»)]"
_OPENERS = "\"'„“‘‚«([" + DASHES
_MARKS = (".", "?", "!", "…")

# These introduce something, so a sentence never ends on them.
_LEADING = {
    "ro": word_set("""
        nr art alin lit pct paragr vol pag pp fig tab ed str bd bdul b-dul șos bl sc ap
        jud mun sect tel prof dr conf lect asist univ ing ec av acad dl dna dra dle dlui
        dnei d-l d-na d-ra d-le d-lui d-nei d-nul d-nii d-lor dnul sf pr col lt mr cpt plt
        slt sg dep sen dir adj ex cf cca aprox resp vs pt ptr trad coord op cit ibid al gh ghe
        st șt th mrs ms
        """),
    "en": word_set("""
        mr mrs ms messrs dr prof st mt rev hon gen col lt capt sgt gov sen rep vs cf fig vol pp
        e.g i.e viz approx
        """),
}
# These end a sentence only when a capital follows.
_TRAILING = {
    "ro": word_set("""
        etc ș.a ș.a.m.d dvs dv d-voastră d-ta î.hr d.hr î.e.n e.n a.c sec min max mil mld buc
        ian feb febr mar apr iun iul aug sep sept oct nov dec p n m v et com rom lat fr engl
        cap par loc gen
        """),
    "en": word_set("""
        etc no inc ltd co corp jr sr a.m p.m p jan feb mar apr jun jul aug sep sept oct nov dec
        """),
}
# An initial is followed by a name, so one of these after "C." starts a new sentence.
_STARTERS = word_set("""
    în la de din pe cu pentru prin după dacă dar și nu se un o el ea ei ele eu noi este sunt
    acest acesta această aceasta aceste acestea acești astfel când ce cum apoi iar deși totuși
    the a an in on at it he she they we i this that these there but and if when then
    """)
_INITIALS = re.compile(r"(?:[^\W\d_]\.-?)*[^\W\d_]")
_LIST_NUMBER = re.compile(r"\d{1,3}(?:\.\d{1,2})*|[IVX]+|[a-z]")
_SHORTEST_SURE_WORD = 5  # letters; before a small letter, a shorter word may be an abbreviation


def sentence_ends(words: Sequence[str], language: str = "ro") -> list[int]:
    """The index after each sentence's last word. The tail counts only if it ends with . ? !"""
    language = base_language(language)
    words = [tidy(word.strip(), language) for word in words]
    has_capitals = any(word != word.lower() for word in words)
    ends = [0]
    for index, word in enumerate(words):
        if index < ends[-1] or not word.rstrip(_CLOSERS).endswith(_MARKS):
            continue
        end = index + 1
        while end < len(words) and not words[end].strip("”’»)].?!…"):
            end += 1
        following = _first_word(words[end : end + 3])
        opens = index == ends[-1] or words[index - 1].endswith((":", ";"))
        if end == len(words) or _is_end(word, following, opens, has_capitals, language):
            ends.append(end)
    return ends[1:]


def split_sentences(text: str, language: str = "ro") -> list[str]:
    """Every word of the text is in one sentence; an unfinished tail is the last."""
    words = text.split()
    bounds = [0, *sentence_ends(words, language), len(words)]
    return [" ".join(words[a:b]) for a, b in itertools.pairwise(bounds) if a < b]


def _first_word(words: Sequence[str]) -> str:
    return next(filter(None, (word.lstrip(_OPENERS + ".…") for word in words)), "")


def _is_end(word: str, following: str, opens: bool, has_capitals: bool, language: str) -> bool:
    marked = word.rstrip(_CLOSERS)
    continues = following[:1].islower() or following[:1] in (",", ";", ":")
    if not marked.endswith(".") or marked.endswith(".."):
        return not (continues and has_capitals)  # "– Vii? întrebă el."
    stem = marked[:-1].lstrip(_OPENERS)
    key = stem.lower()
    is_acronym = stem[1:].isupper() and following.istitle()  # "un film SF. Apoi"
    if marked == word and key in _LEADING.get(language, ()) and not is_acronym:
        return False
    if opens and _LIST_NUMBER.fullmatch(stem):
        return False
    if marked == word and stem.isupper() and _INITIALS.fullmatch(stem):
        return following[:1].isupper() and following.lower().rstrip(",") in _STARTERS
    if key in _TRAILING.get(language, ()):
        return following[:1].isupper() and not roman_value(following.rstrip(",.;:"))
    if continues and has_capitals:
        return marked == word and stem.isalpha() and len(stem) >= _SHORTEST_SURE_WORD
    return True
