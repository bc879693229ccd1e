"""The Ray Data graph of a job with one model: CPU tasks decode, and a pool runs the model."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import ray
import ray.data

from ray_pipeline.asr.models import PYTHON_PREFIX, is_hub_id
from ray_pipeline.cluster.session import configure_ray_data
from ray_pipeline.cluster.visibility import check_visible
from ray_pipeline.errors import VorbaError
from ray_pipeline.flow.graph import PACKS_AHEAD, results
from ray_pipeline.flow.one_model import Load
from ray_pipeline.flow.packs import MOST_PACK_BYTES, Pack, from_block, to_block
from ray_pipeline.flow.plan import Plan
from ray_pipeline.flow.pools import plan_for_cluster, pool_options, task_options
from ray_pipeline.recipes.resources import ResourceSettings

Decode = Callable[[Any], Iterator[Pack]]


def checked_plan(files: Sequence[str], models: Sequence[str], resources: ResourceSettings) -> Plan:
    """Raises unless every worker sees the files, and those models that are folders."""
    plan = plan_for_cluster(["model"], resources)
    folders = [name for name in models if not (is_hub_id(name) or name.startswith(PYTHON_PREFIX))]
    check_visible([*files, *folders], wait_s=resources.wait_s)
    return plan


def run_on_pool(
    jobs: Sequence[object], decode: Decode, load: Load, models: Sequence[str], plan: Plan
) -> Iterator[Pack]:
    """Each finished pack, in any order and without its audio; an empty one while none is ready.

    Call inside `ray_session`.
    """
    configure_ray_data()
    (pool,), name = plan.pools, ", ".join(models)
    graph = ray.data.from_arrow([to_block(job) for job in jobs])
    graph.context.target_max_block_size = 1  # a block per pack, so that packs spread over the pool
    graph.context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(
        object_store_memory=MOST_PACK_BYTES * PACKS_AHEAD * pool.size // 2
    )
    one_row: dict[str, Any] = {"batch_size": 1, "batch_format": "pyarrow"}
    graph = graph.map_batches(
        _decode, fn_args=(decode,), **one_row, **task_options(plan, at_once=plan.decoders)
    ).map_batches(
        _Worker,
        fn_constructor_args=(load, name, pool.threads),
        **one_row,
        **pool_options(pool),
    )
    try:
        with contextlib.closing(results(graph)) as packs:
            for pack in packs:
                if pack and pack.failure:
                    raise VorbaError(pack.failure)
                yield pack or Pack()
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", error)
        detail = f"{type(cause).__name__}: {str(cause).strip()[:300]}"
        raise VorbaError(f"the workers of {name} stopped ({detail})") from error


def _decode(block: pa.Table, decode: Decode) -> Iterator[pa.Table]:
    yield from map(to_block, decode(from_block(block)))


class _Worker:
    def __init__(self, load: Load, name: str, threads: int) -> None:
        self._failure = None
        try:
            self._stage = load(threads)
        except Exception as error:  # Ray would only log it, and start another worker
            self._failure = f"model {name} did not load: {error}"

    def __call__(self, block: pa.Table) -> pa.Table:
        if self._failure:
            return to_block(Pack(failure=self._failure))
        pack: Pack = from_block(block)
        pieces = self._stage(pack.pieces) if pack.pieces else []
        return to_block(replace(pack, pieces=tuple(replace(p, sound=None) for p in pieces)))
