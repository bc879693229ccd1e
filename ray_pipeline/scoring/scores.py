"""Everything that is reported about one model on one test set, and about two models on it."""

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from ray_pipeline.scoring.intervals import (
    Interval,
    group_sums,
    middle,
    ratios,
    resampled_sums,
    sign_flip_p_value,
)
from ray_pipeline.scoring.kinds import Confusion, Kind
from ray_pipeline.scoring.rates import Count, Scored, rate
from ray_pipeline.scoring.settings import ScoringSettings

UNKNOWN = "unknown"
_DURATION_EDGES_S = (2, 5, 10, 20, 30)
_DURATION_NAMES = (
    f"under {_DURATION_EDGES_S[0]} s",
    *(f"{low} to {high} s" for low, high in itertools.pairwise(_DURATION_EDGES_S)),
    f"{_DURATION_EDGES_S[-1]} s or more",
)


@dataclass(frozen=True, slots=True)
class Conditions:
    """What is known of each utterance besides its text."""

    speakers: Sequence[str | None]
    genders: Sequence[str | None]
    sources: Sequence[str | None]
    durations: Sequence[float]


@dataclass(frozen=True, slots=True)
class GroupScore:
    utterances: int
    words: int
    wer: float
    cer: float


@dataclass(frozen=True, slots=True)
class CommonConfusion:
    reference: str
    hypothesis: str
    count: int


@dataclass(frozen=True, slots=True)
class KindScore:
    errors: int
    commonest: list[CommonConfusion]


@dataclass(frozen=True, slots=True)
class Score:
    """Rates are fractions."""

    wer: float
    cer: float
    wer_interval: Interval
    cer_interval: Interval
    wer_ignoring_diacritics: float
    resampled_by: str  # "speaker" or "utterance"
    utterances: int
    words: int
    characters: int
    substitutions: int
    deletions: int
    insertions: int
    kinds: dict[str, KindScore]
    by: dict[str, dict[str, GroupScore]]  # speaker, gender, source, duration


@dataclass(frozen=True, slots=True)
class Difference:
    """The first model's WER minus the second's, on the same utterances."""

    wer_difference: float
    interval: Interval
    p_value: float


def summarize(
    scored: Scored, conditions: Conditions | None = None, settings: ScoringSettings | None = None
) -> Score:
    settings = settings or ScoringSettings()
    totals = scored.counts.sum(axis=0).tolist()
    columns = [Count.WORD_ERRORS, Count.WORDS, Count.CHARACTER_ERRORS, Count.CHARACTERS]
    speakers = conditions.speakers if conditions else None
    groups = group_sums(scored.counts[:, columns], speakers)
    sums = resampled_sums(groups, settings.resamples, settings.seed)
    return Score(
        wer=rate(totals[Count.WORD_ERRORS], totals[Count.WORDS]),
        cer=rate(totals[Count.CHARACTER_ERRORS], totals[Count.CHARACTERS]),
        wer_interval=middle(ratios(sums[:, 0], sums[:, 1])),
        cer_interval=middle(ratios(sums[:, 2], sums[:, 3])),
        wer_ignoring_diacritics=rate(
            totals[Count.WORD_ERRORS_IGNORING_DIACRITICS], totals[Count.WORDS]
        ),
        resampled_by="speaker" if len(groups) < len(scored.pairs) else "utterance",
        utterances=len(scored.pairs),
        words=totals[Count.WORDS],
        characters=totals[Count.CHARACTERS],
        substitutions=totals[Count.SUBSTITUTIONS],
        deletions=totals[Count.DELETIONS],
        insertions=totals[Count.INSERTIONS],
        kinds=_kinds(scored.confusions, settings.confusions),
        by=_breakdowns(scored, conditions) if conditions else {},
    )


def compare(
    first: Scored,
    second: Scored,
    speakers: Sequence[Hashable | None] | None = None,
    settings: ScoringSettings | None = None,
) -> Difference:
    """A paired bootstrap interval, and a two-sided permutation test that swaps whole speakers."""
    settings = settings or ScoringSettings()
    columns = [Count.WORD_ERRORS, Count.WORDS]
    groups = group_sums(np.hstack([first.counts[:, columns], second.counts[:, columns]]), speakers)
    totals = groups.sum(axis=0)
    sums = resampled_sums(groups, settings.resamples, settings.seed)
    return Difference(
        rate(totals[0], totals[1]) - rate(totals[2], totals[3]),
        middle(ratios(sums[:, 0], sums[:, 1]) - ratios(sums[:, 2], sums[:, 3])),
        sign_flip_p_value(groups[:, 0] - groups[:, 2], settings.resamples, settings.seed),
    )


def concatenated(parts: Sequence[Scored]) -> Scored:
    return Scored(
        [pair for part in parts for pair in part.pairs],
        np.concatenate([part.counts for part in parts]),
        sum((part.confusions for part in parts), Counter()),
    )


def _kinds(confusions: Counter[Confusion], listed: int) -> dict[str, KindScore]:
    errors: Counter[Kind] = Counter()
    commonest: dict[Kind, list[CommonConfusion]] = {kind: [] for kind in Kind}
    for confusion, count in confusions.most_common():
        errors[confusion.kind] += count * confusion.errors
        if len(commonest[confusion.kind]) < listed:
            commonest[confusion.kind].append(
                CommonConfusion(confusion.reference, confusion.hypothesis, count)
            )
    return {kind.value: KindScore(errors[kind], commonest[kind]) for kind in Kind}


def _breakdowns(scored: Scored, conditions: Conditions) -> dict[str, dict[str, GroupScore]]:
    lengths = [_DURATION_NAMES[bisect.bisect(_DURATION_EDGES_S, s)] for s in conditions.durations]
    by_duration = _by(scored, lengths)
    return {
        "speaker": _by(scored, conditions.speakers),
        "gender": _by(scored, conditions.genders),
        "source": _by(scored, conditions.sources),
        "duration": {name: by_duration[name] for name in _DURATION_NAMES if name in by_duration},
    }


def _by(scored: Scored, names: Sequence[str | None]) -> dict[str, GroupScore]:
    members = defaultdict(list)
    for row, name in enumerate(names):
        members[name or UNKNOWN].append(row)
    scores = {}
    for name, rows in sorted(members.items()):
        totals = scored.counts[rows].sum(axis=0).tolist()
        scores[name] = GroupScore(
            len(rows),
            totals[Count.WORDS],
            rate(totals[Count.WORD_ERRORS], totals[Count.WORDS]),
            rate(totals[Count.CHARACTER_ERRORS], totals[Count.CHARACTERS]),
        )
    return scores
