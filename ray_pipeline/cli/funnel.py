"""Print what a build or a publish made of its input."""

import json

from ray_pipeline.corpus import wording
from ray_pipeline.corpus.summary import Summary
from ray_pipeline.corpus.wording import counted, percent, span
from ray_pipeline.storage import Location


def print_summary(summary: Summary, corpus: Location | None = None) -> None:
    funnel = summary.funnel
    total_s = sum(split.seconds for split in summary.splits.values())
    rows = [
        (
            step.label if step.kind == "total" else f"  - {step.label}",
            step.count,
            span(step.seconds) if step.seconds else "",
            percent(step.seconds, funnel.inputs.seconds) if step.seconds else "",
        )
        for step in wording.funnel_steps(funnel)
    ]
    rows += [
        (f"    {name}", counted(s.clips, "clip"), span(s.seconds), percent(s.seconds, total_s))
        for name, s in summary.splits.items()
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for label, *figures in rows:
        cells = (figure.rjust(width) for figure, width in zip(figures, widths[1:], strict=True))
        print("   ".join([label.ljust(widths[0]), *cells]).rstrip())

    notes = [wording.leak_statement(summary)] if summary.splits else []
    if summary.remembered:
        changes = (
            f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in summary.remembered.items()
        )
        notes.append(f"Remembered from `vorba publish`: {', '.join(changes)}")
    if summary.inputs_with_warnings:
        notes.append(
            f"Warnings on {counted(summary.inputs_with_warnings, 'input')}: see the report."
        )
    if corpus:
        notes += [f"Corpus: {corpus}", f"Report: {corpus / 'report.html'}"]
    print("", *notes, sep="\n")
