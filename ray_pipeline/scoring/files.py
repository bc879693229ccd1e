"""Score one text file against another, line by line."""

import os

from ray_pipeline.errors import UsageError
from ray_pipeline.scoring.rates import score_utterances
from ray_pipeline.scoring.scores import Score, summarize
from ray_pipeline.scoring.settings import ScoringSettings
from ray_pipeline.sources.tables import open_text
from ray_pipeline.storage import Location


def score_files(
    reference: str | os.PathLike[str],
    hypothesis: str | os.PathLike[str],
    settings: ScoringSettings | None = None,
) -> Score:
    """An empty line is an utterance in which nothing was said, or nothing was heard."""
    settings = settings or ScoringSettings()
    references, hypotheses = _lines(reference), _lines(hypothesis)
    shared = min(len(references), len(hypotheses))
    if any(references[shared:] + hypotheses[shared:]):
        raise UsageError(
            f"{reference} has {len(references)} lines and {hypothesis} has {len(hypotheses)}: "
            "they need one line per utterance, in the same order, even where it is empty"
        )
    if not shared:
        raise UsageError(f"{hypothesis if references else reference} has no lines to score")
    scored = score_utterances(
        references[:shared], hypotheses[:shared], settings.language or "ro", settings.strict
    )
    return summarize(scored, settings=settings)


def _lines(file: str | os.PathLike[str]) -> list[str]:
    with open_text(Location.of(file)) as text:
        lines = [line.strip() for line in text]
    if any("\0" in line for line in lines):
        raise UsageError(f"{file}: not UTF-8 text, as it holds NUL bytes; save it again as UTF-8")
    return lines
