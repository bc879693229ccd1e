"""Turn the work store into a corpus. Until the card is written, readers see the one before."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ray_pipeline.clips.filters import measurement
from ray_pipeline.corpus import accounting
from ray_pipeline.corpus.accounting import Inputs
from ray_pipeline.corpus.assignments import Choices, save_choices, save_published
from ray_pipeline.corpus.card import render_card
from ray_pipeline.corpus.files import Map, write_json, write_parquet
from ray_pipeline.corpus.metadata import read_metadata
from ray_pipeline.corpus.privacy import without_secrets
from ray_pipeline.corpus.reading import STAGED_SUMMARY, open_corpus
from ray_pipeline.corpus.report.page import write_report
from ray_pipeline.corpus.selection import Selection, select
from ray_pipeline.corpus.shards import plan_shards, write_shards
from ray_pipeline.corpus.splits import Published
from ray_pipeline.corpus.store import BuildInfo, WorkStore
from ray_pipeline.corpus.summary import Summary
from ray_pipeline.corpus.verdicts import Hashes, hashed, numbered
from ray_pipeline.errors import UsageError
from ray_pipeline.storage import Location

logger = logging.getLogger(__name__)

_GENERATION_FOLDER = re.compile(r"(data|rejected)/[0-9a-f]{16}(?=/)")


def publish_store(
    corpus: Location,
    build: BuildInfo,
    choices: Choices,
    published: Published,
    *,
    map: Map = map,
    check_lock: Callable[[], None] = lambda: None,
) -> Summary:
    settings, store = choices.settings, WorkStore(corpus, build.key)
    excluded_texts = held_out_transcripts(settings.exclude)
    inputs = accounting.sort_inputs(store.load_inventory(), store.finished())
    metadata = read_metadata(store, inputs.finished, inputs.endings, settings, map)
    selection = select(
        metadata,
        inputs.finished,
        inputs.endings,
        settings,
        assignments=corpus / "assignments",
        published=published,
        excluded_texts=excluded_texts,
    )
    generation, jobs = plan_shards(selection, inputs.finished, build.key, settings.shard_mb)
    write_shards(store, jobs, generation, map)
    summary, recordings = summarise(inputs, metadata.pieces, selection, build, choices)
    shards = sorted(name for job in jobs for name in job.files.values())
    summary = replace(summary, generation=generation, shards=shards)

    check_lock()
    save_published(corpus, selection.published)
    save_choices(corpus, choices)
    write_json(corpus / STAGED_SUMMARY, asdict(summary))
    check_lock()
    (corpus / "README.md").write(render_card(summary).encode())

    write_parquet(corpus / "recordings.parquet", recordings)
    write_json(corpus / "summary.json", asdict(summary), indent=1)
    (corpus / STAGED_SUMMARY).delete()
    _delete_other_generations(corpus, generation)
    write_report(corpus)
    return summary


def summarise(
    inputs: Inputs, pieces: pa.Table, selection: Selection, build: BuildInfo, choices: Choices
) -> tuple[Summary, pa.Table]:
    """The summary, still without its files, and the rows of recordings.parquet."""
    settings, clips = choices.settings, selection.clips
    funnel, recordings = accounting.account(inputs, pieces, selection)
    columns = ["split", "speaker", "text_hash", "duration", "label_origin"]
    kept = clips.select(columns).filter(pc.is_valid(clips["split"]))
    splits, leaks = accounting.summarise_splits(kept)
    declared = any(recording.split for recording in inputs.finished)
    warnings = [] if declared else accounting.share_warnings(splits, settings.split)
    unknown = sorted(set(settings.speaker_hours) - set(selection.speakers["speaker"].to_pylist()))
    warnings += [f"speaker_hours: no speaker is called {name}" for name in unknown]
    for warning in warnings:
        logger.warning("%s", warning)
    recipe = build.recipe | settings.model_dump(mode="json")
    summary = Summary(
        generation="",
        funnel=funnel,
        splits=splits,
        leaks=leaks,
        speakers=accounting.summarise_speakers(kept, selection.speakers),
        sources=accounting.summarise_sources(recordings),
        label_origins=accounting.amounts(
            *numbered(kept["label_origin"]), measurement(kept, "duration")
        ),
        build=replace(build, recipe=without_secrets(recipe), models=without_secrets(build.models)),
        remembered=without_secrets(choices.changes),
        shards=[],
        inputs_with_warnings=int(np.count_nonzero(pc.list_value_length(recordings["warnings"]))),
        warnings=without_secrets([*selection.warnings, *warnings]),
    )
    return summary, recordings


def held_out_transcripts(corpora: Sequence[str]) -> Hashes:
    """The hashes of the normalised transcripts in those corpora's test splits."""
    hashes = [np.empty(0, np.uint64)]
    for where in corpora:
        try:
            other = open_corpus(where)
        except UsageError as error:
            raise UsageError(f"exclude: {error}") from None
        if "test" not in other.splits:
            logger.warning("exclude: %s has no test split, so it removes nothing.", other.location)
        hashes.append(hashed(other.metadata("test", ["text_normalized"])["text_normalized"]))
    return np.concatenate(hashes)


def _delete_other_generations(corpus: Location, generation: str) -> None:
    files = [*(corpus / "data").files(), *(corpus / "rejected").files()]
    found = (_GENERATION_FOLDER.match(file.uri, len(corpus.uri) + 1) for file in files)
    for folder in {match[0] for match in found if match and not match[0].endswith(generation)}:
        (corpus / folder).delete()
