"""Parakeet TDT as an `Engine`, from its transformers checkpoint."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from ray_pipeline.asr.fragments import token_texts, whole_words
from ray_pipeline.asr.parakeet_decoder import ParakeetDecoder
from ray_pipeline.asr.parakeet_encoder import ParakeetEncoder
from ray_pipeline.asr.torch_lanes import in_lanes
from ray_pipeline.asr.torch_layers import Checkpoint
from ray_pipeline.records import SAMPLE_RATE, Samples, Seconds, Word

# In Romanian the model often leaves these letters out ("poziia", "aa") and ranks the right token
# a little lower. This much is added to the score of every token that has one.
_DROPPED_LETTERS = frozenset("șțȘȚ")
_DROPPED_LETTER_BONUS = 6.0


class ParakeetEngine:
    @torch.inference_mode()
    def __init__(
        self, folder: Path, *, precision: str, threads: int, language: str | None = None
    ) -> None:
        torch.set_num_threads(threads)
        weights = Checkpoint(folder, precision)
        config = weights.settings("config.json")
        self._tokenizer = weights.tokenizer()
        self.encoder = ParakeetEncoder(weights, config["encoder_config"])
        self.decoder = ParakeetDecoder(weights, config)
        if language == "ro":
            vocabulary = self._tokenizer.get_vocab().items()
            tokens = [token for text, token in vocabulary if _DROPPED_LETTERS.intersection(text)]
            self.decoder.favour(tokens, _DROPPED_LETTER_BONUS)
        # A decoder step costs much the same for one item as for many, so batches are large.
        # The encoder takes them in groups that fill a GPU, or that fit a CPU's cache.
        self._device = weights.device
        on_gpu = weights.device.type == "cuda"
        self.batch_s: Seconds = 7200.0 if on_gpu else 900.0
        self.group_s: Seconds = 900.0 if on_gpu else 64.0

    @torch.inference_mode()
    def read_batch(self, batch: Sequence[Samples]) -> list[tuple[Word, ...]]:
        lengths = [self.encoder.frame_count(samples) for samples in batch]
        order = sorted(np.flatnonzero(lengths).tolist(), key=lambda index: -lengths[index])
        readings: list[tuple[Word, ...]] = [()] * len(batch)
        if order:
            frames = self.encode([batch[index] for index in order])
            decoded = self.decoder(frames, [lengths[index] for index in order])
            for index, tokens in zip(order, decoded, strict=True):
                readings[index] = self._words(tokens, len(batch[index]))
        return readings

    @torch.inference_mode()
    def encode(self, longest_first: Sequence[Samples]) -> torch.Tensor:
        """The frames of each item in turn."""
        first, groups = 0, []
        while first < len(longest_first):
            count = max(1, int(self.group_s * SAMPLE_RATE / len(longest_first[first])))
            groups.append(longest_first[first : first + count])
            first += count
        self.encoder.prepare(longest_first[0])
        return torch.cat(in_lanes(self.encoder, groups, self._device))

    def _words(self, decoded: NDArray[np.int64], sample_count: int) -> tuple[Word, ...]:
        tokens, firsts, spans = decoded.T
        edges = np.stack([firsts, firsts + np.maximum(spans, 1)]) * self.encoder.frame_samples
        starts, ends = np.minimum(edges, sample_count) / SAMPLE_RATE
        ends[:-1] = np.minimum(ends[:-1], starts[1:])
        texts = token_texts(self._tokenizer, tokens.tolist())
        return whole_words(zip(texts, starts.tolist(), ends.tolist(), strict=True))
