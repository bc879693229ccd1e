"""Whisper's encoder, from samples to frames, and the layers that it shares with the decoder."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ray_pipeline.asr.torch_lanes import in_lanes
from ray_pipeline.asr.torch_layers import Checkpoint, attend
from ray_pipeline.asr.torch_mel import HOP, stack_samples, whisper_features, whisper_filters
from ray_pipeline.records import Samples

FRAME_SAMPLES = 2 * HOP


class FeedForward:
    def __init__(self, weights: Checkpoint, layer: str) -> None:
        self._norm = weights.norm(f"{layer}.final_layer_norm")
        self._up = weights.linear(f"{layer}.fc1")
        self._down = weights.linear(f"{layer}.fc2")

    def __call__(self, x: Tensor) -> Tensor:
        return self._down(torch.ops.aten.gelu_(self._up(self._norm(x))))


class Attention:
    """The projections around one attention: `parts` is "qkv", or "q" when keys come from afar."""

    def __init__(self, weights: Checkpoint, name: str, heads: int, parts: str) -> None:
        self._norm = weights.norm(f"{name}_layer_norm")
        size = len(self._norm.weight) // heads
        self._split = (len(parts), heads, size)
        self._in = weights.linear(*(f"{name}.{part}_proj" for part in parts), gain=size**-0.5)
        self._out = weights.linear(f"{name}.out_proj")
        self._dtype = weights.fast_dtype

    def project(self, x: Tensor) -> Tensor:
        """(part, batch, heads, positions, size)"""
        parts = self._in(self._norm(x)).to(self._dtype)
        return torch.unflatten(parts, 2, self._split).permute(2, 0, 3, 1, 4)

    def mix(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
        return self._out(attend(query, key, value, bias).transpose(1, 2).flatten(2))


class WhisperEncoder:
    def __init__(self, weights: Checkpoint, config: dict[str, Any]) -> None:
        self._filters = whisper_filters(config["num_mel_bins"]).to(weights.device)
        self._convolutions = [weights.linear(f"model.encoder.conv{n}", int8=False) for n in (1, 2)]
        self._positions = weights.keep(weights["model.encoder.embed_positions.weight"])
        heads = config["encoder_attention_heads"]
        self._layers = in_lanes(
            lambda at: (
                Attention(weights, f"{at}.self_attn", heads, "qkv"),
                FeedForward(weights, at),
            ),
            [f"model.encoder.layers.{index}" for index in range(config["encoder_layers"])],
            weights.device,
        )
        self._norm = weights.norm("model.encoder.layer_norm")

    def __call__(self, windows: Sequence[Samples]) -> Tensor:
        """(windows, frames, width)"""
        audio = stack_samples(windows, len(self._positions) * FRAME_SAMPLES, self._filters.device)
        x = whisper_features(audio, self._filters)
        for stride, convolution in enumerate(self._convolutions, 1):
            # A convolution is a linear layer over each frame and its two neighbours.
            x = F.gelu(convolution(F.pad(x, (0, 0, 1, 1)).unfold(1, 3, stride).flatten(2)))
        x = x + self._positions
        for attention, feed_forward in self._layers:
            x += attention.mix(*attention.project(x))
            x += feed_forward(x)
        return self._norm(x)
