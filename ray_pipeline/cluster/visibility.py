"""Find out at the start whether the workers see the files that the driver sees."""

import itertools
import os
import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.storage import Location

T = TypeVar("T")

WAIT_S = 900.0  # long enough for an autoscaler to get a machine and pull the image
MOST_CHECKED = 64  # a manifest may name a million files, which lie on a few volumes


def check_visible(
    locations: Iterable[Location | str],
    *,
    outputs: Iterable[Location | str] = (),
    wait_s: float = WAIT_S,
) -> None:
    """Raise `UsageError` naming a location that some node does not see as the driver does.

    `locations` are read by workers and `outputs` are folders that they write. A folder with the
    same name on a node's own disk does not pass. Call it inside `ray_session()`; when all work
    runs on the driver's node it does nothing.
    """
    if _worker_nodes() == [_own_node()]:
        return
    probes = {
        place.uri: _witness(place) for place in _spread([Location.of(at) for at in locations])
    }
    markers = []
    try:
        for place in map(Location.of, outputs):
            markers.append(place / f".{uuid.uuid4().hex}.partial")  # listings skip such a name
            markers[-1].write(b"visible")
            probes[place.uri] = markers[-1]
        expected = _sizes(probes)
        for node, seen in on_each_node(_sizes, probes, wait_s=wait_s).items():
            for uri, size in expected.items():
                if isinstance(size, int) and seen[uri] != size:
                    raise UsageError(_unseen(Location(uri), node, seen[uri]))
    finally:
        for marker in markers:
            marker.delete()


def on_each_node(
    function: Callable[..., T], *args: Any, wait_s: float = WAIT_S, gpu: bool = False
) -> dict[str, T]:
    """The function's result on each node that takes work, or that has a GPU, by node name.

    With no such node, one is asked of the autoscaler. A node that dies meanwhile is left out.
    """
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    def named(*arguments: Any) -> tuple[str, T]:
        context = ray.get_runtime_context()
        return f"{os.uname().nodename} ({context.get_node_id()[:8]})", function(*arguments)

    task = ray.remote(max_retries=1, num_gpus=int(gpu), max_calls=int(gpu))(named)
    nodes = _worker_nodes(("GPU",) if gpu else ("CPU", "GPU"))
    calls = [
        task.options(
            num_cpus=0, scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False)
        ).remote(*args)
        for node in nodes
    ] or [task.options(num_cpus=1).remote(*args)]
    _, waiting = ray.wait(calls, num_returns=len(calls), timeout=wait_s)
    for call in waiting:
        ray.cancel(call, force=True)
    if waiting:
        kind = "free GPU" if gpu else "worker"
        raise VorbaError(f"no {kind} answered in {wait_s:.0f} s; see `ray status` for the cause")
    results: dict[str, T] = {}
    for call in calls:
        try:
            results.update([ray.get(call)])
        except (ray.exceptions.TaskUnschedulableError, ray.exceptions.NodeDiedError):
            continue
    return results


def _worker_nodes(resources: Sequence[str] = ("CPU", "GPU")) -> list[str]:
    import ray

    return [
        node["NodeID"]
        for node in ray.nodes()
        if node["Alive"] and any(node["Resources"].get(name) for name in resources)
    ]


def _own_node() -> str:
    import ray

    return str(ray.get_runtime_context().get_node_id())


def _spread(places: list[Location]) -> list[Location]:
    """A few from each volume or bucket, evenly through the list."""
    by_top: dict[str, list[Location]] = {}
    for place in places:
        by_top.setdefault(place.path.lstrip("/").partition("/")[0], []).append(place)
    return [
        place for group in by_top.values() for place in group[:: len(group) // MOST_CHECKED + 1]
    ]


def _witness(place: Location) -> Location:
    """A file that stands for a local folder, since an empty mount point also exists."""
    if place.is_local:
        for folder, _, names in itertools.islice(os.walk(place.path), 1000):
            for name in names:
                if os.path.isfile(os.path.join(folder, name)):
                    return Location(os.path.join(folder, name))
    return place


def _sizes(probes: dict[str, Location]) -> dict[str, int | str]:
    """Each probe's size, or why it cannot be read."""
    sizes: dict[str, int | str] = {}
    for uri, probe in probes.items():
        try:
            if probe.is_local and os.path.isfile(probe.path):
                with probe.open() as file:
                    sizes[uri] = file.size()
            else:
                sizes[uri] = 0 if probe.exists() else "it is not there"
        except OSError as error:
            sizes[uri] = str(error)
    return sizes


def _unseen(place: Location, node: str, seen: int | str) -> str:
    cause = seen if isinstance(seen, str) else "it has other content there"
    if place.is_local:
        remedy = "use s3://, or a volume that every node mounts at the same path"
    else:
        remedy = "give every node the driver's AWS_ENDPOINT_URL and credentials"
    return f"the worker node {node} cannot see {place}: {cause}; {remedy}"
