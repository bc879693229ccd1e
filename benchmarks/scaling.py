"""A simulation of how a build scales with GPUs when one recording is ten times the others.

The build is real but for its readers, which only wait, one at a time on each simulated GPU.
Everything is scaled down to fit a few minutes: short recordings, short pieces and slow GPUs.
`efficiency` covers the time from the first model call to the last commit. It leaves out the
start of the workers, who here share one small machine; `efficiency_with_start_up` does not.
"""

import argparse
import fcntl
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.harness import report
from benchmarks.stand_ins import Deterministic
from ray_pipeline.asr.protocol import Reading, Utterance
from ray_pipeline.audio.synthesis import speak
from ray_pipeline.cluster.environment import temporary_variables
from ray_pipeline.cluster.session import ray_session
from ray_pipeline.records import SAMPLE_RATE

SHORT_RECORDINGS = 14
LONG_FACTOR = 10
PIECE_S = 15
WAIT_PER_AUDIO_S = 0.035  # for each of the two readers
CPUS_PER_GPU = 1.5
READER = "python:benchmarks.scaling:SimulatedGpu"
SENTENCES = (
    "Ședința de astăzi este deschisă.",
    "Vă rog să vă ocupați locurile.",
    "Trecem la următorul punct.",
    "Proiectul de lege a fost adoptat.",
    "Are cuvântul domnul deputat.",
    "Comisia a depus un raport favorabil.",
    "Supun votului acest amendament.",
    "Vă mulțumesc pentru atenție.",
)


class SimulatedGpu(Deterministic):
    """Workers that Ray gave the same GPU take turns, so sharing one gains nothing."""

    def read(self, utterances: Sequence[Utterance], *, timed: bool) -> list[Reading]:
        device = Path(os.environ["VORBA_SIMULATED_GPUS"], os.environ["CUDA_VISIBLE_DEVICES"])
        wait_s = WAIT_PER_AUDIO_S * sum(utterance.duration for utterance in utterances)
        with device.open("a") as calls:
            fcntl.flock(calls, fcntl.LOCK_EX)
            print(time.monotonic(), wait_s, file=calls)
            time.sleep(wait_s)
        return super().read(utterances, timed=timed)


def write_recordings(folder: Path, lengths_s: Sequence[float]) -> None:
    """Synthetic sittings, no two alike."""
    folder.mkdir(parents=True)
    spoken = [speak(sentence) for sentence in SENTENCES]
    random = np.random.default_rng(0)
    for number, length_s in enumerate(lengths_s):
        samples = random.normal(0, 3e-4, round(length_s * SAMPLE_RATE)).astype(np.float32)
        at = SAMPLE_RATE // 2
        while at + len(sentence := spoken[random.integers(len(spoken))]) < len(samples):
            samples[at : at + len(sentence)] += sentence
            at += len(sentence) + round(random.uniform(0.4, 0.7) * SAMPLE_RATE)
        soundfile.write(folder / f"sitting-{number:02}.wav", samples, SAMPLE_RATE, "PCM_16")


def run(audio: Path, folder: Path, gpus: int) -> dict[str, float]:
    from ray_pipeline.flow.build import build

    devices = folder / "devices"
    devices.mkdir(parents=True)
    settings = [
        *(f"transcriber.model={READER}", f"validator.model={READER}"),
        *(f"audio.piece_max_s={PIECE_S}", f"resources.pack_s={PIECE_S}"),
    ]
    variables = {"VORBA_SIMULATED_GPUS": str(devices), "PYTHONPATH": str(Path(__file__).parents[1])}
    reached_at: dict[float, float] = {}
    started = time.monotonic()
    with (
        temporary_variables(variables | {"RAY_ADDRESS": "local"}),
        ray_session(cpus=max(4, round(gpus * CPUS_PER_GPU)), gpus=gpus),
    ):
        summary = build(
            [audio],
            folder / "corpus",
            "laptop",
            overrides=settings,
            on_progress=lambda progress: reached_at.setdefault(progress.done_s, time.monotonic()),
        )
    command_s = time.monotonic() - started
    if summary.failure:
        raise SystemExit(summary.failure)
    calls = np.concatenate([np.loadtxt(device, ndmin=2) for device in devices.iterdir()])
    working_s = max(reached_at.values()) - calls[:, 0].min()
    return {
        "working_s": working_s,
        "command_s": command_s,
        "gpus_busy": calls[:, 1].sum() / gpus / working_s,
        "clips": summary.funnel.cut.count,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpus", type=int, default=8, help="to compare with one")
    parser.add_argument("--short-s", type=float, default=160, help="a short recording's length")
    args = parser.parse_args()
    lengths_s = [args.short_s] * SHORT_RECORDINGS + [args.short_s * LONG_FACTOR]
    with tempfile.TemporaryDirectory() as scratch:
        audio = Path(scratch, "audio")
        write_recordings(audio, lengths_s)
        many = run(audio, Path(scratch, "many"), args.gpus)
        one = run(audio, Path(scratch, "one"), 1)
    if one["clips"] != many["clips"]:
        raise SystemExit(f"the builds differ: {one['clips']} and {many['clips']} clips")
    report(
        {
            "simulation": "readers that only wait, on simulated GPUs",
            "audio_s": sum(lengths_s),
            "gpus": args.gpus,
            "one": one,
            "many": many,
            "efficiency": one["working_s"] / many["working_s"] / args.gpus,
            "efficiency_with_start_up": one["command_s"] / many["command_s"] / args.gpus,
            "best_with_whole_recordings": min(1, sum(lengths_s) / max(lengths_s) / args.gpus),
        }
    )


if __name__ == "__main__":
    main()
