"""The real Parakeet and whisper-small on one CPU thread, against transformers and CTranslate2.

    python -m benchmarks.engines SHARED/data/ro-commonvoice
    python -m benchmarks.engines SHARED/data/ro-commonvoice SHARED/data/ro-gcompris --record

With --record it only rewrites the draft agreement that `benchmarks.gpu` replays.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from tokenizers import Tokenizer

from benchmarks.gpu import reference
from benchmarks.gpu.whisper import AGREEMENT
from benchmarks.harness import report
from benchmarks.recordings import manifest
from ray_pipeline.asr.ctranslate import CTranslateEngine, converted
from ray_pipeline.asr.devices import pick_device, pick_dtype
from ray_pipeline.asr.drafts import Draft
from ray_pipeline.asr.models import locate_model
from ray_pipeline.asr.parakeet import ParakeetEngine
from ray_pipeline.asr.torch_whisper import TorchWhisperEngine
from ray_pipeline.audio.decode import load_samples
from ray_pipeline.records import SAMPLE_RATE, Samples, Word
from ray_pipeline.scoring.rates import error_rates

T = TypeVar("T")
PARAKEET, WHISPER = "nvidia/parakeet-tdt-0.6b-v3", "openai/whisper-small"
OPTIONS = {"precision": "auto", "threads": 1}
MARGIN_S = 0.3
GAP = np.zeros(SAMPLE_RATE // 2, np.float32)
PEER_BATCH = 12


@dataclass(frozen=True)
class Window:
    samples: Samples
    truth: str
    draft: str


def cpu_s(work: Callable[[], T]) -> tuple[T, float]:
    started = time.process_time()
    return work(), time.process_time() - started


def text_of(words: Sequence[Word]) -> str:
    return " ".join(word.text for word in words)


def packed(
    clips: Sequence[Samples], truths: Sequence[str], readings: Sequence[tuple[Word, ...]]
) -> Iterator[Window]:
    """Clips trimmed to their words, in order, as many to a window as fit."""
    window = None
    for clip, truth, words in zip(clips, truths, readings, strict=True):
        start, end = (words[0].start - MARGIN_S, words[-1].end + MARGIN_S) if words else (0, 30)
        samples = clip[max(0, int(start * SAMPLE_RATE)) : int(end * SAMPLE_RATE)]
        if window and len(window.samples) + len(GAP) + len(samples) <= 30 * SAMPLE_RATE:
            joined = np.concatenate([window.samples, GAP, samples])
            window = Window(joined, f"{window.truth} {truth}", f"{window.draft} {text_of(words)}")
            continue
        if window:
            yield window
        window = Window(samples, truth, text_of(words))
    if window:
        yield window


def parakeet_figures(clips: list[Samples], truths: list[str]) -> dict[str, Any]:
    from transformers import ParakeetForTDT

    folder = locate_model(PARAKEET).path
    results = {}
    for name, language in (("vorba", "ro"), ("vorba_without_letter_bonus", None)):
        engine = ParakeetEngine(folder, language=language, **OPTIONS)
        readings, seconds = cpu_s(lambda engine=engine: engine.read_batch(clips))
        wer = error_rates(truths, list(map(text_of, readings))).wer
        results[name] = {"cpu_s": seconds, "wer": wer}
    model = ParakeetForTDT.from_pretrained(folder, dtype=pick_dtype(pick_device(), "auto"))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    order = sorted(range(len(clips)), key=lambda index: len(clips[index]))

    def peer() -> Iterator[str]:
        for first in range(0, len(order), PEER_BATCH):
            batch = [clips[index] for index in order[first : first + PEER_BATCH]]
            for steps in reference.parakeet_tokens(model, reference.parakeet_inputs(model, batch)):
                yield tokenizer.decode([token for token, _, _ in steps])

    texts, seconds = cpu_s(lambda: list(peer()))
    wer = error_rates([truths[index] for index in order], texts).wer
    return results | {"transformers": {"cpu_s": seconds, "wer": wer}}


def whisper_figures(windows: list[Window]) -> dict[str, Any]:
    model = locate_model(WHISPER)
    engines = {
        "vorba": TorchWhisperEngine(model.path, language="ro", **OPTIONS),
        "ctranslate2": CTranslateEngine(converted(model), language="ro", beam=1, **OPTIONS),
    }
    audio, truths = [window.samples for window in windows], [window.truth for window in windows]

    def case(name: str, drafts: list[str | None], timed: bool) -> dict[str, float]:
        readings, seconds = cpu_s(lambda: engines[name].read_windows(audio, drafts, timed=timed))
        wer = error_rates(truths, [reading.text for reading in readings]).wer
        return {"cpu_s_per_window": seconds / len(windows), "wer": wer}

    return {
        "windows": len(windows),
        "second_reader": {name: case(name, [w.draft for w in windows], False) for name in engines},
        "first_reader": {name: case(name, [None] * len(windows), True) for name in engines},
    }


def agreement_runs(windows: list[Window]) -> Iterator[list[int]]:
    """For each window, the lengths of the runs of Whisper's tokens that its draft predicts."""
    folder = locate_model(WHISPER).path
    engine = TorchWhisperEngine(folder, language="ro", **OPTIONS)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    for first in range(0, len(windows), engine.batch_size):
        batch = windows[first : first + engine.batch_size]
        engine.listen([window.samples for window in batch])
        for window, decoding in zip(batch, engine.decode([w.draft for w in batch]), strict=True):
            draft = Draft(window.draft, lambda w: tokenizer.encode(w, add_special_tokens=False).ids)
            rest, runs = decoding.tokens, []
            while rest is not None:
                right = [a == b for a, b in zip(rest, draft.guess(len(rest)), strict=False)]
                runs.append([*right, False].index(False))
                draft.follow(tokenizer.decode(rest[: runs[-1] + 1]))
                rest = rest[runs[-1] + 1 :] if runs[-1] < len(rest) else None
            yield runs


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="each with a manifest.jsonl")
    parser.add_argument("--record", action="store_true")
    args = parser.parse_args()
    rows = [row for folder in args.folders for row in manifest(folder)]
    clips = [load_samples(row["audio"].read_bytes()) for row in rows]
    truths = [row["text"] for row in rows]
    parakeet = ParakeetEngine(locate_model(PARAKEET).path, language="ro", **OPTIONS)
    windows = list(packed(clips, truths, parakeet.read_batch(clips)))
    if args.record:
        lines = ",\n".join(map(json.dumps, agreement_runs(windows)))
        AGREEMENT.write_text(f"[\n{lines}\n]\n")
        return
    audio_s = sum(map(len, clips)) / SAMPLE_RATE
    figures = {"parakeet": parakeet_figures(clips, truths), "whisper": whisper_figures(windows)}
    report({"audio_s": audio_s} | figures)


if __name__ == "__main__":
    main()
