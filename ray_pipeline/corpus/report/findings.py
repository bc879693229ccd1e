"""The report's first answer to "is this corpus good, and what did I lose?"."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from ray_pipeline.corpus import wording
from ray_pipeline.corpus.summary import Summary
from ray_pipeline.corpus.wording import counted, meaning, percent, span
from ray_pipeline.records import Reason

_SMALL_TEST_S = 1800  # about 4,000 words, which puts a 10% WER within a point either way
_HARMLESS = (Reason.JUNK, Reason.DUPLICATE)


@dataclass(frozen=True)
class Finding:
    level: Literal["bad", "warn", "info", "good"]
    text: str
    anchor: str


def findings(summary: Summary, kept: pa.Table) -> list[Finding]:
    found = [*_losses(summary), *_labels(summary, kept), *_balance(summary)]
    found += [Finding("warn", warning, "overview") for warning in summary.warnings]
    return sorted(found, key=lambda finding: ("bad", "warn", "info", "good").index(finding.level))


def bottleneck(summary: Summary) -> str | None:
    """The stage whose workers were each busy the longest."""
    stages = summary.build.stages
    return max(stages, key=lambda s: stages[s].busy_s / max(1, stages[s].workers), default=None)


def _losses(summary: Summary) -> Iterator[Finding]:
    funnel = summary.funnel
    if summary.failure:
        yield Finding("bad", f"{summary.failure[0].upper()}{summary.failure[1:]}.", "funnel")
    for reason, lost in list(funnel.rejected.items())[:1]:
        level: Literal["warn", "info"] = "warn" if lost.seconds > funnel.cut.seconds / 4 else "info"
        share = percent(lost.seconds, funnel.cut.seconds)
        size = f"{span(lost.seconds)} or {share} of what was cut"
        text = f"Largest loss: {meaning(reason).lower()}, {size}."
        yield Finding(level, text, f"listen-{reason}")
    unusable = sum(a.count for r, a in funnel.rejected_inputs.items() if r not in _HARMLESS)
    if unusable:
        yield Finding("warn", f"{counted(unusable, 'file')} gave no clip.", "files")
    if funnel.set_aside.count:
        text = f"{span(funnel.set_aside.seconds)} was set aside because a stage kept failing on it."
        yield Finding("warn", text, "files")
    if funnel.uncut_speech_s > funnel.cut.seconds / 10:
        yield Finding("warn", f"{span(funnel.uncut_speech_s)} of speech is in no clip.", "funnel")


def _labels(summary: Summary, kept: pa.Table) -> Iterator[Finding]:
    agreement = kept["agreement"].drop_null()
    if len(agreement):
        same = percent(pc.sum(pc.equal(agreement, 1)).as_py(), len(agreement))
        mean = percent(pc.mean(agreement).as_py())
        text = f"The readings of a kept clip are {mean} alike on average, and identical in {same}."
        yield Finding("info", text, "measure-agreement")
    elif len(kept) and summary.build.labels == "machine":
        yield Finding("warn", "No second reader checked the labels.", "listen")


def _balance(summary: Summary) -> Iterator[Finding]:
    if not summary.splits:
        return
    leaks = summary.leaks
    level: Literal["bad", "info", "good"] = "info" if leaks.speakers != 0 else "good"
    yield Finding("bad" if leaks.transcripts else level, wording.leak_statement(summary), "splits")
    total_s = sum(split.seconds for split in summary.splits.values())
    heard = [speaker for speaker in summary.speakers if speaker["kept_clips"]]
    if len(heard) > 2 and heard[0]["kept_s"] > total_s / 2:
        share = percent(heard[0]["kept_s"], total_s)
        text = f"One speaker, {heard[0]['speaker']}, is {share} of the corpus."
        yield Finding("warn", text, "speakers")
    test = summary.splits.get("test")
    if test and test.seconds < _SMALL_TEST_S:
        text = f"The test split is only {span(test.seconds)}, so scores on it will be rough."
        yield Finding("info", text, "splits")
