"""`vorba import`: corpora that have labels already, into the corpus format."""

import itertools
import logging
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ray_pipeline.asr.models import is_hub_id, model_revision, portable_name
from ray_pipeline.cluster.session import cluster_address, ray_session
from ray_pipeline.cluster.visibility import check_visible
from ray_pipeline.corpus.files import Map, bounded_groups
from ray_pipeline.corpus.lock import corpus_lock
from ray_pipeline.corpus.store import BuildInfo, StageTime, WorkStore, claim_folder, load_build
from ray_pipeline.corpus.summary import Summary
from ray_pipeline.corpus.wording import counted
from ray_pipeline.errors import UsageError
from ray_pipeline.flow.import_jobs import Job, import_job, validating
from ray_pipeline.flow.one_model import asks_for_ray, gains_from_ray, run_job
from ray_pipeline.flow.packs import Pack
from ray_pipeline.flow.progress import OnProgress, progress_counter
from ray_pipeline.flow.publish import job_map, publish_built
from ray_pipeline.recipes.loading import with_overrides
from ray_pipeline.records import Recording, Seconds
from ray_pipeline.sources.folders import digest
from ray_pipeline.sources.labelled.listing import list_labelled
from ray_pipeline.sources.labelled.matching import match_audio, without_repeats
from ray_pipeline.sources.labelled.settings import ImportSettings
from ray_pipeline.storage import Location

logger = logging.getLogger(__name__)

_JOB_S = 900.0
_ROW_COST_S = 1.0  # opening and committing a clip takes as long as decoding this much audio


def import_corpus(
    sources: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str] | Location,
    settings: ImportSettings | None = None,
    *,
    overrides: Sequence[str] = (),
    prune: bool = False,
    on_progress: OnProgress | None = None,
) -> Summary:
    """Import and publish. Sources imported into `out` before stay there, unless `prune` is set."""
    started, corpus = time.monotonic(), Location.of(out)
    settings = with_overrides(settings or ImportSettings(), overrides)
    if (before := load_build(corpus)) and before.labels != "source":
        raise UsageError(f"{corpus} was made by `vorba build`; import into another folder")
    settings, info = _pinned(settings, before.models if before else {})
    listed = _list_sources([os.fspath(source) for source in sources], corpus, settings)
    claim_folder(corpus)
    with corpus_lock(corpus) as lock, job_map() as map:
        store = WorkStore(corpus, info.key)
        known, done = store.load_inventory(), store.finished()
        earlier = [] if prune else _from_other_sources(known, listed)
        # Finished rows of other sources need their audio no more; it may well be gone.
        settled = [row for row in earlier if row.reason or row.id in done]
        listed += [row for row in earlier if not (row.reason or row.id in done)]
        rows = list(without_repeats(match_audio(listed, known, map) + settled))
        store.save_inventory(rows)
        store.save_build(info)
        if waiting := [row for row in rows if not row.reason and row.id not in done]:
            logger.info("Importing %s", counted(len(waiting), "clip"))
            packs = _run(_jobs(waiting), store, settings, map)
            stages = _watched(packs, sum(row.duration or 0 for row in waiting), on_progress)
            store.save_build(replace(info, stages=stages, wall_s=time.monotonic() - started))
        return publish_built(corpus, settings, lock=lock, overrides=overrides)


def _pinned(
    settings: ImportSettings, earlier: Mapping[str, str | None]
) -> tuple[ImportSettings, BuildInfo]:
    """Fix the validator's revision, and name the work store by all that decides a stored clip."""
    deciding: list[object] = ["import", settings.language, settings.audio.model_dump()]
    models: dict[str, str | None] = {}
    if reader := settings.validator:
        name = portable_name(reader.model)
        models[name] = model_revision(name, reader.revision or earlier.get(name))
        reader = reader.model_copy(update={"model": name, "revision": models[name]})
        settings = settings.model_copy(update={"validator": reader})
        deciding.append(reader.model_dump(exclude={"model", "batch_size"}))
    recipe = settings.model_dump(mode="json")
    return settings, BuildInfo(recipe, digest(*deciding)[:16], models, labels="source")


def _list_sources(
    sources: Sequence[str], corpus: Location, settings: ImportSettings
) -> list[Recording]:
    on_cluster = cluster_address() is not None
    if on_cluster:  # a download is copied into the folder, for the workers to reach
        claim_folder(corpus)
    listed = [
        row
        for source in dict.fromkeys(sources)
        for row in list_labelled(source, settings.source, out=corpus, share_downloads=on_cluster)
    ]
    if on_cluster:
        files = [source for source in sources if not is_hub_id(source)]
        with ray_session():
            check_visible(files, outputs=[corpus], wait_s=settings.resources.wait_s)
    return listed


def _from_other_sources(known: Sequence[Recording], listed: Sequence[Recording]) -> list[Recording]:
    given = {row.found_on for row in listed}
    others = [row for row in known if row.found_on not in given]
    for source in dict.fromkeys(row.found_on for row in others):
        logger.info("Keeping what was imported from %s; --prune would drop it.", source)
    return others


def _run(jobs: list[Job], store: WorkStore, settings: ImportSettings, map: Map) -> Iterator[Pack]:
    if settings.validator:
        job = validating(jobs, store, settings, settings.validator)
        on_ray = asks_for_ray(settings.resources) or gains_from_ray(job.seconds)
        return run_job(job, settings.resources, on_ray=on_ray)
    return itertools.chain.from_iterable(map(partial(import_job, store, settings), jobs))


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


def _watched(
    packs: Iterable[Pack], total_s: Seconds, on_progress: OnProgress | None
) -> dict[str, StageTime]:
    advance = progress_counter(total_s, on_progress)
    done_s, busy_s = 0.0, defaultdict[str, float](float)
    for pack in packs:
        done_s += pack.audio_s
        for stage, span in pack.busy.items():
            busy_s[stage] += span.duration
        advance(pack.audio_s)
    return {stage: StageTime(done_s, seconds) for stage, seconds in busy_s.items()}
