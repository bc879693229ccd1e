"""`vorba import`: corpora that have labels already, into the corpus format."""

import itertools
import logging
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from ray_pipeline.asr.models import model_revision, portable_name
from ray_pipeline.cluster.session import cluster_address, ray_session
from ray_pipeline.corpus.files import bounded_groups
from ray_pipeline.corpus.lock import corpus_lock
from ray_pipeline.corpus.store import BuildInfo, StageTime, WorkStore, claim_folder, load_build
from ray_pipeline.corpus.summary import Summary
from ray_pipeline.errors import UsageError
from ray_pipeline.flow.import_jobs import Job, Tally, import_job, validated_jobs
from ray_pipeline.flow.publish import job_map, publish_built
from ray_pipeline.recipes.loading import with_overrides
from ray_pipeline.records import Recording
from ray_pipeline.sources.folders import digest
from ray_pipeline.sources.labelled.listing import list_labelled
from ray_pipeline.sources.labelled.matching import match_audio, without_repeats
from ray_pipeline.sources.labelled.settings import ImportSettings
from ray_pipeline.storage import Location

logger = logging.getLogger(__name__)

_JOB_S = 900.0
_ROW_COST_S = 1.0  # opening and committing a clip takes as long as decoding this much audio
_REPORT_EVERY_S = 15.0


def import_corpus(
    sources: Sequence[str],
    out: str | os.PathLike[str] | Location,
    settings: ImportSettings | None = None,
    *,
    overrides: Sequence[str] = (),
    prune: bool = False,
) -> Summary:
    """Import and publish. Sources imported into `out` before stay there, unless `prune` is set."""
    started, corpus = time.monotonic(), Location.of(out)
    settings = with_overrides(settings or ImportSettings(), overrides)
    models: dict[str, str | None] = {}
    if validator := settings.validator:
        models[validator.model] = model_revision(validator.model, validator.revision)
        validator = validator.model_copy(update={"model": portable_name(validator.model)})
    on_cluster = cluster_address() is not None
    if on_cluster:  # downloads are copied into the folder
        claim_folder(corpus)
    listed = [
        row
        for source in dict.fromkeys(sources)
        for row in list_labelled(source, settings.source, out=corpus, share_downloads=on_cluster)
    ]
    claim_folder(corpus)
    with corpus_lock(corpus) as lock, job_map() as map:
        if (before := load_build(corpus)) and before.labels != "source":
            raise UsageError(f"{corpus} was made by `vorba build`; import into another folder")
        reader = validator and validator.model_dump(exclude={"model", "batch_size"})
        key = digest(
            "import", settings.language, settings.audio.model_dump(), reader, *models.values()
        )[:16]
        store = WorkStore(corpus, key)
        known, done = store.load_inventory(), store.finished()
        earlier = [] if prune else _from_other_sources(known, listed)
        # Finished rows of other sources need their audio no more; it may well be gone.
        settled = [row for row in earlier if row.reason or row.id in done]
        listed += [row for row in earlier if not (row.reason or row.id in done)]
        rows = list(without_repeats(match_audio(listed, known, map) + settled))
        store.save_inventory(rows)
        info = BuildInfo(settings.model_dump(mode="json"), key, models, labels="source")
        store.save_build(info)

        if waiting := [row for row in rows if not row.reason and row.id not in done]:
            jobs, work = _jobs(waiting), settings.model_copy(update={"validator": validator})
            if validator:
                with ray_session():
                    stage = _watched(validated_jobs(jobs, store, work), len(waiting))
            else:
                stage = _watched(map(partial(import_job, store, work), jobs), len(waiting))
            wall_s = time.monotonic() - started
            store.save_build(replace(info, stages=stage, wall_s=wall_s))
        return publish_built(corpus, settings, lock=lock, overrides=overrides)


def _from_other_sources(known: Sequence[Recording], listed: Sequence[Recording]) -> list[Recording]:
    given = {row.found_on for row in listed}
    others = [row for row in known if row.found_on not in given]
    for source in dict.fromkeys(row.found_on for row in others):
        logger.info("Keeping what was imported from %s; --prune would drop it.", source)
    return others


def _jobs(rows: Sequence[Recording]) -> list[Job]:
    """The segments of one file stay together and in order, so that it is decoded once."""
    first_name: dict[str | None, str] = {}
    for row in rows:
        first_name.setdefault(row.sha256, row.uri)
    ordered = sorted(
        rows, key=lambda r: (first_name[r.sha256], r.chapter.start if r.chapter else -1)
    )
    files = (list(same) for _, same in itertools.groupby(ordered, key=lambda row: row.sha256))
    groups = bounded_groups(
        files, lambda same: sum((row.duration or 0) + _ROW_COST_S for row in same), _JOB_S
    )
    return [list(itertools.chain.from_iterable(group)) for group in groups]


def _watched(tallies: Iterable[Tally], total: int) -> dict[str, StageTime]:
    logger.info("Importing %d clips", total)
    rows, audio_s, busy_s, reported = 0, 0.0, dict[str, float](), time.monotonic()
    for tally in tallies:
        rows, audio_s = rows + tally.rows, audio_s + tally.audio_s
        for stage, seconds in tally.busy_s.items():
            busy_s[stage] = busy_s.get(stage, 0.0) + seconds
        if time.monotonic() - reported > _REPORT_EVERY_S:
            logger.info("%d of %d clips, %.2f h of audio", rows, total, audio_s / 3600)
            reported = time.monotonic()
    return {stage: StageTime(audio_s, seconds) for stage, seconds in busy_s.items()}
