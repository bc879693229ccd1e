"""The Romanian rules, in the order in which they are tried."""

import re

from ray_pipeline.text.characters import DASHES
from ray_pipeline.text.romanian import abbreviations, calendar, ordinals, quantities, signs
from ray_pipeline.text.romanian.numerals import NUMBER_WORDS
from ray_pipeline.text.spoken import LETTER, Grammar

GRAMMAR = Grammar(
    trigger=re.compile(
        r"(?P<digit>\d)"
        rf"|(?P<sign>[{re.escape(signs.SIGNS)}]|[{re.escape(signs.JOINING_SIGNS)}](?= *\d))"
        rf"|(?<!{LETTER})(?P<word>{abbreviations.SPELLINGS}|[A-ZĂÂÎȘȚ]\.[A-ZĂÂÎȘȚ]\."
        rf"|[IVXLCDM]+(?:lea|a)?\b|[ivxIVX]+[{DASHES}](?i:[iu]?lea)|[ivxIVX]{{2,}}[{DASHES}])"
    ),
    rules={
        "digit": (
            calendar.numeric_date,
            calendar.iso_date,
            signs.telephone,
            ordinals.masculine,
            ordinals.feminine,
            ordinals.with_article,
            calendar.time_of_day,
            calendar.day_of_month,
            calendar.day_of_short_month,
            signs.section,
            signs.fraction,
            quantities.percentage,
            quantities.measure,
            ordinals.without_ending,
            quantities.number,  # takes any digits, so none is ever left
        ),
        "sign": (
            quantities.price,
            signs.between_numbers,
            signs.negative,
            signs.operator,
            signs.per,
            signs.raised,
            signs.symbol,
        ),
        "word": (
            abbreviations.abbreviation,
            abbreviations.initialism,
            ordinals.masculine,
            ordinals.feminine,
            ordinals.without_ending,
            ordinals.roman,
        ),
    },
    number_words=NUMBER_WORDS,
    respellings=abbreviations.RESPELLINGS,
)
