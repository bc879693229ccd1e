"""The Ray Data graph of `transcribe` and `evaluate`: CPU tasks decode, and one pool reads."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import ray
import ray.data

from ray_pipeline.asr.models import PYTHON_PREFIX, is_hub_id
from ray_pipeline.asr.protocol import Reader
from ray_pipeline.asr.readers import load_reader
from ray_pipeline.asr.settings import ReaderSettings
from ray_pipeline.cluster.session import configure_ray_data
from ray_pipeline.cluster.visibility import check_visible
from ray_pipeline.errors import VorbaError
from ray_pipeline.flow.graph import PACKS_AHEAD, results
from ray_pipeline.flow.packs import MOST_PACK_BYTES, Pack, from_block, to_block
from ray_pipeline.flow.plan import Plan
from ray_pipeline.flow.pools import pool_options, task_options
from ray_pipeline.recipes.resources import ResourceSettings
from ray_pipeline.records import Piece

Decode = Callable[[Any], Iterator[Pack]]
Read = Callable[[Sequence[Piece], Reader], list[Piece]]


def check_inputs(files: Sequence[str], reader: ReaderSettings, resources: ResourceSettings) -> None:
    """Raise unless every worker sees the files, and the model if it is a folder."""
    is_named = is_hub_id(reader.model) or reader.model.startswith(PYTHON_PREFIX)
    check_visible([*files, *([] if is_named else [reader.model])], wait_s=resources.wait_s)


def read_on_pool(
    jobs: Sequence[object],
    decode: Decode,
    read: Read,
    reader: ReaderSettings,
    language: str,
    plan: Plan,
) -> Iterator[Pack]:
    """Each pack once read, in any order and without its audio; an empty one while none is ready.

    Call inside `ray_session`.
    """
    configure_ray_data()
    (pool,) = plan.pools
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
        fn_constructor_args=(read, reader, language, pool.threads),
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
        raise VorbaError(f"reading with {reader.model} stopped ({detail})") from error


def _decode(block: pa.Table, decode: Decode) -> Iterator[pa.Table]:
    yield from map(to_block, decode(from_block(block)))


class _Worker:
    def __init__(self, read: Read, settings: ReaderSettings, language: str, threads: int) -> None:
        self._read, self._failure = read, None
        try:
            self._reader = load_reader(settings, language, threads=threads)
        except Exception as error:  # Ray would only log it, and start another worker
            self._failure = f"model {settings.model} did not load: {error}"

    def __call__(self, block: pa.Table) -> pa.Table:
        if self._failure:
            return to_block(Pack(failure=self._failure))
        pack: Pack = from_block(block)
        pieces = self._read(pack.pieces, self._reader) if pack.pieces else []
        return to_block(replace(pack, pieces=tuple(replace(p, sound=None) for p in pieces)))
