"""The steps of the build graph, as they run in Ray's workers."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import ray

from ray_pipeline.audio.pieces import read_pieces
from ray_pipeline.cluster.metrics import record_rejects
from ray_pipeline.corpus.store import WorkStore
from ray_pipeline.errors import VorbaError, explained
from ray_pipeline.flow.attempts import (
    NOT_THE_INPUTS_FAULT,
    STRIKES,
    Attempts,
    Marker,
    Subject,
    deadline,
)
from ray_pipeline.flow.packs import (
    MOST_PACK_BYTES,
    Pack,
    Step,
    Work,
    piece_bytes,
)
from ray_pipeline.flow.pools import live_nodes
from ray_pipeline.flow.rejects import count_rejects
from ray_pipeline.flow.stages import Stage, finish, harmless_piece, load_stage
from ray_pipeline.recipes.recipe import Recipe
from ray_pipeline.records import Ending, Piece, Seconds


@dataclass(frozen=True)
class Job:
    """What every worker is told."""

    recipe: Recipe
    store: WorkStore
    attempts: Attempts
    pack_s: Seconds


def decode(group: Sequence[Work], job: Job) -> Iterator[Pack]:
    pack, since = Pack(), time.time()
    audio_s = size = 0.0
    for work, item in _decoded(group, job):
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
                yield pack.after("decode", since, pack.pieces)
                pack, since = Pack(), time.time()
                audio_s, size = item.duration, piece_bytes(item)
            pack = replace(pack, pieces=(*pack.pieces, item), alone=work.alone)
        pack = replace(pack, decoded_s=pack.decoded_s + item.duration)
    yield pack.after("decode", since, pack.pieces)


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
        yield group[0], explained(error)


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


def load_guarded(name: str, job: Job, threads: int) -> Step:
    return partial(_guarded, name, load_stage(name, job.recipe, threads), job=job)


def commit(pack: Pack, job: Job) -> Pack:
    """Measure and store a pack. What goes back to the driver holds no audio."""
    pack = _guarded("measure", lambda pieces: [finish(p, job.recipe) for p in pieces], pack, job)
    started = time.time()
    if not pack.failure:
        try:
            job.store.commit_many(pack.pieces, pack.endings)
            filters = job.recipe.filters.model_dump()
            record_rejects(count_rejects(pack.pieces, pack.endings, filters))
        except OSError as error:
            pack = replace(pack, failure=f"cannot write to {job.store.corpus}: {error}")
    bare = [Piece(p.recording_id, p.index, p.start, p.end) for p in pack.pieces]
    return pack.after("commit", started, bare)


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
                return pack.after(name, started, stage(pack.pieces))
            has_failed_here = True
    except NOT_THE_INPUTS_FAULT as error:
        return replace(pack, pieces=(), failure=f"the {name} stage failed: {explained(error)}")
    return replace(pack, pieces=())


def _check_health(stage: Stage, job: Job, *, may_restart: bool) -> None:
    """Before an input is blamed, the stage must get through two seconds of plain noise."""
    try:
        with deadline(job.attempts.deadline_s):
            stage([harmless_piece()])
    except Exception as error:
        if may_restart:  # a CUDA error spoils its process, and Ray starts a new one
            os._exit(1)
        raise VorbaError(f"it fails on any input: {explained(error)}") from error


def _own_node() -> str:
    return str(ray.get_runtime_context().get_node_id())
