"""What each node of a Ray cluster uses while a job runs on it."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import asdict

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from benchmarks.harness import machine
from benchmarks.meters import POLL_S, Meter
from ray_pipeline.flow.pools import live_nodes


@ray.remote(num_cpus=0)
class _NodeMeter(Meter):
    def figures(self) -> dict:
        return asdict(self.usage()) | {"machine": machine()}


@contextlib.contextmanager
def watched_nodes() -> Iterator[dict[str, dict]]:
    """Afterwards, the figures of each node that takes work, from when it joined."""
    meters, figures, ended = {}, {}, threading.Event()

    def sample() -> None:
        for node, capacity in live_nodes().items():
            if capacity.cpus and node not in meters:
                there = NodeAffinitySchedulingStrategy(node, soft=False)
                meters[node] = _NodeMeter.options(scheduling_strategy=there).remote()
        for meter in meters.values():
            with contextlib.suppress(ray.exceptions.RayError):  # the node has left
                ray.get(meter.sample.remote())

    def watch() -> None:
        while not ended.wait(POLL_S):
            sample()

    sample()
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield figures
    finally:
        ended.set()
        watcher.join()
    for node, meter in meters.items():
        with contextlib.suppress(ray.exceptions.RayError):
            figures[node[:8]] = ray.get(meter.figures.remote())
        ray.kill(meter)
