"""The Romanian rules, in the order in which they are tried."""

import re

from ray_pipeline.text.romanian.numerals import numeral
from ray_pipeline.text.spoken import Grammar, Spoken, rule


@rule(r"[1-9]\d{0,2}(?:\.\d{3})+(?!\d)|\d+")
def _number(match: re.Match[str]) -> Spoken:
    return numeral(match[0].replace(".", ""))


GRAMMAR = Grammar(re.compile(r"(?P<digit>\d)"), {"digit": (_number,)})
