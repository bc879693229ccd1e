"""The steps of the build graph, as they run in Ray's workers."""

import math
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import ray

from ray_pipeline.audio.pieces import read_pieces
from ray_pipeline.cluster.metrics import record_rejects, record_stage
from ray_pipeline.corpus.store import WorkStore
from ray_pipeline.errors import VorbaError
from ray_pipeline.flow.attempts import (
    NOT_THE_INPUTS_FAULT,
    STRIKES,
    Attempts,
    Marker,
    Subject,
    deadline,
)
from ray_pipeline.flow.packs import MOST_PACK_BYTES, Pack, Work, from_block, piece_bytes, to_block
from ray_pipeline.flow.plan import Pool
from ray_pipeline.flow.pools import live_nodes
from ray_pipeline.flow.rejects import count_rejects
from ray_pipeline.flow.stages import Stage, finish, load_stage
from ray_pipeline.recipes.recipe import Recipe
from ray_pipeline.records import SAMPLE_RATE, Clip, Ending, Piece, Seconds, Sound, Span


@dataclass(frozen=True)
class Job:
    """What every worker is told."""

    recipe: Recipe
    store: WorkStore
    attempts: Attempts
    pack_s: Seconds


def decode(block: pa.Table, job: Job) -> Iterator[pa.Table]:
    pack, since = Pack(), time.time()
    audio_s = size = 0.0
    for work, item in _decoded(from_block(block), job):
        if isinstance(item, str):
            pack = replace(pack, notices=(*pack.notices, item))
            continue
        if isinstance(item, Ending):
            pack = replace(pack, endings=(*pack.endings, item))
            continue
        if item.index in work.committed and work.includes(item):
            pack = replace(pack, skipped_s=pack.skipped_s + item.duration)
        elif work.includes(item):
            audio_s, size = audio_s + item.duration, size + piece_bytes(item)
            if pack.pieces and (audio_s > job.pack_s or size > MOST_PACK_BYTES or work.alone):
                yield to_block(_timed(pack, "decode", since, pack.pieces))
                pack, since = Pack(), time.time()
                audio_s, size = item.duration, piece_bytes(item)
            pack = replace(pack, pieces=(*pack.pieces, item), alone=work.alone)
        pack = replace(pack, decoded_s=pack.decoded_s + item.duration)
    yield to_block(_timed(pack, "decode", since, pack.pieces))


def _decoded(group: Sequence[Work], job: Job) -> Iterator[tuple[Work, Piece | Ending | str]]:
    """Each recording's pieces and ending, once, however many tries the group takes."""
    subjects = tuple(Subject(work.recording.id) for work in group)
    fresh, sent = Marker("decode", subjects, group[0].alone), 0
    try:
        while len((marker := job.attempts.strikes(fresh, live_nodes)).strikes) < STRIKES:
            with job.attempts.attempt(marker, _own_node()):
                items = ((work, item) for work in group for item in _items(work, job))
                for count, pair in enumerate(items, start=1):
                    if count > sent:
                        sent = count
                        yield pair
                return
    except NOT_THE_INPUTS_FAULT as error:
        yield group[0], _explained(error)


def _items(work: Work, job: Job) -> Iterator[Piece | Ending | str]:
    items = read_pieces(work.recording, job.recipe.audio)
    last_s = work.within[-1].end if work.within else math.inf
    try:
        while True:
            with deadline(job.attempts.deadline_s):  # not while waiting for the models
                item = next(items, None)
            if item is None or (isinstance(item, Piece) and item.start >= last_s):
                return
            yield item
    except OSError as error:
        yield f"{work.recording.uri} could not be read: {error.strerror or error}"


