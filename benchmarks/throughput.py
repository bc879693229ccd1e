"""Audio hours per device hour of a whole build and of each stage, beside the peer.

Run it on your own audio and hardware to size a job. On a cluster, submit it from the checkout:

    ray job submit --working-dir . -- python -m benchmarks.throughput \\
        --audio s3://bucket/some-audio --work s3://bucket/bench --recipe default
"""

import argparse
import contextlib
import os
import sys
import tempfile
import uuid
from dataclasses import asdict
from pathlib import Path

from benchmarks.harness import Usage, report, run_timed
from ray_pipeline.asr.ctranslate import converted
from ray_pipeline.asr.models import Family, locate_model
from ray_pipeline.audio.pieces import read_pieces
from ray_pipeline.cli.options import add_recipe
from ray_pipeline.cluster.environment import ALLOCATOR
from ray_pipeline.cluster.session import cluster_address, ray_session
from ray_pipeline.corpus.store import WorkStore
from ray_pipeline.corpus.summary import Summary, read_summary
from ray_pipeline.demo import synthesise
from ray_pipeline.flow.plan import Plan
from ray_pipeline.flow.stages import finish, load_stage, model_stages
from ray_pipeline.recipes.recipe import Recipe, load_recipe
from ray_pipeline.records import Piece, Recording
from ray_pipeline.storage import Location


def stage_figures(summary: Summary, plan: Plan, wall_s: float) -> dict:
    """A stage's rate is that of one device or, for the CPU stages, of one task."""
    on_device = {stage: pool.size / plan.devices for pool in plan.pools for stage in pool.stages}
    return {
        name: {
            "x_real_time": stage.audio_s / stage.busy_s * on_device.get(name, 1),
            "busy_share": stage.busy_s / stage.workers / wall_s,
        }
        for name, stage in summary.build.stages.items()
    }


def peer(recordings: list[Recording], recipe: Recipe) -> Usage:
    """The faster-whisper baseline with the recipe's Whisper, on the same audio and one device."""
    readers = filter(None, (recipe.transcriber, recipe.validator))
    models = (locate_model(reader.model, reader.revision) for reader in readers)
    whispers = [m for m in models if m.family in (Family.WHISPER, Family.CTRANSLATE2_WHISPER)]
    if not whispers:
        raise SystemExit("the peer needs a recipe with a Whisper model; pass --no-peer")
    with tempfile.TemporaryDirectory() as scratch:
        uris = sorted({row.stored_at or row.uri for row in recordings})
        files = [Path(scratch, f"{number}{Path(uri).suffix}") for number, uri in enumerate(uris)]
        for uri, file in zip(uris, files, strict=True):
            Location.of(uri).copy_to(Location.of(file))
        command = [sys.executable, "-m", "benchmarks.baseline", *files, "--out", f"{scratch}/out"]
        command += ["--model", converted(whispers[0]), "--language", recipe.language]
        return run_timed(command, ALLOCATOR)


def plain_loop(corpus: Location, recipe: Recipe) -> None:
    """The build's own functions with no Ray, a piece at a time, on the inventory of `corpus`."""
    threads = len(os.sched_getaffinity(0))
    stages = [load_stage(name, recipe, threads) for name in model_stages(recipe)]
    store = WorkStore(corpus, "plain")
    for recording in (row for row in store.load_inventory() if not row.reason):
        for piece in read_pieces(recording, recipe.audio):
            if isinstance(piece, Piece):
                pieces = [piece]
                for stage in stages:
                    pieces = stage(pieces)
                store.commit(finish(pieces[0], recipe))


def measure(args: argparse.Namespace, corpus: Location) -> dict:
    recipe = load_recipe(args.recipe, args.overrides)
    settings = ["--recipe", args.recipe, *(f"--set={each}" for each in args.overrides)]
    command = [sys.executable, "-m", "ray_pipeline", "build", *args.audio, "--out", corpus.uri]
    usage = run_timed([*command, *settings])
    summary = read_summary(corpus / "summary.json")
    audio_s = summary.build.stages["decode"].audio_s
    recordings = [row for row in WorkStore(corpus, "").load_inventory() if not row.reason]
    with ray_session():
        import ray

        from ray_pipeline.flow.pools import plan_for_cluster

        plan = plan_for_cluster(model_stages(recipe), recipe.resources)
        peer_usage = None
        if args.peer and cluster_address():
            one_device = {"num_gpus": int(plan.on_gpu), "num_cpus": plan.pools[0].threads}
            peer_usage = ray.get(ray.remote(**one_device)(peer).remote(recordings, recipe))
    if args.peer and not peer_usage:
        peer_usage = peer(recordings, recipe)

    rate = audio_s / usage.wall_s / plan.devices
    results = {
        "audio_hours": audio_s / 3600,
        "kept_hours": summary.funnel.kept.seconds / 3600,
        "devices": plan.devices,
        "device": "GPU" if plan.on_gpu else f"{plan.pools[0].threads} cores",
        "audio_hours_per_device_hour": rate,
        "this_node": asdict(usage),
        "models_busy_share": summary.build.models_busy_s / usage.wall_s,
        "stages": stage_figures(summary, plan, usage.wall_s),
    }
    if peer_usage:
        # Off a cluster the peer has every core of the machine, and one of its GPUs.
        peer_devices = 1 if plan.on_gpu or cluster_address() else plan.devices
        peer_rate = audio_s / peer_usage.wall_s / peer_devices
        results["peer"] = asdict(peer_usage) | {"audio_hours_per_device_hour": peer_rate}
        results["speedup"] = rate / peer_rate
    if args.plain:
        command = [sys.executable, "-m", __spec__.name, "--plain-loop", corpus.uri, *settings]
        plain = run_timed(command, ALLOCATOR)
        results["plain_loop"] = asdict(plain)
        results["ray_overhead"] = usage.wall_s / plain.wall_s - 1
    return results


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--audio", nargs="+", help="as for `vorba build`; default: synthetic")
    parser.add_argument("--work", help="a place that every node can write")
    parser.add_argument("--no-peer", dest="peer", action="store_false")
    parser.add_argument("--plain", action="store_true", help="also time the same work without Ray")
    parser.add_argument("--plain-loop", help=argparse.SUPPRESS)
    add_recipe(parser, default="laptop")
    args = parser.parse_args()
    if args.plain_loop:
        return plain_loop(Location.of(args.plain_loop), load_recipe(args.recipe, args.overrides))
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
        return report({"synthetic_speech": is_synthetic} | measure(args, folder / "corpus"))


if __name__ == "__main__":
    main()
