"""report.html: one file that works offline. It needs only the published corpus."""

import base64
import hashlib
import importlib.util
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import yaml

from ray_pipeline.corpus import schema, wording
from ray_pipeline.corpus.assignments import publish_part
from ray_pipeline.corpus.files import read_each, read_parquet
from ray_pipeline.corpus.reading import Corpus, open_corpus
from ray_pipeline.corpus.report import samples
from ray_pipeline.corpus.report.alphabet import alphabet_of, sampled_texts
from ray_pipeline.corpus.report.differences import mark_differences
from ray_pipeline.corpus.report.findings import bottleneck, findings
from ray_pipeline.corpus.report.histograms import MEASURES, RULES, histograms, limits_of
from ray_pipeline.corpus.verdicts import NONE, REASONS, to_codes
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.records import Reason
from ray_pipeline.storage import Location

LISTED_ROWS = 300  # of speakers and of files; summary.json and recordings.parquet have them all
_LOSING_FILES = 10
_READERS = ("transcriber", "validator")
_HERE = Path(__file__).parent
_COLUMNS = ["start", "end", "speaker", *(name for name in MEASURES if name != "length_s")]


def write_report(where: str | os.PathLike[str] | Location, out: Location | None = None) -> Location:
    """Write the corpus's report, by default to its report.html."""
    corpus = open_corpus(where)
    out = out or corpus.location / "report.html"
    if not out.name.lower().endswith((".html", ".htm")):
        raise UsageError(f"{out}: the report is one page, so give a file name that ends in .html")
    shards, counts, clips = _measurements(corpus)
    fetch = partial(samples.fetch_rows, corpus, shards, counts)
    page = render_report(corpus, clips, corpus.recordings(), sampled_texts(corpus), fetch)
    out.write(page.encode(errors="replace"))  # the folder's name may not be UTF-8
    return out


def render_report(
    corpus: Corpus,
    clips: pa.Table,
    recordings: pa.Table,
    texts: pa.ChunkedArray,
    fetch: Callable[[Iterable[int]], dict[int, samples.Row]],
) -> str:
    """`clips` has the measurements of everything cut, and `fetch` gives some of its rows whole."""
    summary = corpus.summary
    settings = publish_part(summary.build.recipe)
    limits = limits_of(settings)
    reasons = to_codes(clips["reason"], REASONS)

    heard = summary.speakers[: samples.SPEAKERS_HEARD]
    by_outcome = samples.pick_by_outcome(clips, reasons, limits)
    names = [name for s in heard for name in (s["speaker"], s.get("nearest")) if name]
    typical = samples.pick_by_speaker(clips, reasons, names)
    by_speaker = {s["speaker"]: _speaker_rows(s, typical) for s in heard}
    uses = [*by_outcome.values(), *([*rows.values()] for rows in by_speaker.values())]
    rows = fetch(row for use in uses for row in use)
    sources = samples.audio_sources(rows, uses)

    charts = histograms(clips, reasons, settings)
    scripts = [_plotly(), (_HERE / "report.js").read_text("utf-8")]
    return _template().render(
        corpus=corpus,
        summary=summary,
        findings=findings(summary, clips.select(["agreement"]).filter(reasons == NONE)),
        by_outcome=by_outcome,
        by_speaker=by_speaker,
        clips={n: _shown(row, sources.get(n), limits, corpus.language) for n, row in rows.items()},
        charts=charts,
        chart_data=[asdict(chart) for chart in charts],
        capped=bool(settings.max_speaker_hours or settings.speaker_hours or settings.exclude),
        files=_notable_files(recordings),
        losing_files=_losing_files(recordings),
        alphabet=alphabet_of(texts),
        readers=[(summary.build.recipe.get(r) or {}).get("model") for r in _READERS],
        bottleneck=bottleneck(summary),
        recipe=yaml.safe_dump(summary.build.recipe, allow_unicode=True, sort_keys=False),
        scripts=scripts,
        script_hashes=[
            base64.b64encode(hashlib.sha256(s.encode()).digest()).decode() for s in scripts
        ],
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"wording": wording, "LISTED_ROWS": LISTED_ROWS}
    environment.filters |= {
        "span": wording.span,
        "counted": wording.counted,
        "percent": wording.percent,
        "meaning": wording.meaning,
        "figure": _figure,
    }
    return environment.get_template("report.html.jinja")


