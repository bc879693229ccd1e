"""Whole builds beside their peers: speed, labels, edges and reruns.

Every figure is from whole processes, start-up included. Each side is warmed up first.
"""

import argparse
import shutil
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import soundfile

from benchmarks import edges, labels
from benchmarks.harness import report, run_timed
from benchmarks.peers.running import add_peer_options, chosen_peers
from benchmarks.recordings import Truth, join, manifest
from ray_pipeline.asr.ctranslate import converted
from ray_pipeline.asr.models import locate_model
from ray_pipeline.corpus.summary import read_summary
from ray_pipeline.recipes.recipe import load_recipe
from ray_pipeline.storage import Location
from ray_pipeline.text.normalize import normalize

WHISPER = "openai/whisper-small"
BOTH_WHISPER = [
    f"transcriber.model={WHISPER}",
    "filters.min_agreement=0.96",
    "clips.restore_letters=false",
]
# Name: (input folder, changes to the laptop recipe)
BUILDS = {
    "laptop": ("long", []),
    "short_files": ("short", []),
    "one_reader": ("long", ["validator=null"]),
    "whisper_twice": ("long", BOTH_WHISPER),
    "laptop_faster_whisper": ("long", ["validator.engine=faster-whisper"]),
}


def prepare(data: Path, folder: Path) -> dict[str, list[Truth]]:
    """The same audio as two long recordings and as short files, with the true text of each."""
    scored, unscored = manifest(data / "ro-commonvoice"), manifest(data / "ro-gcompris", "m*.jsonl")
    truths = {"long": join(scored, folder / "long" / "commonvoice.flac"), "short": []}
    join(unscored, folder / "long" / "gcompris.flac")
    (folder / "short").mkdir()
    for row in scored + unscored:
        copy = Path(shutil.copy(row["audio"], folder / "short"))
        if row in scored:
            truths["short"].append(Truth(copy, 0, row["duration"], row["text"], row["speaker"]))
    return truths


def label_figures(cuts: list[labels.Cut], truths: list[Truth]) -> dict:
    """Thresholds were chosen on every other speaker; `held_out` is the rest."""
    tuned_on = sorted({truth.speaker for truth in truths})[::2]
    return labels.score(cuts, truths) | {
        "held_out": labels.score(cuts, truths, leave_out=tuned_on),
        "all_words_kept": sum(len(normalize(cut.text).split()) for cut in cuts if cut.kept),
    }


def build_command(source: Path, out: Path, overrides: list[str]) -> list[str | Path]:
    command = [sys.executable, "-m", "ray_pipeline", "build", source, "--out", out]
    return [*command, "--recipe", "laptop", *(f"--set={each}" for each in overrides)]


def run_build(source: Path, out: Path, overrides: list[str], truths: list[Truth]) -> dict:
    usage = run_timed(build_command(source, out, overrides))
    stages = read_summary(Location.of(out / "summary.json")).build.stages
    return {
        **asdict(usage),
        "stage_x_real_time": {name: each.audio_s / each.busy_s for name, each in stages.items()},
        **label_figures(labels.cuts_of_corpus(out), truths),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("--builds", nargs="*", choices=BUILDS, default=list(BUILDS))
    add_peer_options(parser)
    args = parser.parse_args()
    recipe = load_recipe("laptop")
    whisper, peers = converted(locate_model(WHISPER)), chosen_peers(args)
    run_timed([sys.executable, "-m", "benchmarks.plain", recipe.model_dump_json()])

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        truths = prepare(args.data.resolve(), folder)
        audio_s = sum(soundfile.info(file).duration for file in (folder / "long").iterdir())
        results: dict = {"audio_s": audio_s}
        for name, (source, overrides) in BUILDS.items():
            if name in args.builds:
                results[name] = run_build(folder / source, folder / name, overrides, truths[source])
        if "laptop" in results:
            again = run_timed(build_command(folder / "long", folder / "laptop", []))
            results["second_run"] = asdict(again)
        for peer in peers:
            files = sorted((folder / "long").iterdir())
            usage, cuts = peer.run(files, folder / peer.name, whisper, recipe.language)
            results[peer.name] = asdict(usage) | label_figures(cuts, truths["long"])
    for name in (*args.builds, *(peer.name for peer in peers)):
        results[name]["x_real_time"] = audio_s / results[name]["wall_s"]
    for name in args.builds:
        results[name]["speedup"] = {
            peer.name: results[peer.name]["wall_s"] / results[name]["wall_s"] for peer in peers
        }
    results["edges"] = {
        name: edges.edge_check(manifest(args.data / name), recipe.filters.min_edge_db)
        for name in ("ro-commonvoice", "en-audiobook", "ro-gcompris", "en-speakers")
    }
    report(results)


if __name__ == "__main__":
    main()
