"""Kill a build at random moments, and compare what it ends with against an undisturbed build.

The reader is a deterministic stand-in and the speech is synthetic, so the two must be equal.
"""

import argparse
import contextlib
import hashlib
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import pyarrow.parquet as pq
import soundfile

from benchmarks.harness import report
from ray_pipeline.audio.synthesis import speak
from ray_pipeline.demo import SENTENCES
from ray_pipeline.records import SAMPLE_RATE

READER = "python:benchmarks.stand_ins:Deterministic"
SETTINGS = [
    f"transcriber.model={READER}",
    f"validator.model={READER}",
    "audio.piece_max_s=10",
    "resources.pack_s=10",
]
VICTIMS = ("driver", "model worker", "any worker", "interrupt")
WAIT_PER_AUDIO_S = "0.02"
RUN_LIMIT_S = 600


def make_audio(folder: Path, minutes: float, draw: random.Random) -> None:
    folder.mkdir()
    spoken = [speak(text) for text in SENTENCES]
    noise = np.random.default_rng(0)
    for number in range(4):
        parts, length = [], 0
        while length < minutes * 60 * SAMPLE_RATE / 4:
            parts += [draw.choice(spoken), np.zeros(draw.randrange(8000, 16000), np.float32)]
            length += len(parts[-2]) + len(parts[-1])
        audio = np.concatenate(parts) + noise.normal(0, 3e-4, length)
        soundfile.write(folder / f"{number}.flac", audio, SAMPLE_RATE)


def start(audio: Path, out: Path, wait: str = "0") -> subprocess.Popen:
    command = [sys.executable, "-m", "ray_pipeline", "build", audio, "--out", out]
    command += ["--recipe", "laptop", *(f"--set={each}" for each in SETTINGS)]
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "VORBA_STAND_IN_WAIT": wait}
    return subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL)


def pieces(out: Path) -> dict[str, int]:
    """Each committed piece's file, with an identity that writing it again would change."""
    return {file.name: file.stat().st_ino for file in out.glob("work/*/pieces/*.arrow")}


def clips(out: Path) -> Counter:
    return Counter(
        (
            file.name.partition("-")[0] if folder == "data" else row["reason"],
            row["id"],
            row["text"],
            hashlib.sha256(row["audio"]["bytes"]).hexdigest() if folder == "data" else None,
        )
        for folder in ("data", "rejected")
        for file in (out / folder).rglob("*.parquet")
        for row in pq.read_table(file).to_pylist()
    )


def kill(driver: subprocess.Popen, victim: str, draw: random.Random) -> None:
    family = psutil.Process(driver.pid).children(recursive=True)
    if victim in ("driver", "interrupt"):
        driver.send_signal(signal.SIGKILL if victim == "driver" else signal.SIGINT)
        driver.wait(RUN_LIMIT_S)
        for orphan in psutil.wait_procs(family, timeout=20)[1]:
            with contextlib.suppress(psutil.Error):
                orphan.kill()
        return
    title = "ray::MapWorker" if victim == "model worker" else "ray::"
    workers = [process for process in family if _title(process).startswith(title)]
    with contextlib.suppress(psutil.Error):
        draw.choice([w for w in workers if "Agent" not in _title(w)]).kill()


def _title(process: psutil.Process) -> str:
    with contextlib.suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""


def run(folder: Path, kills: int, seed: int) -> dict:
    draw = random.Random(seed)
    audio, calm, disturbed = folder / "audio", folder / "calm", folder / "disturbed"
    make_audio(audio, minutes=1 + kills, draw=draw)
    if start(audio, calm).wait(RUN_LIMIT_S):
        raise RuntimeError("the undisturbed build failed")

    first_seen: dict[str, int] = {}
    done: Counter = Counter()
    driver = start(audio, disturbed, WAIT_PER_AUDIO_S)
    for number in range(kills):
        victim, before = VICTIMS[number % len(VICTIMS)], len(pieces(disturbed))
        if victim == "driver" and number % 8:  # any moment of start-up or inventory
            time.sleep(draw.uniform(0, 6))
        else:
            while driver.poll() is None and len(pieces(disturbed)) == before:
                time.sleep(0.05)
            time.sleep(draw.uniform(0, 0.4))
        if driver.poll() is None:
            kill(driver, victim, draw)
            done[victim] += 1
        first_seen = pieces(disturbed) | first_seen
        if driver.poll() is not None:
            driver = start(audio, disturbed, WAIT_PER_AUDIO_S)
    status = driver.wait(RUN_LIMIT_S)

    expected, found, stored = clips(calm), clips(disturbed), pieces(disturbed)
    return {
        "kills": dict(done),
        "exit_status": status,
        "pieces": len(stored),
        "pieces_written_again": sum(stored[name] != first for name, first in first_seen.items()),
        "clips": expected.total(),
        "lost": (expected - found).total(),
        "doubled_or_changed": (found - expected).total(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        results = run(Path(scratch), args.kills, args.seed)
    report(results)
    wrong = ("exit_status", "pieces_written_again", "lost", "doubled_or_changed")
    sys.exit(any(results[name] for name in wrong))


if __name__ == "__main__":
    main()
