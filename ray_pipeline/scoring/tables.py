"""Scores as tables, for a terminal and as Markdown."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ray_pipeline.corpus.wording import span
from ray_pipeline.scoring.grid import Evaluation, TestSet
from ray_pipeline.scoring.intervals import Interval
from ray_pipeline.scoring.scores import GroupScore, Score

_MACHINE_MARK = "†"
_WORST_SPEAKERS = 20
_SHOWN_CONFUSIONS = 5
_LONGEST_NAME = 40
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_|<>&~$]|\](?=[(\[])")


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def grid_tables(evaluation: Evaluation) -> list[Table]:
    """Models down, test sets across; then the paired tests."""
    columns = [_marked(test_set) for test_set in evaluation.test_sets]

    def grid(title: str, cell: Callable[[Score], str], note: str = "") -> Table:
        rows = [
            [model, *(cell(evaluation.score(model, each.name)) for each in evaluation.test_sets)]
            for model in evaluation.models
        ]
        return Table(title, ["model", *columns], rows, note)

    tables = [
        grid(
            "WER, % [95% interval]",
            lambda score: _with_interval(score.wer, score.wer_interval),
            _notes(evaluation),
        ),
        grid("CER, % [95% interval]", lambda score: _with_interval(score.cer, score.cer_interval)),
        grid("WER ignoring diacritics, %", lambda score: _percent(score.wer_ignoring_diacritics)),
    ]
    if evaluation.comparisons:
        rows = [
            [
                each.first,
                each.second,
                each.test_set,
                _with_interval(each.difference.wer_difference, each.difference.interval),
                f"{each.difference.p_value:.3g}",
            ]
            for each in evaluation.comparisons
        ]
        header = ["first", "second", "test set", "first - second, WER points", "p"]
        tables.append(Table("Paired tests", header, rows))
    return tables


def detail_tables(evaluation: Evaluation) -> Iterator[Table]:
    """The test sets and models, then each result's errors by kind and by condition."""
    first_model = next(iter(evaluation.models))
    yield Table(
        "Test sets",
        ["test set", "utterances", "speakers", "audio", "intervals by"],
        [
            [
                _marked(each),
                str(each.utterances),
                str(each.speakers or "unknown"),
                span(each.seconds),
                evaluation.score(first_model, each.name).resampled_by,
            ]
            for each in evaluation.test_sets
        ],
    )
    yield Table("Models", ["model", "revision"], list(evaluation.models.items()))
    for result in evaluation.results:
        subject = f"{result.model} on {result.test_set}{_MACHINE_MARK * result.machine_labelled}"
        yield _kinds_table(f"{subject}: errors by kind", result.score)
        yield _conditions_table(f"{subject}: by condition", result.score.by)


def score_tables(score: Score) -> list[Table]:
    """One score on its own."""
    rows = [
        ["WER", _with_interval(score.wer, score.wer_interval)],
        ["CER", _with_interval(score.cer, score.cer_interval)],
        ["WER ignoring diacritics", _percent(score.wer_ignoring_diacritics)],
    ]
    note = (
        f"Utterances: {score.utterances}. Words: {score.words}, of which {score.substitutions} "
        f"substituted and {score.deletions} deleted; {score.insertions} inserted."
    )
    return [
        Table("Error rates", ["measure", "% [95% interval]"], rows, note),
        _kinds_table("Errors by kind", score),
    ]


def as_text(tables: Sequence[Table]) -> str:
    blocks = []
    for table in tables:
        rows = [table.header, *table.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        blocks.append("\n".join(filter(None, [table.title, *lines, table.note])))
    return "\n\n".join(blocks) + "\n"


def as_markdown(tables: Sequence[Table]) -> str:
    blocks = ["# Evaluation"]
    for table in tables:
        rows = [table.header, ["---"] * len(table.header), *table.rows]
        lines = ["| " + " | ".join(map(_escaped, row)) + " |" for row in rows]
        blocks += [f"## {_escaped(table.title)}", "\n".join(lines), *table.note.splitlines()]
    return "\n\n".join(blocks) + "\n"


def _kinds_table(title: str, score: Score) -> Table:
    rows = [
        [
            kind.replace("_", " "),
            str(its.errors),
            ", ".join(
                f"{each.reference or '∅'} → {each.hypothesis or '∅'} ({each.count})"
                for each in its.commonest[:_SHOWN_CONFUSIONS]
            ),
        ]
        for kind, its in score.kinds.items()
    ]
    return Table(title, ["kind", "word errors", "commonest"], rows)


def _conditions_table(title: str, by: Mapping[str, Mapping[str, GroupScore]]) -> Table:
    speakers = sorted(by["speaker"].items(), key=lambda item: -item[1].wer)
    shown = {**by, "speaker": dict(speakers[:_WORST_SPEAKERS])}
    rows = [
        [
            condition,
            _short(name),
            str(its.utterances),
            str(its.words),
            *map(_percent, (its.wer, its.cer)),
        ]
        for condition, groups in shown.items()
        for name, its in groups.items()
    ]
    note = f"These are the {_WORST_SPEAKERS} speakers with the highest WER; the JSON has them all."
    header = ["by", "group", "utterances", "words", "WER, %", "CER, %"]
    return Table(title, header, rows, note if len(speakers) > _WORST_SPEAKERS else "")


def _notes(evaluation: Evaluation) -> str:
    notes = []
    if any(test_set.machine_labels for test_set in evaluation.test_sets):
        notes.append(
            f"{_MACHINE_MARK} Machine labels: this is agreement with a model, not accuracy."
        )
    if evaluation.settings["strict"]:
        notes.append("Strict scoring: one form per number, and no hyphens.")
    if evaluation.split != "test":
        notes.append(f"Scored on the {evaluation.split} split.")
    return "\n".join(notes)


def _marked(test_set: TestSet) -> str:
    return test_set.name + _MACHINE_MARK * bool(test_set.machine_labels)


def _short(name: str) -> str:
    """Common Voice names a speaker with 128 characters."""
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def _percent(fraction: float) -> str:
    return f"{100 * fraction:.2f}"


def _with_interval(fraction: float, interval: Interval) -> str:
    return f"{_percent(fraction)} [{_percent(interval.low)}, {_percent(interval.high)}]"


def _escaped(text: str) -> str:
    """Names come from users' files, and stay text."""
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(text.split()))
