"""Vorba's diarization against pyannote's own pipeline, with the same models.

    python -m benchmarks.diarization --data DIR [--pipeline FOLDER]

DIR has a manifest.jsonl whose rows name an `audio` and an `rttm` file. Without --pipeline the error
rates come from the test weights, and the times from pyannote's ResNet34 with random weights.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.harness import report
from ray_pipeline.asr.devices import pick_device, pick_dtype
from ray_pipeline.cluster.environment import ALLOCATOR
from ray_pipeline.records import SAMPLE_RATE, Pcm, Piece, Sound, Span
from ray_pipeline.speakers.diarizer import STEP_S, Diarizer
from ray_pipeline.speakers.pipeline import import_pyannote, load_pipeline


def read_pcm(file: Path) -> Pcm:
    from ray_pipeline.audio.decode import load_samples  # a bare GPU machine has no decoder

    return (load_samples(file.read_bytes()).clip(-1, 1) * 32767).astype(np.int16)


def whole_piece(pcm: Pcm, name: str = "audio") -> Piece:
    """All of it marked as speech, so that neither side is told where the silence is."""
    seconds = len(pcm) / SAMPLE_RATE
    return Piece(name, 0, 0.0, seconds, Sound(pcm, SAMPLE_RATE), speech=(Span(0.0, seconds),))


def stock_diarizer(folder: Path) -> Callable[[Sequence[Piece]], list[Any]]:
    pipeline = import_pyannote().Pipeline.from_pretrained(folder).to(pick_device())

    def diarize(piece: Piece) -> Any:
        file = {"waveform": torch.from_numpy(piece.samples())[None], "sample_rate": SAMPLE_RATE}
        return pipeline(file).speaker_diarization

    return lambda pieces: [diarize(piece) for piece in pieces]


def fast_diarizer(
    folder: Path, precision: str = "auto", **options: Any
) -> Callable[[Sequence[Piece]], list[Any]]:
    device = pick_device()
    options = {"step_s": STEP_S, "dtype": pick_dtype(device, precision)} | options
    diarizer = Diarizer(load_pipeline(folder), device=device, **options)
    return lambda pieces: [annotation(piece) for piece in diarizer.diarize(pieces)]


def annotation(piece: Piece) -> Any:
    from pyannote.core import Annotation, Segment

    result = Annotation()
    for track, turn in enumerate(piece.turns):
        result[Segment(turn.start, turn.end), track] = turn.voice
    return result


def error_rate(rttms: Sequence[Path], pieces: Sequence[Piece], found: Sequence[Any]) -> float:
    """DER in percent over all files, with no collar and overlapped speech scored."""
    from pyannote.core import Segment, Timeline
    from pyannote.database.util import load_rttm
    from pyannote.metrics.diarization import DiarizationErrorRate

    metric = DiarizationErrorRate()
    for rttm, piece, hypothesis in zip(rttms, pieces, found, strict=True):
        [reference] = load_rttm(rttm).values()
        metric(reference, hypothesis, uem=Timeline([Segment(0, piece.duration)]))
    return 100 * abs(metric)


def timed(diarize: Callable[[Sequence[Piece]], Any], piece: Piece) -> dict[str, float]:
    """With the models loaded and warm. A GPU is warmed on the whole piece, a CPU on 10 s."""
    assert piece.sound is not None
    on_gpu = pick_device().type == "cuda"
    diarize([piece if on_gpu else whole_piece(piece.sound.pcm[: 10 * SAMPLE_RATE])])
    wall, cpu = time.perf_counter(), time.process_time()
    diarize([piece])
    wall_s, cpu_s = time.perf_counter() - wall, time.process_time() - cpu
    return {"wall_s": wall_s, "cpu_s": cpu_s, "times_real_time": piece.duration / wall_s}


def compare_speed(folder: Path, pcm: Pcm, minutes: float = 10) -> dict[str, Any]:
    """Time both pipelines on `pcm`, repeated to that length."""
    piece = whole_piece(np.resize(pcm, round(minutes * 60 * SAMPLE_RATE)))
    fast = timed(fast_diarizer(folder), piece)
    fast_float32 = timed(fast_diarizer(folder, "float32"), piece)
    stock = timed(stock_diarizer(folder), piece)
    return {
        "minutes": minutes,
        "speedup": stock["wall_s"] / fast["wall_s"],
        "cpu_speedup": stock["cpu_s"] / fast["cpu_s"],
        "vorba": fast,
        "vorba_float32": fast_float32,
        "stock": stock,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--pipeline", type=Path, help="a pyannote pipeline, for errors and times")
    parser.add_argument("--minutes", type=float, default=10, help="of audio to time")
    parser.add_argument("--only", choices=["speed", "errors"])
    args = parser.parse_args()
    if not ALLOCATOR.keys() <= os.environ.keys():  # both sides get the workers' allocator
        os.execve(sys.executable, sys.orig_argv, ALLOCATOR | os.environ)

    from benchmarks.recordings import manifest

    rows = manifest(args.data)
    audios = [read_pcm(row["audio"]) for row in rows]
    results: dict[str, Any] = {"threads": torch.get_num_threads()}
    with tempfile.TemporaryDirectory() as scratch:
        from benchmarks.diarization_models import write_pipeline

        if args.only != "speed":
            folder = args.pipeline or write_pipeline(Path(scratch, "real"))
            pieces = [whole_piece(pcm) for pcm in audios]
            rttms = [args.data / row["rttm"] for row in rows]
            results["der"] = error_rate(rttms, pieces, fast_diarizer(folder)(pieces))
            results["stock_der"] = error_rate(rttms, pieces, stock_diarizer(folder)(pieces))
        if args.only != "errors":
            folder = args.pipeline or write_pipeline(Path(scratch, "timing"), resnet=True)
            results["timed_model"] = str(args.pipeline or "ResNet34, random weights")
            results |= compare_speed(folder, np.concatenate(audios), args.minutes)
    report(results)


if __name__ == "__main__":
    main()
