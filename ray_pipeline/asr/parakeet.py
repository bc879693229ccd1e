"""Parakeet TDT as an `Engine`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from transformers import AutoProcessor, ParakeetForTDT

from ray_pipeline.asr.devices import pick_device, pick_dtype
from ray_pipeline.records import SAMPLE_RATE, Samples, Word


class ParakeetEngine:
    def __init__(self, folder: Path, *, precision: str, threads: int) -> None:
        torch.set_num_threads(threads)
        self.device = pick_device()
        self.dtype = pick_dtype(self.device, precision)
        self.batch_s = 1200.0 if self.device.type == "cuda" else 60.0
        self.processor = AutoProcessor.from_pretrained(folder)
        self.model = ParakeetForTDT.from_pretrained(folder, dtype=self.dtype).to(self.device)

    @torch.inference_mode()
    def read_batch(self, batch: Sequence[Samples]) -> list[tuple[Word, ...]]:
        padded = [np.pad(samples, (0, max(0, 1600 - len(samples)))) for samples in batch]
        inputs = self.processor(padded, sampling_rate=SAMPLE_RATE).to(self.device, self.dtype)
        output = self.model.generate(**inputs)
        _, timed = self.processor.decode(output.sequences, durations=output.durations)
        readings = []
        for tokens in timed:
            words: list[Word] = []
            for token in tokens:
                if token["token"].startswith(" ") or not words:
                    words.append(Word(token["token"].strip(), token["start"], token["end"]))
                else:
                    words[-1] = Word(words[-1].text + token["token"], words[-1].start, token["end"])
            readings.append(tuple(word for word in words if word.text))
        return readings
