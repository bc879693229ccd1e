"""A job with one model: in this process, or on a Ray pool where that is faster."""

import contextlib
import ctypes
import gc
import os
import platform
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

from ray_pipeline.asr.models import is_folder
from ray_pipeline.cluster.environment import ALLOCATOR
from ray_pipeline.cluster.session import has_other_nodes, ray_session
from ray_pipeline.cluster.visibility import check_visible
from ray_pipeline.errors import VorbaError, explained
from ray_pipeline.flow.packs import MOST_PACK_BYTES, LoadStep, Pack, Step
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

    @property
    def name(self) -> str:
        return f"model {', '.join(self.models)}"


def run_job(job: ModelJob, resources: ResourceSettings, *, on_ray: bool) -> Iterator[Pack]:
    """Each finished pack; on Ray in any order, with an empty one while none is ready."""
    load = partial(_load_step, job.load, job.stage, keep_audio=job.commit is not None)
    return (_on_ray if on_ray else _here)(job, load, resources)


def asks_for_ray(resources: ResourceSettings) -> bool:
    is_sized = bool(resources.cpus) or resources.gpus is not None or resources.min_workers > 1
    return is_sized or has_other_nodes()


def gains_from_ray(seconds: Seconds) -> bool:
    """One process starts sooner, but it cannot fill many cores or decode as fast as a GPU reads."""
    if seconds <= CPU_PACK_S:
        return False
    import torch

    return seconds > GPU_PACK_S if torch.cuda.device_count() else _cores() > MOST_THREADS


def use_worker_allocator() -> None:
    """Give this process the allocator settings that Ray's workers start with, for good.

    glibc reads their variables only at start-up. The user's own values stay.
    """
    if platform.libc_ver()[0] == "glibc":
        for name in ALLOCATOR.keys() - os.environ.keys():
            value = min(int(ALLOCATOR[name]), _LARGEST_C_INT)
            ctypes.CDLL(None).mallopt(_MALLOPT_CODES[name], value)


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


def _here(job: ModelJob, load: LoadStep, resources: ResourceSettings) -> Iterator[Pack]:
    """A thread decodes the next pack while the model loads or runs."""
    packs = job.decode(job.items, resources.pack_s or CPU_PACK_S)
    step = None
    try:
        with ThreadPoolExecutor(1) as decoder:
            upcoming = decoder.submit(next, packs, None)
            step = load(min(MOST_THREADS, _cores()))
            while pack := upcoming.result():
                upcoming = decoder.submit(next, packs, None)
                pack = step(pack)
                yield job.commit(pack) if job.commit else pack
    except (VorbaError, OSError):
        raise
    except Exception as error:
        outcome = "stopped" if step else "did not load"
        raise VorbaError(f"{job.name} {outcome}: {explained(error)}") from error
    finally:
        step = None
        _free_memory()


def _free_memory() -> None:
    """The next model, or the next job's workers, will want the device."""
    gc.collect()  # a decoder and its recorded steps refer to each other
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()


def _on_ray(job: ModelJob, load: LoadStep, resources: ResourceSettings) -> Iterator[Pack]:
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
        graph = streams.through_pool(graph, {job.name: load}, plan.pools[0])
        if job.commit:
            graph = streams.committed(graph, job.commit, plan)
        try:
            with contextlib.closing(streams.results(graph)) as packs:
                for pack in packs:
                    if pack and pack.failure:
                        raise VorbaError(pack.failure)
                    yield pack or Pack()
        except ray.exceptions.RayError as error:
            raise VorbaError(f"{job.name} stopped: {streams.cause(error)}") from error
