"""Each peer as a whole process on one device, and the clips that it labelled."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import soundfile

from benchmarks.harness import ROOT, run_timed
from benchmarks.labels import Cut
from benchmarks.meters import Usage
from ray_pipeline.audio.synthesis import speak
from ray_pipeline.cluster.environment import ALLOCATOR, NO_TELEMETRY
from ray_pipeline.records import SAMPLE_RATE

PEERS = ("baseline", "whisperx", "whisperx_greedy", "curator", "curator_two_readers")
PARAKEET = "nvidia/parakeet-tdt-0.6b-v3"
# Vorba's allocator, and never the cluster that the benchmark itself runs on.
_VARIABLES = ALLOCATOR | NO_TELEMETRY | {"PYTHONPATH": str(ROOT), "RAY_ADDRESS": "local"}


@dataclass(frozen=True)
class Peer:
    name: str
    python: Path  # of the environment that holds WhisperX and NeMo Curator
    parakeet: str

    def run(
        self, files: Sequence[Path], out: Path, whisper: Path, language: str
    ) -> tuple[Usage, list[Cut]]:
        """`whisper` is a CTranslate2 folder. An untimed sentence first fetches and warms it all."""
        with tempfile.TemporaryDirectory() as scratch:
            sentence = Path(scratch, "sentence.wav")
            soundfile.write(sentence, speak("Vă mulțumesc pentru atenție."), SAMPLE_RATE)
            self._run([sentence], Path(scratch, "out"), whisper, language)
        return self._run(files, out, whisper, language)

    def _run(
        self, files: Sequence[Path], out: Path, whisper: Path, language: str
    ) -> tuple[Usage, list[Cut]]:
        out.mkdir(parents=True)
        if self.name.startswith("whisperx"):
            return self._whisperx(files, out, whisper, language)
        command = [sys.executable, "-m", f"{__package__}.baseline", "--model", whisper]
        if self.name != "baseline":
            command = [self.python, "-m", f"{__package__}.curator", "--parakeet", self.parakeet]
            command += ["--whisper", whisper] * (self.name == "curator_two_readers")
        usage = _timed([*command, *files, "--out", out, "--language", language])
        return usage, [Cut(**clip) for clip in json.loads((out / "clips.json").read_text())]

    def _whisperx(
        self, files: Sequence[Path], out: Path, whisper: Path, language: str
    ) -> tuple[Usage, list[Cut]]:
        """Its own command, short of its alignment: so with no word times, and no clips written."""
        import ctranslate2

        on_gpu = ctranslate2.get_cuda_device_count() > 0
        options = {
            "model": whisper,
            "language": language,
            "device": "cuda" if on_gpu else "cpu",
            "compute_type": "float16" if on_gpu else "int8",
            "batch_size": 32 if on_gpu else 8,
            "beam_size": 1 if self.name == "whisperx_greedy" else 5,
            "threads": len(os.sched_getaffinity(0)),
            "verbose": False,
            "output_format": "json",
            "output_dir": out,
        }
        command = [self.python, "-m", "whisperx", *files, "--no_align"]
        usage = _timed([*command, *(f"--{k}={v}" for k, v in options.items())])
        return usage, [
            Cut(str(file), segment["start"], segment["end"], segment["text"], kept=True)
            for file in files
            for segment in json.loads((out / f"{file.stem}.json").read_text())["segments"]
        ]


def _timed(command: Sequence[str | Path]) -> Usage:
    """Without the limit on threads that a Ray task would hand down."""
    return run_timed(["env", "-u", "OMP_NUM_THREADS", *command], _VARIABLES)


def add_peer_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=PEERS,
        help="default: the baseline, and the others once `make peers` has installed them",
    )
    parser.add_argument("--no-peer", dest="peers", action="store_const", const=[])
    parser.add_argument("--peers-python", type=Path, default=ROOT / ".tools/peers/bin/python")
    parser.add_argument(
        "--nemo-parakeet", default=PARAKEET, help="Curator's model, or a .nemo file"
    )


def chosen_peers(args: argparse.Namespace) -> list[Peer]:
    names = args.peers
    if names is None:
        names = PEERS if args.peers_python.exists() else ["baseline"]
        if names != PEERS:
            print(f"Only the baseline runs: there is no {args.peers_python}", file=sys.stderr)
    return [Peer(name, args.peers_python, args.nemo_parakeet) for name in names]
