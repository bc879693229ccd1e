"""Audio hours per device hour of a whole build and of each stage, beside the peers.

Run it on your own audio and hardware to size a job. On a cluster, submit it from the checkout:

    ray job submit --working-dir . -- python -m benchmarks.throughput \\
        --audio s3://bucket/some-audio --work s3://bucket/bench --recipe default
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from benchmarks.harness import report, run_timed
from benchmarks.meters import Usage
from benchmarks.peers.running import Peer, add_peer_options, chosen_peers
from ray_pipeline.asr.ctranslate import converted
from ray_pipeline.asr.models import PYTHON_PREFIX, Family, LocalModel, locate_model
from ray_pipeline.cli.options import add_recipe
from ray_pipeline.cluster.environment import ALLOCATOR
from ray_pipeline.cluster.session import cluster_address, ray_session
from ray_pipeline.cluster.visibility import on_each_node
from ray_pipeline.corpus.store import WorkStore
from ray_pipeline.corpus.summary import Summary, read_summary
from ray_pipeline.demo import synthesise
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.flow.doctor import LOAD_S
from ray_pipeline.flow.plan import Plan
from ray_pipeline.flow.stages import model_stages
from ray_pipeline.recipes.pinning import pinned
from ray_pipeline.recipes.recipe import Recipe, load_recipe
from ray_pipeline.storage import Location

WITHOUT_RAY = [sys.executable, "-m", "benchmarks.plain"]


def measure(args: argparse.Namespace, corpus: Location) -> dict:
    recipe = pinned(load_recipe(args.recipe, args.overrides), {})  # a missing model stops it here
    settings = ["--recipe", args.recipe, *(f"--set={each}" for each in args.overrides)]
    build = [sys.executable, "-m", "ray_pipeline", "build", "--out", corpus.uri, *settings]
    with contextlib.ExitStack() as session:
        session.enter_context(ray_session())
        from benchmarks.nodes import watched_nodes
        from ray_pipeline.flow.pools import plan_for_cluster

        plan = plan_for_cluster(model_stages(recipe), recipe.resources)
        if args.plain and (plan.devices > 1 or cluster_address()):
            raise UsageError("--plain is one process: it needs one GPU, or up to 8 cores")
        warmed = on_each_node(warm_up, recipe.model_dump_json(), wait_s=LOAD_S, gpu=plan.on_gpu)
        for node, failure in warmed.items():
            if failure:
                raise VorbaError(f"the models do not run on {node}: {failure}")
        if not cluster_address():
            session.close()  # the build starts its own Ray, and is timed with that
        with watched_nodes() if cluster_address() else contextlib.nullcontext({}) as nodes:
            usage = run_timed([*build, "--", *args.audio])
        summary = read_summary(corpus / "summary.json")
        results = build_figures(summary, plan, usage) | ({"nodes": nodes} if nodes else {})
        rows = [row for row in WorkStore(corpus, "").load_inventory() if not row.reason]
        files = sorted({row.stored_at or row.uri for row in rows})
        peers = {peer.name: on_one_device(peer, files, recipe, plan) for peer in chosen_peers(args)}
    results |= peer_figures(peers, results["audio_hours"], results["audio_hours_per_device_hour"])
    if args.plain:
        plain = run_timed([*WITHOUT_RAY, recipe.model_dump_json(), corpus.uri], ALLOCATOR)
        results |= {"plain_loop": asdict(plain), "ray_overhead": usage.wall_s / plain.wall_s - 1}
    return results


def warm_up(recipe_json: str) -> str | None:
    """Fetching and converting are not timed. Returns what went wrong, if anything did."""
    done = subprocess.run([*WITHOUT_RAY, recipe_json], capture_output=True, text=True)
    last_line = done.stderr.strip().rpartition("\n")[2]
    return f"{last_line} (exit status {done.returncode})" if done.returncode else None


def build_figures(summary: Summary, plan: Plan, usage: Usage) -> dict:
    """A model stage's rate is that of one device, and any other's that of one task."""
    audio_s = summary.build.stages["decode"].audio_s
    on_device = {stage: pool.size / plan.devices for pool in plan.pools for stage in pool.stages}
    stages = {
        name: {
            "x_real_time": stage.audio_s / stage.busy_s * on_device.get(name, 1),
            "busy_share": stage.busy_s / stage.workers / usage.wall_s,
        }
        for name, stage in summary.build.stages.items()
    }
    return {
        "audio_hours": audio_s / 3600,
        "kept_hours": summary.funnel.kept.seconds / 3600,
        "devices": plan.devices,
        "device": "GPU" if plan.on_gpu else f"{plan.pools[0].threads} cores",
        "audio_hours_per_device_hour": audio_s / usage.wall_s / plan.devices,
        "models_busy_share": summary.build.models_busy_s / usage.wall_s,
        "stages": stages,
        "command": asdict(usage),
    }


def peer_figures(peers: dict[str, dict], audio_hours: float, own_rate: float) -> dict:
    timed = {name: peer for name, peer in peers.items() if "wall_s" in peer}
    for peer in timed.values():
        peer["audio_hours_per_device_hour"] = audio_hours * 3600 / peer["wall_s"]
        peer["speedup"] = own_rate / peer["audio_hours_per_device_hour"]
    if not timed:
        return {"peers": peers}
    fastest = min(timed, key=lambda name: timed[name]["wall_s"])
    return {"peers": peers, "fastest_peer": fastest, "speedup": timed[fastest]["speedup"]}


def on_one_device(peer: Peer, files: list[str], recipe: Recipe, plan: Plan) -> dict:
    cores = None if plan.on_gpu else plan.pools[0].threads
    if not cluster_address():
        return run_peer(peer, files, recipe, cores)
    import ray

    task = ray.remote(num_gpus=int(plan.on_gpu), num_cpus=plan.pools[0].threads)(run_peer)
    return ray.get(task.remote(peer, files, recipe, cores))


def run_peer(peer: Peer, uris: list[str], recipe: Recipe, cores: int | None) -> dict:
    """With the recipe's Whisper, on local copies of the audio. A failure costs no other figure."""
    try:
        with tempfile.TemporaryDirectory() as scratch:
            files = [Path(scratch, f"{n}{Path(uri).suffix}") for n, uri in enumerate(uris)]
            for uri, file in zip(uris, files, strict=True):
                Location.of(uri).copy_to(Location.of(file))
            whisper = converted(whisper_of(recipe))
            with only_cores(cores):
                usage, cuts = peer.run(files, Path(scratch, "out"), whisper, recipe.language)
    except (VorbaError, OSError) as error:
        return {"error": str(error)}
    kept_s = sum(cut.end - cut.start for cut in cuts if cut.kept)
    return (
        asdict(usage) | {"kept_hours": kept_s / 3600} if cuts else {"error": "it found no speech"}
    )


