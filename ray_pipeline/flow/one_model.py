"""Recordings through one model, with no corpus: in this process, or on a Ray pool."""

import ctypes
import functools
import os
import platform
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeAlias

from ray_pipeline.audio.pieces import read_pieces
from ray_pipeline.audio.settings import AudioSettings
from ray_pipeline.cluster.environment import ALLOCATOR
from ray_pipeline.cluster.session import cluster_address, ray_session
from ray_pipeline.flow.packs import Pack, Work, grouped
from ray_pipeline.flow.plan import CPU_PACK_S, MOST_THREADS
from ray_pipeline.flow.progress import OnProgress, Progress
from ray_pipeline.flow.stages import Stage
from ray_pipeline.recipes.resources import ResourceSettings
from ray_pipeline.records import Ending, Piece, Recording, Seconds

Load: TypeAlias = Callable[[int], Stage]  # given its threads; it must pickle

_MALLOPT_CODES = {"MALLOC_TRIM_THRESHOLD_": -1, "MALLOC_MMAP_MAX_": -4, "MALLOC_ARENA_MAX": -8}
_LARGEST_C_INT = 2**31 - 1


def use_worker_allocator() -> None:
    """Give this process the allocator settings that Ray's workers start with, for good.

    glibc reads their variables only at start-up. The user's own values stay.
    """
    if platform.libc_ver()[0] == "glibc":
        for name in ALLOCATOR.keys() - os.environ.keys():
            value = min(int(ALLOCATOR[name]), _LARGEST_C_INT)
            ctypes.CDLL(None).mallopt(_MALLOPT_CODES[name], value)


def run_model(
    recordings: Sequence[Recording],
    load: Load,
    models: Sequence[str],
    audio: AudioSettings,
    resources: ResourceSettings,
    on_progress: OnProgress | None = None,
) -> Iterator[tuple[Recording, list[Piece], Ending]]:
    """Each recording as soon as it is whole, with its pieces in order and without their audio.

    `models` are the names of what `load` loads. A rejected row has no pieces.
    """
    for row in recordings:
        if row.reason:
            yield row, [], Ending(row.id, 0, 0.0, row.warnings, row.reason, row.detail)
    rows = {row.id: row for row in recordings if not row.reason}
    work = [Work(row) for row in rows.values()]
    if not work:
        return
    # One device is as fast without Ray, and starts sooner.
    if cluster_address() or resources.cpus or resources.gpus is not None:
        packs = _on_ray(work, load, models, audio, resources)
    else:
        packs = _here(work, load, audio, resources.pack_s or CPU_PACK_S)
    advance = progress_counter(sum(each.seconds for each in work), on_progress)
    pieces: dict[str, dict[int, Piece]] = defaultdict(dict)
    endings: dict[str, Ending] = {}
    for pack in packs:
        advance(pack.audio_s)
        for piece in pack.pieces:
            pieces[piece.recording_id][piece.index] = replace(piece, sound=None)
        endings |= {ending.recording_id: ending for ending in pack.endings}
        for key in [key for key, ending in endings.items() if len(pieces[key]) >= ending.pieces]:
            whole = pieces.pop(key)
            yield rows[key], [whole[index] for index in sorted(whole)], endings.pop(key)


def progress_counter(total_s: Seconds, on_progress: OnProgress | None) -> Callable[[Seconds], None]:
    """A function to call with each further stretch of audio that is done."""
    done_s, started = 0.0, time.monotonic()

    def advance(seconds: Seconds) -> None:
        nonlocal done_s
        done_s += seconds
        if on_progress:
            on_progress(Progress(done_s, max(done_s, total_s), time.monotonic() - started))

    return advance


def _decode(work: Iterable[Work], audio: AudioSettings, pack_s: Seconds) -> Iterator[Pack]:
    pieces: list[Piece] = []
    endings: list[Ending] = []
    seconds = 0.0
    for each in work:
        for item in read_pieces(each.recording, audio):
            if isinstance(item, Ending):
                endings.append(item)
                continue
            if pieces and seconds + item.duration > pack_s:
                yield Pack(tuple(pieces), tuple(endings))
                pieces, endings, seconds = [], [], 0.0
            pieces.append(item)
            seconds += item.duration
    yield Pack(tuple(pieces), tuple(endings))


def _here(
    work: Sequence[Work], load: Load, audio: AudioSettings, pack_s: Seconds
) -> Iterator[Pack]:
    """A thread decodes the next pack while the model loads or runs."""
    packs = _decode(work, audio, pack_s)
    with ThreadPoolExecutor(1) as decoder:
        upcoming = decoder.submit(next, packs, None)
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
        stage = load(min(MOST_THREADS, cores or 1))
        while pack := upcoming.result():
            upcoming = decoder.submit(next, packs, None)
            yield replace(pack, pieces=tuple(stage(pack.pieces) if pack.pieces else ()))


def _on_ray(
    work: Sequence[Work],
    load: Load,
    models: Sequence[str],
    audio: AudioSettings,
    resources: ResourceSettings,
) -> Iterator[Pack]:
    with ray_session():
        from ray_pipeline.flow.one_model_pool import checked_plan, run_on_pool

        plan = checked_plan([each.recording.uri for each in work], models, resources)
        pack_s = resources.pack_s or plan.pack_s(sum(each.seconds for each in work))
        decode = functools.partial(_decode, audio=audio, pack_s=pack_s)
        yield from run_on_pool(grouped(work, pack_s), decode, load, models, plan)
