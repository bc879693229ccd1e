"""Mark where two readings of a clip differ, ignoring what normalising removes."""

import itertools
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from ray_pipeline.text.align import align_words
from ray_pipeline.text.normalize import normalize


@dataclass(frozen=True)
class MarkedWord:
    differs: bool
    runs: list[tuple[str, bool]]  # its letters, and whether the other reading lacks them


def mark_differences(
    first: str, second: str, language: str
) -> tuple[list[MarkedWord], list[MarkedWord]]:
    return _marked(first, second, language), _marked(second, first, language)


def _marked(reading: str, other: str, language: str) -> list[MarkedWord]:
    written = reading.split()
    spoken = [normalize(word, language) for word in written]
    against = [plain for word in other.split() if (plain := normalize(word, language))]
    places = [n for n, word in enumerate(spoken) if word]  # a lone dash is nobody's mistake
    differing = {
        places[own]
        for own, theirs in align_words([spoken[n] for n in places], against)
        if own is not None and (theirs is None or spoken[places[own]] != against[theirs])
    }
    # Letters are compared over the whole reading, so a misplaced space marks none of them.
    letters = [[c.lower() for c in "".join(text.split())] for text in (reading, other)]
    edited = {op.src_pos for op in Levenshtein.editops(*letters) if op.tag != "insert"}
    marked, start = [], 0
    for place, word in enumerate(written):
        differs = place in differing
        flags = [(c, differs and c.isalnum() and start + n in edited) for n, c in enumerate(word)]
        runs = itertools.groupby(flags, key=lambda flag: flag[1])
        marked.append(MarkedWord(differs, [("".join(c for c, _ in run), on) for on, run in runs]))
        start += len(word)
    return marked