def whisper_of(recipe: Recipe) -> LocalModel:
    for reader in filter(None, (recipe.transcriber, recipe.validator)):
        if not reader.model.startswith(PYTHON_PREFIX):
            model = locate_model(reader.model, reader.revision)
            if model.family in (Family.WHISPER, Family.CTRANSLATE2_WHISPER):
                return model
    raise UsageError("a peer needs a recipe with a Whisper model")


@contextlib.contextmanager
def only_cores(count: int | None) -> Iterator[None]:
    """For the processes that this thread starts."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def run(args: argparse.Namespace) -> dict:
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        folder = Location.of(args.work or scratch) / f"bench-{uuid.uuid4().hex[:8]}"
        stack.callback(folder.delete)
        is_synthetic = not args.audio
        if is_synthetic:
            synthesise(f"{scratch}/audio")
            for file in Location.of(f"{scratch}/audio").files():
                file.copy_to(folder / "audio" / file.name)
            args.audio = [(folder / "audio").uri]
        return {"synthetic_speech": is_synthetic} | measure(args, folder / "corpus")


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--audio", nargs="+", help="as for `vorba build`; default: synthetic")
    parser.add_argument("--work", help="a place that every node can write; needed on a cluster")
    parser.add_argument("--plain", action="store_true", help="also time the same work without Ray")
    add_peer_options(parser)
    add_recipe(parser, default="laptop")
    try:
        results = run(parser.parse_args(argv))
    except VorbaError as error:
        print(f"bench: {error}", file=sys.stderr)
        return error.exit_status
    report(results)
    return int(any("error" in peer for peer in results["peers"].values()))


if __name__ == "__main__":
    sys.exit(main())
