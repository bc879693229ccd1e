"""The CPU work around the models, and a build's memory on long recordings.

python -m benchmarks.decoding --data DIR [--hours 1 10]

The audio is the real Romanian in DIR, joined, as 44.1 kHz stereo MP3 at 128 kbit/s, and looped.
Speed is in CPU seconds of one process. Memory is that of a whole `vorba build`, Ray included,
with a stand-in reader that loads no model. Needs ffmpeg.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import report, run_timed
from benchmarks.recordings import join, manifest
from ray_pipeline.audio.pieces import read_pieces
from ray_pipeline.audio.quality import finish_clip
from ray_pipeline.audio.settings import AudioSettings
from ray_pipeline.records import Clip, Piece
from ray_pipeline.sources.inventory import list_inputs, take_inventory
from ray_pipeline.sources.settings import InputSettings

CLIP_S, MARGIN_S = 5.0, 0.12
STAND_IN = ("transcriber.model=python:benchmarks.stand_ins:Deterministic", "validator=null")


def ffmpeg(*arguments: str | Path) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", *arguments], check=True)


def stereo_mp3(data: Path, scratch: Path) -> Path:
    join(manifest(data / "ro-commonvoice") + manifest(data / "ro-gcompris"), scratch / "all.wav")
    two_microphones = "aresample=44100,pan=stereo|c0=c0|c1=0.8*c0,adelay=0|1"
    ffmpeg("-i", scratch / "all.wav", "-af", two_microphones, "-b:a", "128k", scratch / "all.mp3")
    return scratch / "all.mp3"


def clips_of(piece: Piece) -> Iterator[Clip]:
    """All its speech, in clips of about a sentence's length."""
    start = None
    for span in piece.speech:
        start = max(piece.start, span.start - MARGIN_S) if start is None else start
        if span.end - start >= CLIP_S or span is piece.speech[-1]:
            yield Clip(start, min(piece.end, span.end + MARGIN_S), "")
            start = None


def speed(path: Path, settings: AudioSettings) -> dict[str, float]:
    cpu_s, last = Counter[str](), time.process_time()

    def charge(stage: str) -> None:
        nonlocal last
        before, last = last, time.process_time()
        cpu_s[stage] += last - before

    (recording,) = take_inventory(list_inputs([str(path)]), [], InputSettings())
    charge("hash_probe_s")
    audio_s = clip_s = 0.0
    for piece in read_pieces(recording, settings):
        charge("decode_loudness_vad_s")
        if isinstance(piece, Piece):
            audio_s += piece.duration
            clip_s += sum(finish_clip(piece, clip, 0).duration for clip in clips_of(piece))
            charge("measure_encode_s")
    return {"audio_s": audio_s, "clip_s": clip_s, **cpu_s, "x_real_time": audio_s / cpu_s.total()}


def build(path: Path, hours: float, scratch: Path) -> dict[str, float]:
    long = scratch / f"{hours:g}h.mp3"
    ffmpeg("-stream_loop", "-1", "-i", path, "-t", str(hours * 3600), "-c", "copy", long)
    command = [sys.executable, "-m", "ray_pipeline", "build", long, "--recipe", "laptop"]
    options = ["--out", scratch / f"{hours:g}h", *(f"--set={change}" for change in STAND_IN)]
    return vars(run_timed([*command, *options], {"PYTHONPATH": str(Path(__file__).parents[1])}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--hours", type=float, nargs="*", default=[1, 10])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = stereo_mp3(args.data, Path(folder))
        results: dict[str, object] = {
            "at_16_khz": speed(path, AudioSettings()),
            "at_source_rate": speed(path, AudioSettings(keep_source_rate=True)),
        }
        builds = {f"{hours:g}h": build(path, hours, Path(folder)) for hours in args.hours}
    if len(builds) > 1:
        first, *_, last = builds.values()
        builds["last_over_first"] = {name: last[name] / first[name] for name in first}
    report(results | builds)


if __name__ == "__main__":
    main()
