"""Models against test sets: the scores, the paired tests and each utterance's output."""

import dataclasses
import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ray_pipeline.scoring.rates import Count, Scored
from ray_pipeline.scoring.scores import (
    Conditions,
    Difference,
    Score,
    compare,
    concatenated,
    summarize,
)
from ray_pipeline.scoring.settings import ScoringSettings

FORMAT, VERSION = "vorba-evaluation", 1


@dataclass(frozen=True, slots=True)
class Labelled:
    """The clips of one corpus's split."""

    ids: Sequence[str]
    texts: Sequence[str]
    conditions: Conditions
    machine_labels: int  # how many of the texts a model wrote


@dataclass(frozen=True, slots=True)
class TestSet:
    name: str
    members: list[str]  # one corpus, or those of a joint set
    utterances: int
    speakers: int
    seconds: float
    machine_labels: int


@dataclass(frozen=True, slots=True)
class Result:
    model: str
    test_set: str
    machine_labelled: bool
    score: Score


@dataclass(frozen=True, slots=True)
class Comparison:
    test_set: str
    first: str
    second: str
    difference: Difference


@dataclass(frozen=True, slots=True)
class Evaluation:
    split: str
    settings: dict[str, Any]
    models: dict[str, str]  # name -> revision
    corpora: dict[str, str]  # name -> generation
    test_sets: list[TestSet]
    results: list[Result]
    comparisons: list[Comparison]

    def score(self, model: str, test_set: str) -> Score:
        return {(r.model, r.test_set): r.score for r in self.results}[model, test_set]


def score_test_set(
    members: Mapping[str, Labelled],
    scored: Mapping[str, Mapping[str, Scored]],
    settings: ScoringSettings,
) -> tuple[TestSet, list[Result], list[Comparison]]:
    """One column of the grid, from `scored[model][corpus]`. Several members make a joint set."""
    name = "+".join(members)
    conditions = _joint_conditions(members)
    machine_labels = sum(member.machine_labels for member in members.values())
    test_set = TestSet(
        name,
        list(members),
        utterances=len(conditions.durations),
        speakers=len(set(conditions.speakers) - {None}),
        seconds=sum(conditions.durations),
        machine_labels=machine_labels,
    )
    whole = {model: concatenated([its[m] for m in members]) for model, its in scored.items()}
    results = [
        Result(model, name, machine_labels > 0, summarize(its, conditions, settings))
        for model, its in whole.items()
    ]
    comparisons = [
        Comparison(name, a, b, compare(whole[a], whole[b], conditions.speakers, settings))
        for a, b in itertools.combinations(whole, 2)
    ]
    return test_set, results, comparisons


def _joint_conditions(members: Mapping[str, Labelled]) -> Conditions:
    parts = [member.conditions for member in members.values()]
    if len(parts) == 1:
        return parts[0]
    return Conditions(
        # Two corpora's "speaker 1" are two people.
        speakers=[
            speaker and f"{name}/{speaker}"
            for name, part in zip(members, parts, strict=True)
            for speaker in part.speakers
        ],
        genders=[gender for part in parts for gender in part.genders],
        sources=[source for part in parts for source in part.sources],
        durations=[seconds for part in parts for seconds in part.durations],
    )


def as_json(result: Evaluation | Score) -> str:
    content = {"format": FORMAT, "version": VERSION, **dataclasses.asdict(result)}
    return json.dumps(content, ensure_ascii=False, indent=2) + "\n"


def utterance_lines(clips: Labelled, hypotheses: Sequence[str], scored: Scored) -> str:
    """JSON Lines: what was said, what was heard, how they were compared, and the counts."""
    names = [column.name.lower() for column in Count]
    rows = (
        {
            "id": clips.ids[row],
            "speaker": clips.conditions.speakers[row],
            "duration": clips.conditions.durations[row],
            "reference": clips.texts[row],
            "hypothesis": hypotheses[row],
            "reference_normalized": scored.pairs[row][0],
            "hypothesis_normalized": scored.pairs[row][1],
            **dict(zip(names, counts, strict=True)),
        }
        for row, counts in enumerate(scored.counts.tolist())
    )
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
