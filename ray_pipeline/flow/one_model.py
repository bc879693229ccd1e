"""A job with one model: in this process, or on a Ray pool where that is faster."""

import contextlib
import ctypes
import os
import platform
import sys
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

from ray_pipeline.asr.models import is_folder
from ray_pipeline.cluster.environment import ALLOCATOR
from ray_pipeline.cluster.session import has_other_nodes, ray_session
from ray_pipeline.cluster.visibility import check_visible
from ray_pipeline.errors import VorbaError
from ray_pipeline.flow.packs import MOST_PACK_BYTES, LoadStep, Pack, Step, loaded
from ray_pipeline.flow.plan import CPU_PACK_S, GPU_PACK_S, MOST_THREADS
from ray_pipeline.flow.stages import Stage
from ray_pipeline.recipes.resources import ResourceSettings
from ray_pipeline.records import Seconds

Load: TypeAlias = Callable[[int], Stage]  # given its threads

_MALLOPT_CODES = {"MALLOC_TRIM_THRESHOLD_": -1, "MALLOC_MMAP_MAX_": -4, "MALLOC_ARENA_MAX": -8}
_LARGEST_C_INT = 2**31 - 1


@dataclass(frozen=True)
class ModelJob:
    """`load`, `decode` and `commit` may be sent to workers, so they must pickle."""

    load: Load
    models: Sequence[str]  # the names of what `load` loads
    items: Sequence[Any]  # what there is to decode
    files: Sequence[str]  # where they lie
    seconds: Seconds
    # Both take items and the length of a pack. Each group is the work of one decoding task.
    group: Callable[[Sequence[Any], Seconds], Sequence[Sequence[Any]]]
    decode: Callable[[Sequence[Any], Seconds], Iterator[Pack]]
    commit: Step | None = None  # without it, the pieces come back with no audio
    stage: str = "model"  # its name in timings and metrics


def run_job(job: ModelJob, resources: ResourceSettings) -> Iterator[Pack]:
    """Each finished pack, in any order. An empty one says only that time has passed."""
    load = partial(_load_step, job.load, job.stage, keep_audio=job.commit is not None)
    models = {f"model {', '.join(job.models)}": load}
    run = _on_ray if uses_ray(job.seconds, resources) else _here
    with contextlib.closing(run(job, models, resources)) as packs:
        for pack in packs:
            if pack.failure:
                raise VorbaError(pack.failure)
            yield pack


def use_worker_allocator() -> None:
    """Give this process the allocator settings that Ray's workers start with, for good.

    glibc reads their variables only at start-up. The user's own values stay.
    """
    if platform.libc_ver()[0] == "glibc":
        for name in ALLOCATOR.keys() - os.environ.keys():
            value = min(int(ALLOCATOR[name]), _LARGEST_C_INT)
            ctypes.CDLL(None).mallopt(_MALLOPT_CODES[name], value)


def uses_ray(seconds: Seconds, resources: ResourceSettings) -> bool:
    """One process starts sooner, but it cannot fill many cores or decode as fast as a GPU reads."""
    if has_other_nodes() or resources.cpus or resources.gpus is not None:
        return True
    if seconds <= CPU_PACK_S:
        return False
    import torch

    return seconds > GPU_PACK_S if torch.cuda.device_count() else _cores() > MOST_THREADS


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _load_step(load: Load, name: str, threads: int, *, keep_audio: bool) -> Step:
    stage = load(threads)

    def run(pack: Pack) -> Pack:
        started = time.time()
        pieces = stage(pack.pieces) if pack.pieces else []
        left = pieces if keep_audio else [replace(piece, sound=None) for piece in pieces]
        return pack.after(name, started, left)

    return run


def _here(
    job: ModelJob, models: Mapping[str, LoadStep], resources: ResourceSettings
) -> Generator[Pack, None, None]:
    """A thread decodes the next pack while the model loads or runs."""
    packs = job.decode(job.items, resources.pack_s or CPU_PACK_S)
    with ThreadPoolExecutor(1) as decoder:
        upcoming = decoder.submit(next, packs, None)
        step = loaded(models, min(MOST_THREADS, _cores()))
        while pack := upcoming.result():
            upcoming = decoder.submit(next, packs, None)
            pack = step(pack)
            yield job.commit(pack) if job.commit else pack


def _on_ray(
    job: ModelJob, models: Mapping[str, LoadStep], resources: ResourceSettings
) -> Generator[Pack, None, None]:
    with ray_session():
        import ray

        from ray_pipeline.flow import streams
        from ray_pipeline.flow.pools import plan_for_cluster

        plan = plan_for_cluster([job.stage], resources)
        check_visible([*job.files, *filter(is_folder, job.models)], wait_s=resources.wait_s)
        pack_s, decode = resources.pack_s or plan.pack_s(job.seconds), job.decode
        graph = streams.decoded(
            job.group(job.items, pack_s),
            lambda items: decode(items, pack_s),
            plan,
            MOST_PACK_BYTES // 2,
        )
        graph = streams.through_pool(graph, models, plan.pools[0])
        if job.commit:
            graph = streams.committed(graph, job.commit, plan)
        try:
            with contextlib.closing(streams.results(graph)) as packs:
                yield from (pack or Pack() for pack in packs)
        except ray.exceptions.RayError as error:
            names = ", ".join(job.models)
            raise VorbaError(f"the workers of {names} stopped ({streams.cause(error)})") from error
