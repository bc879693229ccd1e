"""How a job's models share the hardware: a pure function of declared capacity."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ray_pipeline.errors import UsageError
from ray_pipeline.recipes.resources import ResourceSettings
from ray_pipeline.records import Seconds

MOST_THREADS = 8  # a model gains little from more
WORKER_MEMORY_GB = 8.0  # for all of a recipe's models on a CPU
LEAST_TASK_CPUS = 0.1
CPU_PACK_S, GPU_PACK_S, LEAST_PACK_S = 600.0, 3600.0, 60.0
PACKS_PER_WORKER = 8  # so that the last pack leaves the other workers idle only briefly


@dataclass(frozen=True)
class Node:
    cpus: float
    gpus: int = 0
    memory_gb: float = math.inf


@dataclass(frozen=True)
class Pool:
    """Identical workers, each of which holds the models of `stages` and runs them in turn."""

    stages: tuple[str, ...]
    size: int
    cpus: float  # reserved from Ray, which is less than the threads use: tasks need room too
    gpus: float
    threads: int


@dataclass(frozen=True)
class Plan:
    pools: tuple[Pool, ...]
    devices: int  # GPUs or, with none, groups of cores
    task_cpus: float
    decoders: int  # tasks that decode at once; they never take every free CPU

    @property
    def on_gpu(self) -> bool:
        return self.pools[0].gpus > 0

    @property
    def workers(self) -> int:
        return self.pools[0].size

    def pack_s(self, job_s: Seconds) -> Seconds:
        usual = GPU_PACK_S if self.on_gpu else CPU_PACK_S
        if self.workers == 1:
            return usual
        return min(usual, max(LEAST_PACK_S, job_s / self.workers / PACKS_PER_WORKER))

    def deadline_s(self, pack_s: Seconds) -> Seconds:
        return 600 + pack_s * (0.5 if self.on_gpu else 10)


def plan_pools(
    nodes: Sequence[Node], stages: Sequence[str], settings: ResourceSettings | None = None
) -> Plan:
    """A lone GPU gets a pool per model, so that each one's CPU work overlaps the others'.

    Otherwise one pool's workers hold every model. Whatever the models cost and wherever Ray puts
    the workers, each device then has the same load, and models never compete for cores.
    """
    settings = settings or ResourceSettings()
    nodes = [node for node in nodes if node.cpus > 0]
    cpus = min(sum(node.cpus for node in nodes), settings.cpus or math.inf)
    if not cpus:
        raise UsageError("the cluster has no node with a CPU for work; add a worker group")
    gpus = sum(node.gpus for node in nodes)
    gpus = gpus if settings.gpus is None else min(gpus, settings.gpus)
    if gpus:
        devices = gpus
        device_cpus = min(cpus / gpus, *(node.cpus / node.gpus for node in nodes if node.gpus))
    else:
        devices, device_cpus = _cpu_devices(nodes, cpus)
    groups = [(stage,) for stage in stages] if gpus == 1 else [tuple(stages)]
    size = gpus * settings.workers_per_gpu if gpus > 1 else devices
    sharing = len(groups) * size // devices
    if size < settings.min_workers:
        raise UsageError(
            f"resources.min_workers: {settings.min_workers} workers for each of "
            f"{', '.join(stages)} cannot fit together; {cpus:g} CPUs and {gpus} GPUs hold {size}"
        )
    reserved = _reservable(min(device_cpus / 2 / sharing, 1 if gpus else math.inf))
    threads = max(1, min(MOST_THREADS, int(device_cpus / sharing)) if gpus else int(device_cpus))
    share = _reservable(1 / sharing) if gpus else 0.0
    free = cpus - reserved * size * len(groups)
    # Any one node may be all there is for a while: it needs room for two tasks beside its workers.
    least_node = min(node.cpus for node in nodes)
    task_cpus = _reservable(min(1.0, free / 2, least_node / (4 if len(nodes) > 1 else 2)))
    if task_cpus < LEAST_TASK_CPUS or not reserved:
        raise UsageError(
            f"{cpus:g} CPUs cannot hold {size * len(groups)} model workers beside decoding and "
            "committing; add CPUs, or lower resources.gpus or resources.workers_per_gpu"
        )
    pools = tuple(Pool(group, size, reserved, share, threads) for group in groups)
    return Plan(pools, devices, task_cpus, decoders=max(1, int(free / task_cpus * 2 / 3)))


def _cpu_devices(nodes: Sequence[Node], cpus: float) -> tuple[int, float]:
    """How many groups of cores can each run a set of models, and the cores in one."""

    def most_by_memory(node: Node) -> float:
        return max(1.0, node.memory_gb // WORKER_MEMORY_GB if node.memory_gb < math.inf else cpus)

    cores = min(
        node.cpus / min(math.ceil(node.cpus / MOST_THREADS), most_by_memory(node)) for node in nodes
    )
    cores = min(cores, cpus)
    fitting = sum(min(int(node.cpus / cores + 1e-9), most_by_memory(node)) for node in nodes)
    return int(min(fitting, cpus / cores + 1e-9)), cores


def _reservable(amount: float) -> float:
    """Rounded down, so that shares add up; Ray wants whole numbers above one."""
    return math.floor(amount) if amount >= 1 else math.floor(amount * 100) / 100
