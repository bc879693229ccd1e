"""Whisper's decoder over a static cache: one pass reads several tokens in every row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ray_pipeline.asr.torch_graphs import GraphedStep
from ray_pipeline.asr.torch_lanes import in_lanes
from ray_pipeline.asr.torch_layers import Checkpoint
from ray_pipeline.asr.torch_whisper_encoder import Attention, FeedForward

POSITIONS = 256  # room for the prompt, the longest reading, and guesses past its end
WIDEST_PASS = 16


class _Layer:
    def __init__(self, weights: Checkpoint, name: str, heads: int) -> None:
        self.own = Attention(weights, f"{name}.self_attn", heads, "qkv")
        self.cross = Attention(weights, f"{name}.encoder_attn", heads, "q")
        self.project_audio = weights.linear(*(f"{name}.encoder_attn.{p}_proj" for p in "kv"))
        self.feed_forward = FeedForward(weights, name)


class WhisperDecoder:
    """Holds one batch. A window starts in the row of its own index, and may move to an earlier."""

    def __init__(
        self,
        weights: Checkpoint,
        config: dict[str, Any],
        generation: dict[str, Any],
        prompt: Sequence[int],
    ) -> None:
        self._device, self._dtype = weights.device, weights.fast_dtype
        self._heads: int = config["decoder_attention_heads"]
        self._size: int = config["d_model"] // self._heads
        self._frames: int = config["max_source_positions"]
        self._scores = weights.linear("model.decoder.embed_tokens")
        self._embedding = weights.keep(weights["model.decoder.embed_tokens.weight"])
        self._positions = weights.keep(weights["model.decoder.embed_positions.weight"])
        self._layers = in_lanes(
            lambda index: _Layer(weights, f"model.decoder.layers.{index}", self._heads),
            range(config["decoder_layers"]),
            self._device,
        )
        self._norm = weights.norm("model.decoder.layer_norm")
        self._prompt_length = len(prompt)
        self._first_special: int = config["eos_token_id"] + 1
        self._never, self._never_first, self._languages = (
            torch.tensor(tokens, dtype=torch.long, device=self._device)
            for tokens in (
                [t for t in generation.get("suppress_tokens") or () if t < self._first_special],
                generation.get("begin_suppress_tokens") or [],
                list(generation.get("lang_to_id", {}).values()),
            )
        )
        self._language = prompt[1]
        upper_half = range(len(self._layers) // 2, len(self._layers))
        aligned = generation.get("alignment_heads")
        self._aligned = aligned or [(n, head) for n in upper_half for head in range(self._heads)]
        self._columns = torch.arange(POSITIONS, device=self._device)
        self._causal = torch.ones(POSITIONS, POSITIONS).tril().log().to(self._device, self._dtype)
        # Every size of pass needs its own graph or kernels, so sizes are rounded up.
        self._row_step, self._span_step = (8, 128) if self._device.type == "cuda" else (1, 64)
        self._allocate(0)

    def padded(self, rows: int) -> int:
        """How many rows a pass over the first `rows` really works on."""
        if rows < self._row_step:
            return 1 << (rows - 1).bit_length()
        return -(-rows // self._row_step) * self._row_step

    def reserve(self, windows: int) -> None:
        if self.padded(windows) > len(self._inputs):
            self.release()  # the old cache and the new may not both fit
            self._allocate(self.padded(windows))

    def release(self) -> None:
        self._allocate(0)

    def listen(self, first_row: int, encoded: Tensor) -> None:
        """Put encoded windows in consecutive rows."""
        rows = slice(first_row, first_row + len(encoded))
        for layer, cache in zip(self._layers, self._audio, strict=True):
            keys_values = layer.project_audio(encoded).view(*encoded.shape[:2], 2, self._heads, -1)
            _wide(cache)[:, rows] = _wide(keys_values.to(self._dtype)).permute(2, 0, 3, 1, 4)
        for index, (n, head) in enumerate(self._aligned):
            self._aligned_keys[rows, index] = self._audio[n, 0, rows, head]

    def move(self, source: int, target: int) -> None:
        for cache in (_wide(self._audio), _wide(self._text)):
            cache[:, :, target] = cache[:, :, source]

    def choose(self, inputs: NDArray[np.int64]) -> list[list[int]]:
        """The likeliest token after each one given.

        A row of `inputs` is a window's index (-1 if the row is idle), the position of its first
        token, and its tokens. Whatever was cached from that position on is forgotten.
        """
        rows, width = len(inputs), inputs.shape[1] - 2
        span = -(-(int(inputs[:, 1].max()) + width) // self._span_step) * self._span_step
        self._inputs[:rows, : 2 + width] = torch.from_numpy(inputs)
        self.passes(rows, width, span)
        return self._chosen[:rows, :width].tolist()

    def language_probabilities(self) -> list[float | None]:
        """By row. They are those of the windows only right after the pass over the prompt."""
        return self._ours.tolist() if len(self._languages) else [None] * len(self._ours)

    def alignment_scores(self, window: int, positions: int, frames: int) -> Tensor:
        """(heads, positions, frames): how the heads that follow the speech attended to it."""
        queries = self._aligned_queries[window, :positions].transpose(0, 1)
        return queries.float() @ self._aligned_keys[window, :, :frames].float().mT

    def _allocate(self, rows: int) -> None:
        def zeros(*shape: int) -> Tensor:
            return torch.zeros(*shape, self._size, dtype=self._dtype, device=self._device)

        self.passes = GraphedStep(self._pass, self._device)
        shape = (len(self._layers), 2, rows, self._heads, self._frames)
        # Only a GPU's passes have idle rows, which must hold numbers though nothing was heard.
        is_padded = self._row_step > 1
        self._audio = zeros(*shape) if is_padded else self._causal.new_empty(*shape, self._size)
        self._text = zeros(len(self._layers), 2, rows, self._heads, POSITIONS)
        self._aligned_keys = zeros(rows, len(self._aligned), self._frames)
        self._aligned_queries = zeros(rows + 1, POSITIONS, len(self._aligned))  # last: idle rows
        self._ours = torch.zeros(rows, device=self._device)
        self._chosen = self._columns.new_zeros(rows, WIDEST_PASS)
        self._inputs = self._columns.new_zeros(rows, 2 + WIDEST_PASS)

    def _pass(self, rows: int, width: int, span: int) -> None:
        windows, firsts, tokens = torch.split(self._inputs[:rows, : 2 + width], [1, 1, width], 1)
        positions = firsts + self._columns[:width]
        places = positions[:, None, :, None].expand_as(_wide(self._text)[0, :, :rows, :, :width])
        visible = self._causal[:, :span][positions][:, None]
        x = self._embedding[tokens] + self._positions[positions]
        queries = []
        for layer, text, audio in zip(
            self._layers, self._text[:, :, :rows], self._audio[:, :, :rows], strict=True
        ):
            projected = layer.own.project(x)
            _wide(text).scatter_(3, places, _wide(projected[1:]))
            x += layer.own.mix(projected[0], text[0, :, :, :span], text[1, :, :, :span], visible)
            queries.append(layer.cross.project(x)[0])
            x += layer.cross.mix(queries[-1], audio[0], audio[1])
            x += layer.feed_forward(x)
        aligned = [queries[n][:, head] for n, head in self._aligned]
        self._aligned_queries[windows, positions] = torch.stack(aligned, 2)
        self._choose(self._scores(self._norm(x)), positions)

    def _choose(self, scores: Tensor, positions: Tensor) -> None:
        rows, width = positions.shape
        if len(self._languages):
            total = scores[:, 0, self._languages].float().logsumexp(1)
            self._ours[:rows] = (scores[:, 0, self._language] - total).exp()
        scores = scores[..., : self._first_special].index_fill_(2, self._never, -torch.inf)
        is_first = (positions == self._prompt_length - 1)[..., None]
        openers = scores[..., self._never_first].masked_fill(is_first, -torch.inf)
        self._chosen[:rows, :width] = scores.index_copy_(2, self._never_first, openers).argmax(2)


def _wide(x: Tensor) -> Tensor:
    """The same bytes as fewer, larger elements: a strided copy costs by the element."""
    return x.view(torch.int64)
