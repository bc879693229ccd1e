"""One worker's batches, in the order of the plan, decoded ahead of it by Ray Data."""

import contextlib
import itertools
import pickle
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import ray.data

from ray_pipeline.cluster.session import configure_ray_data
from ray_pipeline.errors import VorbaError
from ray_pipeline.flow.pools import RETRIES
from ray_pipeline.records import SAMPLE_RATE, Pcm
from ray_pipeline.training.decoding import addresses, read_clips
from ray_pipeline.training.plan import Batching, ClipIndex, Indices, PlannedStep

TASK_CPUS = 0.5
WINDOWS_A_DATASET = 512  # at least, in whole epochs: starting a Dataset takes a moment
STEPS_AHEAD = 4

Decoded = tuple[Sequence[Pcm], Sequence[str]]
LoadedStep = tuple[PlannedStep, list[Decoded]]  # a batch for each of the worker's lanes


@dataclass(frozen=True)
class Stream:
    index: ClipIndex
    batching: Batching
    lanes: range
    decoders: int


@contextlib.contextmanager
def open_stream(stream: Stream, steps: Iterable[PlannedStep]) -> Iterator[Iterator[LoadedStep]]:
    """Decoding starts at once, and so overlaps the loading of the model."""
    loaded = _load(stream, steps)
    with ThreadPoolExecutor(1) as thread:
        ahead = deque(thread.submit(next, loaded, None) for _ in range(STEPS_AHEAD))

        def take() -> LoadedStep | None:
            ahead.append(thread.submit(next, loaded, None))
            return ahead.popleft().result()

        try:
            yield iter(take, None)
        finally:
            for future in ahead:
                future.cancel()
            thread.submit(loaded.close)


def _load(stream: Stream, steps: Iterable[PlannedStep]) -> Generator[LoadedStep]:
    for stretch, windows in _stretches(steps, stream.lanes):
        arriving = _decode_all(stream, windows)
        ready: dict[int, deque[Decoded]] = {lane: deque() for lane in stream.lanes}
        for step in stretch:
            for batches in ready.values():
                if not batches:  # windows arrive in the order in which they are first needed
                    batches.extend(next(arriving))
            yield step, [batches.popleft() for batches in ready.values()]
        deque(arriving, maxlen=0)  # lets the Dataset finish


def _stretches(
    steps: Iterable[PlannedStep], lanes: range
) -> Iterator[tuple[list[PlannedStep], list[list[Indices]]]]:
    """Runs of steps, with their batches grouped by the window that each lane reads them from."""
    stretch: list[PlannedStep] = []
    windows: list[list[Indices]] = []
    for _, epoch in itertools.groupby(steps, lambda step: step.epoch):
        current: dict[tuple[int, int], list[Indices]] = {}
        for step in epoch:
            stretch.append(step)
            for lane in lanes:
                batch = step.batches[lane]
                current.setdefault((lane, batch.window), []).append(batch.clips)
        windows += current.values()
        if len(windows) >= WINDOWS_A_DATASET:
            yield stretch, windows
            stretch, windows = [], []
    if stretch:
        yield stretch, windows


def _decode_all(stream: Stream, windows: list[list[Indices]]) -> Iterator[list[Decoded]]:
    requests = [pickle.dumps(addresses(stream.index, np.concatenate(w))) for w in windows]
    configure_ray_data()
    source = ray.data.from_items(requests, override_num_blocks=len(requests))
    _configure(source.context, stream)
    dataset = source.map_batches(
        _decode,
        batch_size=None,
        batch_format="pyarrow",
        compute=ray.data.TaskPoolStrategy(size=stream.decoders),
        num_cpus=TASK_CPUS,
        max_retries=RETRIES,
    )
    tables = dataset.iter_batches(batch_size=1, batch_format="pyarrow", prefetch_batches=0)
    for batches, table in zip(windows, tables, strict=True):
        if "error" in table.column_names:
            raise VorbaError(table["error"][0].as_py())
        clips = np.split(table["pcm"][0].values.to_numpy(), table["ends"][0].as_py()[:-1])
        texts = table["texts"][0].as_py()
        bounds = itertools.pairwise(np.cumsum([0, *map(len, batches)]))
        yield [(clips[first:last], texts[first:last]) for first, last in bounds]


def _configure(context: Any, stream: Stream) -> None:
    context.execution_options.preserve_order = True
    context.execution_no_progress_timeout_s = -1  # it rests for as long as the model is busy
    window_bytes = 2 * SAMPLE_RATE * stream.batching.batch_s * stream.batching.window_batches
    context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(
        object_store_memory=max(64e6, window_bytes * (2 * len(stream.lanes) + 2))
    )


def _decode(requests: pa.Table) -> Any:
    """A window is one row, so its task ends at once and never holds a CPU that a peer needs."""
    try:
        clips, texts = read_clips(pickle.loads(requests["item"][0].as_py()))
    except VorbaError as error:
        return pa.table({"error": [str(error)]})
    pcm = np.concatenate(clips)
    return pa.table(
        {
            "pcm": pa.LargeListArray.from_arrays([0, len(pcm)], pcm),
            "ends": [np.cumsum([len(clip) for clip in clips])],
            "texts": [texts],
        }
    )
