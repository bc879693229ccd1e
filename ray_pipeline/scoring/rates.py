"""Corpus-level word and character error rates."""

from collections.abc import Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from ray_pipeline.text.variants import normalize_pair


@dataclass(frozen=True, slots=True)
class ErrorRates:
    wer: float
    cer: float


def error_rates(
    references: Sequence[str], hypotheses: Sequence[str], language: str = "ro"
) -> ErrorRates:
    """All errors over all reference words, and the same for characters, on normalised text."""
    pairs = [normalize_pair(a, b, language) for a, b in zip(references, hypotheses, strict=True)]
    word_errors = sum(Levenshtein.distance(a.split(), b.split()) for a, b in pairs)
    character_errors = sum(Levenshtein.distance(a, b) for a, b in pairs)
    return ErrorRates(
        wer=word_errors / max(1, sum(len(a.split()) for a, _ in pairs)),
        cer=character_errors / max(1, sum(len(a) for a, _ in pairs)),
    )
