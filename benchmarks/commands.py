"""Every command on a small and a large input: as a process, from Python, and as a Ray job.

The audio is `en-speakers`, which no default of the readers was tuned on. The builds have a
stand-in reader and the trained model is a toy, so that the figures are those of the work around
the models. The archive, the hub and the cluster are the tests' servers, on loopback.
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
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.harness import ROOT, report
from benchmarks.recordings import manifest
from ray_pipeline.asr.models import locate_model
from ray_pipeline.audio.decode import load_samples
from ray_pipeline.cli.main import main as vorba
from ray_pipeline.cluster.environment import temporary_variables
from ray_pipeline.cluster.session import ray_session
from ray_pipeline.records import SAMPLE_RATE
from tests.cluster.servers import RayCluster
from tests.corpus.hub_stand_in import TOKEN, running_hub
from tests.sources.cdep import reconstruction
from tests.sources.remote.loopback import Site

STAND_IN = "python:benchmarks.stand_ins:Deterministic"
FIRST_DAY = date(2024, 1, 1)
NOT_JOBS = ("normalize", "recipe", "k8s submit", "evaluate text", "push")
Run = Callable[[list[str], Path], None]  # given the arguments, and a file for standard input


@dataclass(frozen=True)
class Size:
    files: int
    heard_files: int  # of those, the ones that real models read
    lines: int
    sittings: int
    steps: int


SIZES = {"small": Size(5, 5, 20, 1, 5), "large": Size(1000, 100, 67_810, 100, 200)}


def write_inputs(data: Path, folder: Path, size: Size) -> None:
    """Each file is an utterance with its own faint noise, so that none is a duplicate."""
    rows = manifest(data / "en-speakers")
    lines = (data / "ro-text" / "commonvoice-sentences.txt").read_text().splitlines()
    noise, labelled = np.random.default_rng(0), []
    for number in range(size.files):
        samples = load_samples(rows[number % len(rows)]["audio"].read_bytes())
        is_heard = number < size.heard_files
        file = folder / "audio" / ("heard" if is_heard else "more") / f"{number}.wav"
        file.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(file, samples + noise.normal(0, 1e-4, len(samples)), SAMPLE_RATE)
        row = {"audio_filepath": str(file), "text": lines[number]}
        labelled.append(json.dumps(row | ({"split": "test"} if is_heard else {"split": "train"})))
    (folder / "labelled.jsonl").write_text("\n".join(labelled))
    text = [lines[number % len(lines)] for number in range(size.lines)]
    (folder / "said.txt").write_text("\n".join(text))
    (folder / "heard.txt").write_text("\n".join(line.replace("ă", "a", 1) for line in text))


def write_models(folder: Path) -> None:
    from benchmarks.diarization_models import write_pipeline
    from tests.training.tiny import save_xlsr

    shutil.copytree(locate_model("openai/whisper-tiny").path, folder / "whisper")
    write_pipeline(folder / "speakers")
    save_xlsr(folder / "xlsr")


def serve_archive(site: Site, sittings: int) -> None:
    """A sitting a day, each of 300 speeches."""
    speech = reconstruction.heading("Domnul A. B.") + "<p>Bună ziua, stimați colegi. " * 20
    days = {f"{FIRST_DAY + timedelta(day):%Y%m%d}": [day + 1] for day in range(sittings)}
    reconstruction.serve_calendar(site, days)
    for sitting in range(1, sittings + 1):
        reconstruction.serve_sitting(site, sitting, "/a.mp4", reconstruction.block(speech) * 300)


def calls(folder: Path, size: Size, archive: str) -> dict[str, str]:
    out, audio, models = folder / "out", folder / "audio", folder.parent / "models"
    build = f"build {audio} --out {out}/corpus --recipe laptop --set validator=null"
    build += f" --set transcriber.model={STAND_IN}"
    whisper = f"--model {models}/whisper --language en"
    days = f"--from {FIRST_DAY} --to {FIRST_DAY + timedelta(size.sittings - 1)}"
    training = f"--set model.base={models}/xlsr --set max_steps={size.steps} --set data.step_s=20"
    readers = f"--recipe laptop --set transcriber.model={models}/whisper --set validator=null"
    return {
        "build": build,
        "build again": build,
        "publish": f"publish {out}/corpus --set filters.min_snr_db=18",
        "report": f"report {out}/corpus",
        "export": f"export {out}/corpus --format nemo --out {out}/nemo",
        "push": f"push {out}/corpus ana/corpus",
        "import": f"import {folder}/labelled.jsonl --out {out}/imported",
        "crawl": f"crawl cdep {days} --base-url {archive} --set interval_s=0 --out {out}/a.jsonl",
        "transcribe": f"transcribe {audio}/heard {whisper} --out {out}/text",
        "diarize": f"diarize {audio}/heard --model {models}/speakers --out {out}/turns",
        "evaluate a model": f"evaluate {whisper} --corpus {out}/imported --out {out}/scores",
        "evaluate text": f"evaluate --reference {folder}/said.txt --hypothesis {folder}/heard.txt",
        "train": f"train --recipe xlsr {training} --corpus {out}/corpus --out {out}/model",
        "normalize": "normalize",
        "recipe": "recipe laptop",
        "k8s submit": "k8s submit --dry-run --image vorba build s3://a/b --out s3://a/c",
        "fetch": f"fetch {readers} --out {out}/models",
        "doctor": f"doctor {readers}",
    }


@contextlib.contextmanager
def as_commands() -> Iterator[Run]:
    def run(arguments: list[str], text: Path) -> None:
        with text.open() as stdin:
            command = [sys.executable, "-m", "ray_pipeline", *arguments]
            subprocess.run(command, stdin=stdin, stdout=subprocess.DEVNULL, check=True)

    yield run


@contextlib.contextmanager
def from_python() -> Iterator[Run]:
    """In one process whose Ray is up, as a program that calls several functions has them."""
    from huggingface_hub import constants

    def run(arguments: list[str], text: Path) -> None:
        constants.ENDPOINT = os.environ["HF_ENDPOINT"]  # it is read once, on import
        constants.HF_HUB_OFFLINE = False
        with text.open() as sys.stdin, contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
            if vorba(arguments):
                raise RuntimeError(f"vorba {' '.join(arguments)} failed")

    with ray_session():
        yield run


@contextlib.contextmanager
def as_jobs() -> Iterator[Run]:
    """`ray job submit`, with its upload, to a running head and one worker node on this machine."""

    def run(arguments: list[str], _: Path) -> None:
        status, log = cluster.run("python", "-m", "ray_pipeline", *arguments)
        if status:
            raise RuntimeError(log)

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # short, for Ray's sockets
        cluster = RayCluster(Path(folder))
        with contextlib.closing(cluster):
            cluster.add_node("worker", num_cpus=len(os.sched_getaffinity(0)))
            run(["--help"], Path())  # the first job also starts Ray's job agent
            yield run


INTERFACES = {"command": as_commands, "python": from_python, "job": as_jobs}


def timed(run: Run, folder: Path, size: Size, chosen: Callable[[str], bool]) -> dict[str, float]:
    seconds = {}
    with Site() as archive, running_hub() as hub:
        serve_archive(archive, size.sittings)
        to_hub = {"HF_ENDPOINT": hub.url, "HF_TOKEN": TOKEN, "HF_HUB_OFFLINE": "0"}
        with temporary_variables(to_hub | {"HF_HUB_DISABLE_XET": "1"}):
            for name, call in calls(folder, size, archive.url).items():
                if chosen(name):
                    started = time.perf_counter()
                    run(call.split(), folder / "said.txt")
                    seconds[name] = time.perf_counter() - started
    shutil.rmtree(folder / "out", ignore_errors=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument("--only", nargs="+", metavar="NAME", help="some need build or import too")
    args = parser.parse_args()
    os.environ["PYTHONPATH"] = str(ROOT)
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        write_models(Path(scratch, "models"))
        for name, size in SIZES.items():
            write_inputs(args.data, Path(scratch, name), size)
        for interface in args.interfaces:

            def chosen(name: str, interface: str = interface) -> bool:
                is_possible = interface != "job" or name not in NOT_JOBS
                return is_possible and name in (args.only or [name])

            with INTERFACES[interface]() as run:
                results[interface] = {
                    name: timed(run, Path(scratch, name), size, chosen)
                    for name, size in SIZES.items()
                }
    report(results)


if __name__ == "__main__":
    main()
