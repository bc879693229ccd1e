"""Every command on a small and a large input, as a whole process and called from Python.

The audio is `en-speakers`, which no default of the readers was tuned on. The large corpus is built
with a stand-in reader, so that the figures are those of the commands around the models.
"""

import argparse
import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.harness import report
from benchmarks.recordings import manifest
from ray_pipeline.audio.decode import load_samples
from ray_pipeline.cli.main import main as vorba
from ray_pipeline.cluster.session import ray_session
from ray_pipeline.records import SAMPLE_RATE

STAND_IN = "python:benchmarks.stand_ins:Deterministic"
WHISPER = "openai/whisper-tiny"
FILES = {"small": 5, "large": 1000}
FILES_FOR_MODELS = {"small": 5, "large": 100}


def prepare(data: Path, folder: Path, size: str) -> None:
    """Each file is an utterance with its own faint noise, so that none is a duplicate."""
    rows = manifest(data / "en-speakers")
    lines = (data / "ro-text" / "commonvoice-sentences.txt").read_text().splitlines()
    noise, labelled = np.random.default_rng(0), []
    for number in range(FILES[size]):
        samples = load_samples(rows[number % len(rows)]["audio"].read_bytes())
        name = "heard" if number < FILES_FOR_MODELS[size] else "more"
        file = folder / "audio" / name / f"{number}.wav"
        file.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(file, samples + noise.normal(0, 1e-4, len(samples)), SAMPLE_RATE)
        labelled.append(json.dumps({"audio_filepath": str(file), "text": lines[number]}))
    (folder / "labelled.jsonl").write_text("\n".join(labelled))
    text = lines[:20] if size == "small" else lines * 5
    (folder / "said.txt").write_text("\n".join(text))
    (folder / "heard.txt").write_text("\n".join(line.replace("ă", "a", 1) for line in text))


def calls(folder: Path) -> dict[str, str]:
    out, audio = folder / "out", folder / "audio"
    build = f"build {audio} --out {out}/corpus --recipe laptop --set validator=null"
    build += f" --set transcriber.model={STAND_IN}"
    return {
        "build": build,
        "build again": build,
        "publish": f"publish {out}/corpus --set filters.min_snr_db=18",
        "report": f"report {out}/corpus",
        "export": f"export {out}/corpus --format nemo --out {out}/nemo",
        "import": f"import {folder}/labelled.jsonl --out {out}/imported",
        "transcribe": f"transcribe {audio}/heard --model {WHISPER} --language en --out {out}/text",
        "evaluate a model": f"evaluate --model {WHISPER} --corpus {out}/corpus --out {out}/scores"
        " --split validation --language en",
        "evaluate text": f"evaluate --reference {folder}/said.txt --hypothesis {folder}/heard.txt",
        "normalize": "normalize",
        "recipe": "recipe laptop",
        "k8s submit": "k8s submit --dry-run --image vorba build s3://a/b --out s3://a/c",
        "doctor": "doctor --recipe laptop",
    }


def time_commands(folder: Path) -> dict[str, float]:
    seconds = {}
    for name, call in calls(folder).items():
        with open(folder / "said.txt") as text:
            started = time.perf_counter()
            command = [sys.executable, "-m", "ray_pipeline", *call.split()]
            subprocess.run(command, stdin=text, stdout=subprocess.DEVNULL, check=True)
        seconds[name] = time.perf_counter() - started
    shutil.rmtree(folder / "out")
    return seconds


def time_functions(folder: Path) -> dict[str, float]:
    """In one process with one Ray, as a program that calls the functions has them."""
    seconds = {}
    for name, call in calls(folder).items():
        with open(folder / "said.txt") as sys.stdin, open(os.devnull, "wb") as nothing:
            started = time.perf_counter()
            with contextlib.redirect_stdout(io.TextIOWrapper(nothing)):
                if vorba(call.split()):
                    raise RuntimeError(f"vorba {call} failed")
        seconds[name] = time.perf_counter() - started
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, type=Path)
    args = parser.parse_args()
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])
    with tempfile.TemporaryDirectory() as scratch:
        folders = {size: Path(scratch, size) for size in FILES}
        for size, folder in folders.items():
            prepare(args.data, folder, size)
        results = {"command": {size: time_commands(folder) for size, folder in folders.items()}}
        with ray_session():
            results["python"] = {size: time_functions(folder) for size, folder in folders.items()}
    report(results)


if __name__ == "__main__":
    main()
