"""Text as it is said: the one normaliser behind validation, training and scoring."""

import functools
import importlib
import re
from collections.abc import Iterable, Iterator

from ray_pipeline.text.characters import plain_words, tidy
from ray_pipeline.text.spoken import Expression, Grammar, Spoken, find_expressions, usual

_GRAMMARS = {"ro": "romanian", "en": "english"}

# Square and angle brackets hold what nobody said. Round ones usually hold speech, so only the
# notes of stenographers and subtitlers go.
_SOUNDS = (
    "aplauze|râsete|râs|râde|rumoare|vociferări|muzică|zgomot|tuse|tușește|neinteligibil"
    "|applause|laughter|laughs|laughing|music|noise|coughs|inaudible|silence"
)
_NOTE = re.compile(
    r"\x1b\[[\d;]*m|"  # a terminal's colours
    r"\[[^\[\]]*\]|(?<!<)</?[^\W\d][\w|.]*>|<\|[^<>]*\|>"  # "<<" opens a quotation
    rf"|\((?:vii |puternice )?(?:{_SOUNDS})\b[^()]*\)",
    re.IGNORECASE,
)


def normalize(text: str, language: str = "ro") -> str:
    """Lower-case words with no punctuation; numbers, symbols and abbreviations written out.

    Languages other than Romanian and English keep their digits.
    """
    return usual(spoken_parts(text, language))


def spoken_parts(text: str, language: str) -> tuple[Spoken, ...]:
    """Plain words and expressions by turns: the parts at odd indices are the expressions."""
    language = base_language(language)
    text = without_notes(tidy(text, language))
    return parts_around(expressions(text, language), text, language)


def parts_around(found: Iterable[Expression], text: str, language: str) -> tuple[Spoken, ...]:
    parts: list[Spoken] = []
    position = 0
    for expression in found:
        parts += written_words(text[position : expression.start], language), expression.spoken
        position = expression.end
    return (*parts, written_words(text[position:], language))


def without_notes(text: str) -> str:
    """Notes such as "[aplauze]" become spaces, so that offsets still hold."""
    if "[" in text or "(" in text or "<" in text:
        return _NOTE.sub(lambda note: " " * len(note[0]), text)
    return text


def expressions(text: str, language: str) -> Iterator[Expression]:
    grammar = _grammar(language)
    return find_expressions(text, grammar) if grammar else iter(())


def written_words(text: str, language: str) -> str:
    """Normalise tidy text without reading its expressions."""
    words = plain_words(text, language)
    grammar = _grammar(language)
    if grammar and not grammar.respellings.keys().isdisjoint(words):
        words = [grammar.respellings.get(word, word) for word in words]
    return " ".join(words)


def number_words(language: str) -> frozenset[str]:
    """The words that cardinals, ordinals and decimals are made of."""
    grammar = _grammar(language)
    return grammar.number_words if grammar else frozenset()


@functools.cache
def base_language(tag: str) -> str:
    """ "ro" for "ro-RO" and "ro_ro" too."""
    return re.split("[-_]", tag.lower())[0]


@functools.cache
def _grammar(language: str) -> Grammar | None:
    if language not in _GRAMMARS:
        return None
    module = importlib.import_module(f"ray_pipeline.text.{_GRAMMARS[language]}.grammar")
    grammar: Grammar = module.GRAMMAR
    return grammar
