"""The dataset card. Its `configs` names the generation, so writing it commits a publish."""

import re
from collections.abc import Iterable, Sequence

import yaml

from ray_pipeline.corpus import wording
from ray_pipeline.corpus.summary import Summary
from ray_pipeline.corpus.wording import counted, markdown_text, percent, span
from ray_pipeline.storage import Location

_LISTED = 50
_GENERATION = re.compile(rb"path: data/([0-9a-f]{16})/")


def card_generation(corpus: Location) -> str | None:
    """The generation that readers get now."""
    card = corpus / "README.md"
    found = _GENERATION.search(card.read()) if card.exists() else None
    return found[1].decode() if found else None


def render_card(summary: Summary) -> str:
    funnel, build = summary.funnel, summary.build
    total_s = sum(split.seconds for split in summary.splits.values())
    steps = (
        (f"**{s.label}**" if s.kind == "total" else f"− {s.label}", s.count, span(s.seconds))
        for s in wording.funnel_steps(funnel)
    )
    splits = (
        (
            name,
            f"{s.clips:,}",
            span(s.seconds),
            percent(s.seconds, total_s),
            s.speakers or "unknown",
        )
        for name, s in summary.splits.items()
    )
    sources = [
        (
            markdown_text(s.source),
            markdown_text(s.licence or "not given"),
            f"{s.recordings:,}",
            span(s.seconds),
        )
        for s in summary.sources
    ]
    models = [
        (markdown_text(name), markdown_text(revision or ""))
        for name, revision in build.models.items()
    ]
    sections = [
        f"---\n{_front_matter(summary)}---",
        "# Speech corpus",
        f"{counted(funnel.kept.count, 'clip')}, {span(total_s)} of 16-bit mono speech, "
        f"built with Vorba. {wording.label_statement(summary)}",
        _indented('corpus = datasets.load_dataset("FOLDER_OR_REPOSITORY")'),
        "## Splits",
        _table(("Split", "Clips", "Audio", "Share", "Speakers"), splits),
        wording.leak_statement(summary),
        "## Funnel",
        _table(("Step", "Count", "Audio"), steps),
        "## Speakers",
        _speakers(summary),
        "## Sources and licences",
        "Licences are repeated as they were given; they have not been checked.",
        _table(("Source", "Licence", "Recordings", "Kept"), sources),
        "## Columns",
        "`text` is cased and punctuated, and `text_normalized` is what a recogniser is trained "
        "and scored on. `start`, `end` and the times in `words` are seconds in `recording`. "
        "`label_origin` says whose wording the text is. A value that was not measured is null.",
        "## Models",
        _table(("Model", "Revision"), models) if models else "No model was used.",
        "## Recipe",
        _indented(yaml.safe_dump(build.recipe, allow_unicode=True, sort_keys=False)),
    ]
    return "\n\n".join(sections) + "\n"


def _front_matter(summary: Summary) -> str:
    # With no clips, a pattern that matches nothing keeps `datasets` from guessing at other files.
    files = [
        {"split": split, "path": f"data/{summary.generation}/{split}-*.parquet"}
        for split in summary.splits or ["train"]
    ]
    fields = {
        "configs": [{"config_name": "default", "data_files": files}],
        "language": [summary.build.recipe["language"]],
        "task_categories": ["automatic-speech-recognition", "text-to-speech"],
        "annotations_creators": [
            "found" if summary.build.labels == "source" else "machine-generated"
        ],
        "tags": ["audio", "vorba"],
    }
    return yaml.safe_dump(fields, sort_keys=False)


def _speakers(summary: Summary) -> str:
    rows = [
        (
            markdown_text(s["speaker"]),
            markdown_text(s["gender"] or ""),
            f"{s['kept_clips']:,}",
            span(s["kept_s"]),
        )
        for s in summary.speakers
        if s["kept_clips"]
    ]
    if not rows:
        return "Speakers were not identified."
    table = _table(("Speaker", "Gender", "Clips", "Audio"), rows[:_LISTED])
    more = len(rows) - _LISTED
    return f"{table}\n\nAnd {more:,} more, listed in summary.json." if more > 0 else table


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join("| " + " | ".join(map(str, cells)) + " |" for cells in lines)


def _indented(code: str) -> str:
    """Nothing inside an indented block can end it, as backticks could a fenced one."""
    return "\n".join(f"    {line}" for line in code.splitlines())
