"""Training speed: the step against transformers' and NeMo's trainers, and the data that feeds it.

    python -m benchmarks.training [--only step|nemo|data]

All weights are random. `padding` is the larger of the two families' over a planned epoch.
"""

import argparse
import itertools
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from transformers import Wav2Vec2FeatureExtractor

from benchmarks.harness import report
from benchmarks.training_nemo import measure_fastconformer
from benchmarks.training_step import XLSR_300M, XLSR_SMALL, make_model, make_pool, measure_step
from ray_pipeline.asr.devices import pick_device
from ray_pipeline.audio.encode import encode_flac
from ray_pipeline.cluster.session import ray_session
from ray_pipeline.corpus.reading import open_corpus
from ray_pipeline.flow.importing import import_corpus
from ray_pipeline.records import SAMPLE_RATE
from ray_pipeline.training.job import train
from ray_pipeline.training.plan import Batching, ClipIndex, plan_epoch, plan_steps
from ray_pipeline.training.preparation import batches_per_step
from ray_pipeline.training.selection import training_clips
from ray_pipeline.training.settings import load_train_recipe
from ray_pipeline.training.stream import Stream, open_stream

DESIGN_CLIPS = 6_000_000


def gpu_batching(recipe: str) -> Batching:
    data = load_train_recipe(recipe).data
    lanes = batches_per_step(data, workers=1, on_gpu=True)
    return Batching(data.step_s / lanes, lanes, data.window_batches, (1.0,), 0)


def measure_plan() -> dict[str, float]:
    """FastConformer's padding over an epoch of made-up metadata, at the largest size in view."""
    seconds = np.random.default_rng(0).choice(make_pool().seconds, DESIGN_CLIPS)
    clip = np.arange(DESIGN_CLIPS, dtype=np.int32)
    zeros = np.zeros_like(clip)
    index = ClipIndex(("",), zeros, clip // 100, clip % 100, zeros, seconds, zeros)
    started = time.process_time()
    steps = plan_epoch(index, gpu_batching("fastconformer"), 0)
    cpu_s = time.process_time() - started
    lengths = [seconds[batch.clips] for step in steps for batch in step.batches]
    padded = sum(len(batch) * float(batch.max()) for batch in lengths)
    return {"cpu_s": cpu_s, "padding": 1 - float(seconds.sum(dtype=float)) / padded}


def make_corpus(folder: Path, clips: int) -> Path:
    pool = make_pool()
    (folder / "audio").mkdir()
    for number in range(clips):
        (folder / "audio" / f"{number}.flac").write_bytes(
            encode_flac(pool.clips[number], SAMPLE_RATE)
        )
        (folder / "audio" / f"{number}.txt").write_text(pool.texts[number], "utf-8")
    import_corpus([f"{folder}/audio"], folder / "corpus", overrides=["source.split=train"])
    return folder / "corpus"


def measure_data() -> dict[str, float]:
    """A real `vorba train` for the share of waiting, then its stream alone for the top speed."""
    on_gpu = pick_device().type == "cuda"
    with tempfile.TemporaryDirectory() as scratch, ray_session():
        folder = Path(scratch)
        corpus = make_corpus(folder, 600)
        make_model(XLSR_300M if on_gpu else XLSR_SMALL).save_pretrained(folder / "base")
        Wav2Vec2FeatureExtractor().save_pretrained(folder / "base")
        size = ["max_steps=200", "epochs=200"] if on_gpu else ["max_steps=8", "data.step_s=24"]
        trained = train([corpus], folder / "out", overrides=[f"model.base={folder}/base", *size])

        index, batching = training_clips([open_corpus(corpus)], [], 90).index, gpu_batching("xlsr")
        batching = Batching(**vars(batching) | {"weights": (7.0,)})  # for windows of full size
        stream = Stream(index, batching, range(batching.lanes), decoders=2)
        started = time.perf_counter()
        with open_stream(stream, itertools.islice(plan_steps(index, batching), 32)) as steps:
            samples = sum(len(c) for _, batches in steps for clips, _ in batches for c in clips)
        streamed = samples / SAMPLE_RATE / (time.perf_counter() - started)
    totals = trained.progress.totals
    return {
        "waiting": totals.waiting,
        "audio_s_per_s": totals.speed,
        "stream_audio_s_per_s": streamed,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("step", "nemo", "data"))
    only = parser.parse_args().only
    results: dict[str, Any] = {"plan": measure_plan()}
    if only in (None, "data"):
        results["data"] = measure_data()
    if only in (None, "step"):
        results |= measure_step()
    if only in (None, "nemo"):
        results["fastconformer"] = measure_fastconformer()
    report(results | {"padding": max(results["plan"]["padding"], results.get("padding", 0))})


if __name__ == "__main__":
    main()
