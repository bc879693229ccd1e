"""The build's Ray Data graph, and one watched pass through it."""

import queue
import threading
from collections.abc import Generator, Sequence

import ray
import ray.data

from ray_pipeline.cluster.session import configure_ray_data
from ray_pipeline.flow.packs import Pack, Work, from_block, grouped, to_block
from ray_pipeline.flow.plan import Plan
from ray_pipeline.flow.pools import pool_options, task_options
from ray_pipeline.flow.workers import Job, Models, commit, decode
from ray_pipeline.records import SAMPLE_RATE

HEARTBEAT_S = 1.0
PACKS_AHEAD = 8  # per worker, in the object store
_ONE_ROW = {"batch_size": 1, "batch_format": "pyarrow"}


def build_graph(work: Sequence[Work], job: Job, plan: Plan) -> ray.data.Dataset:
    """decode -> [diarize] -> transcribe and cut -> [validate] -> measure and commit"""
    configure_ray_data()
    graph = ray.data.from_arrow([to_block(group) for group in grouped(work, job.pack_s)])
    _one_pack_per_block(graph.context, job, plan)
    graph = graph.map_batches(
        decode, fn_args=(job,), **_ONE_ROW, **task_options(plan, at_once=plan.decoders)
    )
    for pool in plan.pools:
        graph = graph.map_batches(
            Models, fn_constructor_args=(job, pool), **_ONE_ROW, **pool_options(pool)
        )
    return graph.map_batches(commit, fn_args=(job,), **_ONE_ROW, **task_options(plan))


def _one_pack_per_block(context: ray.data.DataContext, job: Job, plan: Plan) -> None:
    context.target_max_block_size = 1  # Ray would merge packs, and never splits them again
    context.execution_no_progress_timeout_s = -1  # the caller knows what is slow, and says where
    # Decoding is far faster than any model, and would otherwise fill the object store.
    pack_bytes = 2 * SAMPLE_RATE * max(job.pack_s, job.recipe.audio.piece_max_s)
    pack_bytes *= 4 if job.recipe.audio.keep_source_rate else 1
    context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(
        object_store_memory=pack_bytes * PACKS_AHEAD * plan.workers * len(plan.pools)
    )


def results(graph: ray.data.Dataset) -> Generator[Pack | None, None, None]:
    """Each committed pack, and None every second without one. Closing this stops the graph."""
    arrived: queue.SimpleQueue[Pack | Exception | None] = queue.SimpleQueue()
    # Ray has no public way to stop a running graph, whose workers would keep their devices.
    executor = graph._create_executor()
    bundles = graph._build_bundle_iterator(executor)

    def consume() -> None:
        try:
            for bundle in bundles:
                for block in ray.get(list(bundle.block_refs)):
                    for row in range(block.num_rows):
                        arrived.put(from_block(block.slice(row, 1)))
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    consumer = threading.Thread(target=consume, daemon=True)
    consumer.start()
    try:
        while True:
            try:
                item = arrived.get(timeout=HEARTBEAT_S)
            except queue.Empty:
                yield None
                continue
            if item is None:
                return
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        executor.shutdown(force=True)
        consumer.join(timeout=10)