class Models:
    """One worker of a pool. It keeps nothing between packs but its models."""

    def __init__(self, job: Job, pool: Pool) -> None:
        self._job = job
        self._stages: dict[str, Stage] = {}
        self._failure: str | None = None
        # Ray builds and calls a worker on different threads. Each would get its own OpenMP team,
        # and with more of those threads than cores, OpenMP sleeps at every barrier.
        self._thread = ThreadPoolExecutor(1)
        self._thread.submit(self._load, pool).result()

    def __call__(self, block: pa.Table) -> pa.Table:
        return to_block(self._thread.submit(self._run, from_block(block)).result())

    def _load(self, pool: Pool) -> None:
        try:
            for name in pool.stages:
                self._stages[name] = load_stage(name, self._job.recipe, pool.threads)
        except Exception as error:  # as a result it reaches the user; raised, it is only logged
            self._failure = f"the model of the {name} stage did not load: {_explained(error)}"

    def _run(self, pack: Pack) -> Pack:
        pack = replace(pack, failure=pack.failure or self._failure)
        for name, stage in self._stages.items():
            pack = _guarded(name, stage, pack, self._job)
        return pack


def commit(block: pa.Table, job: Job) -> pa.Table:
    """Measure and store a pack. What goes back to the driver holds no audio."""
    pack = _guarded(
        "measure", lambda pieces: [finish(p, job.recipe) for p in pieces], from_block(block), job
    )
    started = time.time()
    if not pack.failure:
        try:
            job.store.commit_many(pack.pieces, pack.endings)
            filters = job.recipe.filters.model_dump()
            record_rejects(count_rejects(pack.pieces, pack.endings, filters))
        except OSError as error:
            pack = replace(pack, failure=f"cannot write to {job.store.corpus}: {error}")
    bare = [Piece(p.recording_id, p.index, p.start, p.end) for p in pack.pieces]
    return to_block(_timed(pack, "commit", started, bare))


def _timed(pack: Pack, stage: str, started: float, pieces: Iterable[Piece]) -> Pack:
    pack = pack.after(stage, started, pieces)
    record_stage(stage, pack.audio_in(stage), pack.busy[stage].duration)
    return pack


def _guarded(name: str, stage: Stage, pack: Pack, job: Job) -> Pack:
    """The pack after a stage. One that fails twice goes on empty, and its marker stays."""
    if pack.failure or not pack.pieces:
        return replace(pack, pieces=())
    subjects = tuple(Subject(p.recording_id, p.index, p.start, p.end) for p in pack.pieces)
    fresh, has_failed_here = Marker(name, subjects, pack.alone), False
    try:
        while len((marker := job.attempts.strikes(fresh, live_nodes)).strikes) < STRIKES:
            if marker.strikes:
                _check_health(stage, job, may_restart=has_failed_here)
            with job.attempts.attempt(marker, _own_node()), deadline(job.attempts.deadline_s):
                started = time.time()
                return _timed(pack, name, started, stage(pack.pieces))
            has_failed_here = True
    except NOT_THE_INPUTS_FAULT as error:
        return replace(pack, pieces=(), failure=f"the {name} stage failed: {_explained(error)}")
    return replace(pack, pieces=())


def _check_health(stage: Stage, job: Job, *, may_restart: bool) -> None:
    """Before an input is blamed, the stage must get through two seconds of plain noise."""
    noise = np.random.default_rng(0).integers(-300, 300, 2 * SAMPLE_RATE, np.int16)
    clip = Clip(0.0, 2.0, "da", first_reading="da")
    harmless = Piece("", 0, 0.0, 2.0, Sound(noise, SAMPLE_RATE), (Span(0.0, 2.0),), clips=(clip,))
    try:
        with deadline(job.attempts.deadline_s):
            stage([harmless])
    except Exception as error:
        if may_restart:  # a CUDA error spoils its process, and Ray starts a new one
            os._exit(1)
        raise VorbaError(f"it fails on any input: {_explained(error)}") from error


def _explained(error: BaseException) -> str:
    return str(error) if isinstance(error, VorbaError) else f"{type(error).__name__}: {error}"


def _own_node() -> str:
    return str(ray.get_runtime_context().get_node_id())
