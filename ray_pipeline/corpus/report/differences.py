"""Mark where two readings of a clip differ, ignoring what normalising removes."""

import difflib
from dataclasses import dataclass

from ray_pipeline.text.align import align_words
from ray_pipeline.text.normalize import normalize


@dataclass(frozen=True)
class MarkedWord:
    differs: bool
    runs: list[tuple[str, bool]]  # its letters, and whether the other reading lacks them


def mark_differences(
    first: str, second: str, language: str
) -> tuple[list[MarkedWord], list[MarkedWord]]:
    written = first.split(), second.split()
    spoken = [[normalize(word, language) for word in words] for words in written]
    # A dash or a quotation mark that stands alone is nobody's mistake.
    places = [[n for n, word in enumerate(words) if word] for words in spoken]
    marked = [[MarkedWord(False, [(word, False)]) for word in words] for words in written]
    pairs = align_words(*([spoken[side][n] for n in places[side]] for side in (0, 1)))
    for pair in pairs:
        at = [None if index is None else places[side][index] for side, index in enumerate(pair)]
        for side, (own, other) in enumerate((at, at[::-1])):
            if own is None or (other is not None and spoken[side][own] == spoken[1 - side][other]):
                continue
            against = "" if other is None else written[1 - side][other]
            marked[side][own] = MarkedWord(True, _runs(written[side][own], against))
    return marked[0], marked[1]


def _runs(word: str, against: str) -> list[tuple[str, bool]]:
    matcher = difflib.SequenceMatcher(None, [*map(str.lower, word)], [*map(str.lower, against)])
    return [
        (word[start:end], kind != "equal" and bool(word[start:end].strip(".,;:!?")))
        for kind, start, end, _, _ in matcher.get_opcodes()
        if end > start
    ]
