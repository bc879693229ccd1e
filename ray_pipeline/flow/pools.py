"""The plan on a live Ray: what capacity there is, and how Ray Data is told to use it."""

import logging
import os
import time
from collections.abc import Sequence
from typing import Any

import ray
import ray.data
from ray.core.generated.common_pb2 import NodeDeathInfo

from ray_pipeline.cluster.session import cluster_address
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.flow.plan import Node, Plan, Pool, plan_pools
from ray_pipeline.recipes.resources import ResourceSettings

RETRIES = 8  # of a task whose worker died; Ray's own default has no end
logger = logging.getLogger(__name__)


def plan_for_cluster(stages: Sequence[str], settings: ResourceSettings | None = None) -> Plan:
    """Call inside `ray_session`."""
    settings = settings or ResourceSettings()
    return plan_pools(cluster_capacity(settings), stages, settings)


def pool_options(pool: Pool) -> dict[str, Any]:
    """Keyword arguments of `map_batches` for a class that holds models."""
    options = {
        "compute": ray.data.ActorPoolStrategy(size=pool.size, max_tasks_in_flight_per_actor=2),
        "num_cpus": pool.cpus,
        "num_gpus": pool.gpus,
        "max_task_retries": RETRIES,
        "max_restarts": RETRIES,  # or a model too large for the memory is loaded for ever
    }
    if not pool.gpus and ray.cluster_resources().get("GPU"):
        # Ray shows every GPU to a worker that asked for none.
        options["runtime_env"] = {"env_vars": {"CUDA_VISIBLE_DEVICES": ""}}
    return options


def task_options(plan: Plan, at_once: int | None = None) -> dict[str, Any]:
    """Keyword arguments of `map_batches` for CPU work beside the pools."""
    return {
        "compute": ray.data.TaskPoolStrategy(size=at_once),
        "num_cpus": plan.task_cpus,
        "max_retries": RETRIES,
    }


def live_nodes() -> dict[str, Node]:
    return {
        node["NodeID"]: Node(
            node["Resources"].get("CPU", 0),
            int(node["Resources"].get("GPU", 0)),
            node["Resources"].get("memory", 0) / 1e9,
        )
        for node in ray.nodes()
        if node["Alive"]
    }


def lost_nodes() -> set[str]:
    """Nodes that died, which leaves out those that an autoscaler retired while idle."""
    return {
        node["NodeID"]
        for node in ray.nodes()
        if not node["Alive"] and node["DeathReason"] != NodeDeathInfo.AUTOSCALER_DRAIN_IDLE
    }


def cluster_capacity(settings: ResourceSettings) -> list[Node]:
    """The nodes that are up and, where GPUs or CPUs are declared, those that are still to come."""
    gpus = _growth_limit() if settings.gpus is None else settings.gpus
    nodes = _working_nodes(needs_gpu=bool(gpus), wait_s=settings.wait_s)
    if gpus:
        like = next(node for node in nodes if node.gpus)
        missing = (gpus - sum(node.gpus for node in nodes)) / like.gpus
    else:
        like = nodes[0]
        missing = ((settings.cpus or 0) - sum(node.cpus for node in nodes)) / like.cpus
    if missing > 0 and cluster_address() is None:
        raise UsageError(
            f"resources: this machine has {like.cpus:g} CPUs and {like.gpus} GPUs, fewer than "
            "resources.cpus or resources.gpus asks for"
        )
    return nodes + [like] * max(0, -int(-missing // 1))


def _growth_limit() -> int:
    """The GPUs that the cluster can scale to, which Vorba's manifests tell the head."""
    return int(os.environ.get("VORBA_MAX_GPUS") or 0) if cluster_address() else 0


def _working_nodes(*, needs_gpu: bool, wait_s: float) -> list[Node]:
    """Wait for one node that can hold a worker. The request makes an autoscaler bring it."""

    def working() -> list[Node]:
        nodes = [node for node in live_nodes().values() if node.cpus]
        return nodes if not needs_gpu or any(node.gpus for node in nodes) else []

    if nodes := working():
        return nodes
    wanted = "GPU" if needs_gpu else "CPU"
    if cluster_address() is None:
        raise UsageError(f"resources.gpus: this machine has no {wanted}")
    logger.info("Waiting up to %.0f s for the cluster to add a %s node", wait_s, wanted)
    request = ray.util.placement_group([{"CPU": 0.1} | ({"GPU": 1} if needs_gpu else {})])
    try:
        deadline = time.monotonic() + wait_s
        while not (nodes := working()):
            if time.monotonic() >= deadline:
                raise VorbaError(
                    f"no {wanted} node joined within {wait_s:g} s: look for pending pods, or "
                    "raise resources.wait_s"
                )
            time.sleep(1)
        return nodes
    finally:
        ray.util.remove_placement_group(request)