def _plotly() -> str:
    """The chart library, from its wheel. Importing the Python package would only cost time."""
    package = importlib.util.find_spec("plotly")
    if package is None or package.origin is None:
        raise VorbaError("the report's charts need the plotly package; install Vorba again")
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_text("utf-8")


def _measurements(corpus: Corpus) -> tuple[list[Location], list[int], pa.Table]:
    """Every shard, the number of its rows, and the measurements of all clips in that order."""
    kept = [shard for split in corpus.splits for shard in corpus.shards(split)]
    rejected = corpus.shards("rejected")
    tables = [
        *read_each(partial(read_parquet, columns=_COLUMNS), kept),
        *read_each(partial(read_parquet, columns=[*_COLUMNS, "reason"]), rejected),
    ]
    empty = schema.REJECTED.empty_table().select([*_COLUMNS, "reason"])
    clips = pa.concat_tables([empty, *tables], promote_options="default")
    return [*kept, *rejected], [len(table) for table in tables], clips


def _speaker_rows(
    speaker: Mapping[str, Any], typical: Mapping[str, tuple[int, int | None]]
) -> dict[str, int]:
    most, least = typical.get(speaker["speaker"], (None, None))
    nearest, _ = typical.get(speaker.get("nearest") or "", (None, None))
    rows = {"most": most, "least": least, "nearest": nearest}
    return {role: row for role, row in rows.items() if row is not None}


def _shown(
    row: samples.Row, source: str | None, limits: Mapping[str, Any], language: str
) -> dict[str, Any]:
    values = row | {"length_s": round(row["end"] - row["start"], 6)}
    failing = {
        rule.measurement
        for rule in RULES
        if rule.fails(np.array([values[rule.measurement]], float), limits[rule.setting])[0]
    }
    chips = [
        (measure, values[name], name in failing)
        for name, measure in MEASURES.items()
        if values[name] is not None and (name in failing or name in ("agreement", "snr_db"))
    ]
    readings: Sequence[Any] = ()
    if row["first_reading"] is not None and row["second_reading"] is not None:
        readings = mark_differences(row["first_reading"], row["second_reading"], language)
    minutes, seconds = divmod(int(row["start"]), 60)
    return row | {
        "audio": source,
        "chips": chips,
        "readings": readings,
        "differ": any(word.differs for reading in readings for word in reading),
        "at": f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}".removeprefix("0:"),
    }


def _notable_files(recordings: pa.Table) -> dict[str, Any]:
    """Inputs that were not kept whole and without remark: the longest first, junk last."""
    warned = pc.greater(pc.list_value_length(recordings["warnings"]), 0)
    notable = recordings.filter(pc.or_(pc.not_equal(recordings["status"], "kept"), warned))
    junk = pc.equal(notable["reason"], Reason.JUNK.value).fill_null(False)
    notable = notable.append_column("junk", junk)
    order = pc.sort_indices(notable, [("junk", "ascending"), ("duration", "descending")])
    return {"rows": notable.take(order[:LISTED_ROWS]).to_pylist(), "count": len(notable)}


def _losing_files(recordings: pa.Table) -> list[dict[str, Any]]:
    """Kept inputs with the most rejected clips: a fault that has a source shows here."""
    lost = pc.subtract(recordings["clips"], recordings["kept_clips"])
    table = recordings.append_column("lost", lost)
    table = table.filter(pc.and_(pc.greater(lost, 0), pc.equal(table["status"], "kept")))
    return list(table.sort_by([("lost", "descending")])[:_LOSING_FILES].to_pylist())


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
