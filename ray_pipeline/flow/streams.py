"""Packs streaming through Ray Data, one to a block: decoding, pools of models, committing."""

import queue
import threading
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa
import ray
import ray.data

from ray_pipeline.cluster.session import configure_ray_data
from ray_pipeline.errors import explained
from ray_pipeline.flow.packs import Decode, LoadStep, Pack, Step, from_block, to_block
from ray_pipeline.flow.plan import Plan, Pool
from ray_pipeline.flow.pools import pool_options, task_options

HEARTBEAT_S = 1.0
PACKS_AHEAD = 8  # per worker, in the object store
_ONE_ROW = {"batch_size": 1, "batch_format": "pyarrow"}


def decoded(jobs: Sequence[object], how: Decode, plan: Plan, pack_bytes: float) -> ray.data.Dataset:
    configure_ray_data()
    graph = ray.data.from_arrow([to_block(job) for job in jobs])
    context = graph.context
    context.raise_original_map_exception = True  # or every error reads "UDF failed"
    context.target_max_block_size = 1  # Ray would merge packs, and never splits them again
    # Decoding is far faster than any model, and would otherwise fill the object store.
    context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(
        object_store_memory=pack_bytes * PACKS_AHEAD * plan.workers * len(plan.pools)
    )
    options = task_options(plan, at_once=plan.decoders)
    return graph.map_batches(decode, fn_args=(how,), **_ONE_ROW, **options)


def through_pool(
    graph: ray.data.Dataset, models: Mapping[str, LoadStep], pool: Pool
) -> ray.data.Dataset:
    """Each worker loads all `models` and runs them in turn. The keys name them in an error."""
    arguments = (models, pool.threads)
    return graph.map_batches(
        Models, fn_constructor_args=arguments, **_ONE_ROW, **pool_options(pool)
    )


def committed(graph: ray.data.Dataset, how: Step, plan: Plan) -> ray.data.Dataset:
    return graph.map_batches(commit, fn_args=(how,), **_ONE_ROW, **task_options(plan))


# Ray's dashboard and metrics name its operators after these three.
def decode(block: pa.Table, how: Decode) -> Iterator[pa.Table]:
    yield from map(to_block, how(from_block(block)))


class Models:
    """One worker of a pool. It keeps nothing between packs but its models."""

    def __init__(self, models: Mapping[str, LoadStep], threads: int) -> None:
        # Ray builds and calls a worker on different threads. Each would get its own OpenMP team,
        # and with more of those threads than cores, OpenMP sleeps at every barrier.
        self._thread = ThreadPoolExecutor(1)
        self._step = self._thread.submit(_loaded, models, threads).result()

    def __call__(self, block: pa.Table) -> pa.Table:
        return to_block(self._thread.submit(self._step, from_block(block)).result())


def commit(block: pa.Table, how: Step) -> pa.Table:
    return to_block(how(from_block(block)))


def _loaded(models: Mapping[str, LoadStep], threads: int) -> Step:
    """The models as one step. One that does not load fails every pack: Ray would only log it."""
    steps: list[Step] = []
    failure = None
    for name, load in models.items():
        try:
            steps.append(load(threads))
        except Exception as error:
            failure = f"{name} did not load: {explained(error)}"
            break

    def run(pack: Pack) -> Pack:
        if pack.failure or failure:
            return replace(pack, pieces=(), failure=pack.failure or failure)
        for step in steps:
            pack = step(pack)
        return pack

    return run


def results(graph: ray.data.Dataset) -> Generator[Pack | None, None, None]:
    """Each finished pack, and None every second without one. Closing this stops the graph."""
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


def cause(error: ray.exceptions.RayError) -> str:
    """In one line, where Ray gives each worker's traceback."""
    return explained(getattr(error, "cause", error)).strip()[:300]
