"""python -m benchmarks.gpu: each model stage on this device, against transformers and the limits.

Rates are in times real time, which is audio hours per device hour.
"""

import argparse
import sys
import tempfile
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from benchmarks.gpu.checks import check_tokens
from benchmarks.gpu.limits import measure_limits, release_memory
from benchmarks.gpu.parakeet import measure_parakeet
from benchmarks.gpu.whisper import measure_whisper
from benchmarks.harness import report

STAGES = ("checks", "whisper", "parakeet", "speakers", "xlsr")
METHOD = "random weights; token counts and draft agreement replayed from real transcripts"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    parser.add_argument("--tiny", action="store_true", help="toy shapes, to test this on a CPU")
    parser.add_argument("--no-peer", action="store_true", help="leave transformers out")
    args = parser.parse_args(arguments)
    if not (args.tiny or torch.cuda.is_available()):
        parser.error("torch sees no GPU here; --tiny runs toy shapes on the CPU")
    limits = measure_limits(tiny=args.tiny)
    options = {"tiny": args.tiny, "peer": not args.no_peer}
    stages: dict[str, Callable[[Path], dict[str, Any]]] = {
        "checks": check_tokens,
        "whisper": lambda folder: measure_whisper(folder, limits, **options),
        "parakeet": lambda folder: measure_parakeet(folder, limits, **options),
        "speakers": lambda folder: _speakers(folder, tiny=args.tiny),
        "xlsr": lambda _: _xlsr(**options),
    }
    results: dict[str, Any] = {
        "method": f"{'toy' if args.tiny else 'real'} shapes; {METHOD}",
        "limits": {"matrix_tflops": limits.flops / 1e12, "memory_tb_s": limits.bytes_per_s / 1e12},
    }
    for name in args.stages:
        results[name] = _guarded(stages[name])
        print(name, results[name], file=sys.stderr, flush=True)
    rates = _reading_rates(results)
    report(results | ({"both_readers_times_real_time": rates} if rates else {}))
    return int(any("error" in results[name] for name in args.stages))


def _guarded(stage: Callable[[Path], dict[str, Any]]) -> dict[str, Any]:
    """One stage's failure does not lose the others' figures."""
    release_memory()
    try:
        with tempfile.TemporaryDirectory() as folder:
            return stage(Path(folder))
    except Exception as error:
        traceback.print_exc()
        return {"error": f"{type(error).__name__}: {error}"}


def _reading_rates(results: dict[str, Any]) -> dict[str, float]:
    """Both readers taking turns on one device, computed from their separate rates."""
    whisper, parakeet = (results.get(name, {}).get("vorba") for name in ("whisper", "parakeet"))
    if not (whisper and parakeet):
        return {}
    return {
        order: 1 / (1 / parakeet["times_real_time"] + 1 / whisper[case]["times_real_time"])
        for order, case in (("parakeet_first", "with_draft"), ("whisper_first", "no_draft"))
    }


def _speakers(folder: Path, *, tiny: bool) -> dict[str, Any]:
    """On synthetic speech, since nothing is embedded where nobody speaks."""
    try:
        from benchmarks.diarization import compare_speed
        from benchmarks.diarization_models import WEIGHTS, write_pipeline
        from ray_pipeline.audio.synthesis import speak
    except ImportError as error:
        return {"skipped": f"{error.name} is not installed"}
    if not WEIGHTS.is_dir():
        return {"skipped": "scripts/fetch-speaker-test-weights has not been run"}
    pcm = (32767 * speak("Ședința de astăzi începe cu votul asupra ordinii de zi.")).astype("int16")
    return compare_speed(write_pipeline(folder, resnet=True), pcm, minutes=0.2 if tiny else 10)


def _xlsr(*, tiny: bool, peer: bool) -> dict[str, Any]:
    from benchmarks.training_step import measure_step

    return {"skipped": "it has no toy shape"} if tiny else measure_step(with_trainer=peer)


if __name__ == "__main__":
    sys.exit(main())
