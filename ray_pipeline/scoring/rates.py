"""Word and character errors, per utterance and as corpus-level rates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import jiwer
import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from ray_pipeline.scoring.kinds import Confusion, confusions
from ray_pipeline.text.characters import without_diacritics
from ray_pipeline.text.normalize import normalize
from ray_pipeline.text.variants import normalize_pair

_ALIGNED_AT_ONCE = 256  # jiwer keeps an object per run of words; few at a time die young


class Count(IntEnum):
    """The columns of `Scored.counts`."""

    WORDS = 0
    WORD_ERRORS = 1
    SUBSTITUTIONS = 2
    DELETIONS = 3
    INSERTIONS = 4
    WORD_ERRORS_IGNORING_DIACRITICS = 5
    CHARACTERS = 6
    CHARACTER_ERRORS = 7


@dataclass(frozen=True, slots=True)
class ErrorRates:
    wer: float
    cer: float


@dataclass(frozen=True, slots=True, eq=False)
class Scored:
    """Utterances compared one by one."""

    pairs: list[tuple[str, str]]  # the reference and the hypothesis, as they were compared
    counts: NDArray[np.int64]  # a row per utterance, a column per `Count`
    confusions: Counter[Confusion]


def error_rates(
    references: Sequence[str], hypotheses: Sequence[str], language: str = "ro", strict: bool = False
) -> ErrorRates:
    """All errors over all reference words, and the same for characters, on normalised text."""
    totals = score_utterances(references, hypotheses, language, strict).counts.sum(axis=0)
    return ErrorRates(
        wer=rate(totals[Count.WORD_ERRORS], totals[Count.WORDS]),
        cer=rate(totals[Count.CHARACTER_ERRORS], totals[Count.CHARACTERS]),
    )


def rate(errors: float, total: float) -> float:
    """As in jiwer, errors against an empty reference count one each."""
    return float(errors / max(total, 1))


def comparable(reference: str, hypothesis: str, language: str, strict: bool) -> tuple[str, str]:
    """Strict scoring allows one form per number and drops hyphens, so that "s-a" is "sa"."""
    if not strict:
        return normalize_pair(reference, hypothesis, language)
    return (
        normalize(reference, language).replace("-", ""),
        normalize(hypothesis, language).replace("-", ""),
    )


def score_utterances(
    references: Sequence[str], hypotheses: Sequence[str], language: str = "ro", strict: bool = False
) -> Scored:
    if len(references) != len(hypotheses):
        raise ValueError(f"{len(references)} references, but {len(hypotheses)} hypotheses")
    pairs = [
        comparable(reference, hypothesis, language, strict)
        for reference, hypothesis in zip(references, hypotheses, strict=True)
    ]
    counts = np.zeros((len(pairs), len(Count)), np.int64)
    counts[:, Count.WORDS] = [text.count(" ") + bool(text) for text, _ in pairs]
    counts[:, Count.CHARACTERS] = [len(text) for text, _ in pairs]
    # This is jiwer's own distance, without the object that it would make for every character.
    counts[:, Count.CHARACTER_ERRORS] = [Levenshtein.distance(a, b) for a, b in pairs]

    found: Counter[Confusion] = Counter()
    wrong = np.flatnonzero(counts[:, Count.CHARACTER_ERRORS]).tolist()
    for first in range(0, len(wrong), _ALIGNED_AT_ONCE):
        rows = wrong[first : first + _ALIGNED_AT_ONCE]
        counts[rows, Count.WORD_ERRORS : Count.CHARACTERS] = _word_errors(
            [pairs[row] for row in rows], [references[row] for row in rows], language, found
        )
    return Scored(pairs, counts, found)


def _split(texts: list[str]) -> list[list[str]]:
    return [text.split() for text in texts]


def _word_errors(
    pairs: list[tuple[str, str]], written: list[str], language: str, found: Counter[Confusion]
) -> list[tuple[int, ...]]:
    """The counts from WORD_ERRORS on, for each pair. Adds their confusions to `found`."""
    references, hypotheses = map(list, zip(*pairs, strict=True))
    output = jiwer.process_words(references, hypotheses, _split, _split)
    rows: list[tuple[int, ...]] = []
    for index, chunks in enumerate(output.alignments):
        edits = {"substitute": 0, "delete": 0, "insert": 0}
        gaps: list[tuple[list[str], list[str]]] = []
        is_open = False
        for chunk in chunks:
            if chunk.type != "equal":
                said = output.references[index][chunk.ref_start_idx : chunk.ref_end_idx]
                heard = output.hypotheses[index][chunk.hyp_start_idx : chunk.hyp_end_idx]
                edits[chunk.type] += max(len(said), len(heard))
                if is_open:
                    earlier = gaps.pop()
                    said, heard = earlier[0] + said, earlier[1] + heard
                gaps.append((said, heard))
            is_open = chunk.type != "equal"
        found.update(confusions(gaps, written[index], language))
        plain = Levenshtein.distance(
            without_diacritics(references[index]).split(),
            without_diacritics(hypotheses[index]).split(),
        )
        rows.append(
            (sum(edits.values()), edits["substitute"], edits["delete"], edits["insert"], plain)
        )
    return rows
