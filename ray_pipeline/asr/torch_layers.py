"""Inference-only layers, made from a transformers checkpoint in the device's fastest format."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional as F

from ray_pipeline.asr.devices import has_fast_int8, pick_device, pick_dtype
from ray_pipeline.errors import UsageError, VorbaError

_INT8_MAX = 127
_SAFE_TOTAL = 1e28  # ten orders of magnitude inside bfloat16's range
_SCORES_IN_CACHE = 2_500_000  # attention scores that a CPU works on at once


@dataclass(frozen=True, slots=True)
class Linear:
    weight: Tensor  # (outputs, inputs)
    bias: Tensor | None
    scales: Tensor | None = None  # per output, when the weight is int8

    def __call__(self, x: Tensor) -> Tensor:
        if self.scales is None:
            return F.linear(x.to(self.weight.dtype), self.weight, self.bias)
        # Each row has its own scale, so a result does not depend on the rest of its batch.
        rows, row_scales = quantize_rows(x.reshape(-1, x.shape[-1]))
        sums = torch._int_mm(rows, self.weight.T)
        y = sums.view(torch.float32).copy_(sums).mul_(row_scales)  # converted in place
        if self.bias is None:
            y.mul_(self.scales)
        else:
            torch.addcmul(self.bias, y, self.scales, out=y)
        return y.view(*x.shape[:-1], -1)


@dataclass(frozen=True, slots=True)
class LayerNorm:
    weight: Tensor
    bias: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, self.weight.shape, self.weight, self.bias)


def quantize_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    """int8 values, and the column of scales that turns them back into `x`."""
    x = x.float()
    peaks = torch.maximum(x.amax(1, keepdim=True), -x.amin(1, keepdim=True))
    scales = peaks.clamp_(min=1e-20) / _INT8_MAX
    return (x * scales.reciprocal()).round_().to(torch.int8), scales


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
    """Attention over (batch, heads, positions, size). The query comes already scaled."""
    query = query.to(key.dtype)
    if query.is_cuda or query.dtype != torch.bfloat16:
        return F.scaled_dot_product_attention(query, key, value, bias, scale=1.0)
    # torch's fused CPU attention does not use AVX-512's bfloat16 instructions; bmm does.
    shape = query.shape
    query, key, value = query.flatten(0, 1), key.flatten(0, 1), value.flatten(0, 1)
    if bias is not None:
        bias = bias.expand(*shape[:-1], -1).flatten(0, 1)
    heads_at_once = max(1, _SCORES_IN_CACHE // (query.shape[1] * key.shape[1]))
    mixed = query.new_empty(query.shape)
    for first in range(0, len(query), heads_at_once):
        heads = slice(first, first + heads_at_once)
        if bias is None and _attend_unshifted(query[heads], key[heads], value[heads], mixed[heads]):
            continue
        scores = torch.bmm(query[heads], key[heads].mT)
        if bias is not None:
            scores += bias[heads]
        torch.bmm(scores.softmax(-1), value[heads], out=mixed[heads])
    return mixed.view(shape)


def _attend_unshifted(query: Tensor, key: Tensor, value: Tensor, out: Tensor) -> bool:
    """Softmax spends half its time keeping exponentials in range. False if they needed that."""
    weights = torch.bmm(query, key.mT).exp_()
    totals = weights.sum(-1, keepdim=True)
    least, most = totals.aminmax()
    if in_range := float(least) > 1 / _SAFE_TOTAL and float(most) < _SAFE_TOTAL:
        torch.div(torch.bmm(weights, value), totals, out=out)
    return in_range


class Checkpoint:
    """A model folder in transformers' format, open for reading."""

    def __init__(self, folder: Path, precision: str) -> None:
        self.folder = folder
        self.device = pick_device()
        self.int8 = precision in ("auto", "int8") and has_fast_int8(self.device)
        if precision == "int8" and not self.int8:
            raise UsageError("precision: int8 needs a CPU with AVX-512 VNNI and no GPU; use auto")
        self.fast_dtype = pick_dtype(self.device, precision)  # for attention and convolutions
        self.dtype = torch.float32 if self.int8 else self.fast_dtype  # between layers
        self._tensors = _map_tensors(folder)

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def __getitem__(self, name: str) -> Tensor:
        """A stored tensor in float32. It may be a view of the file: `keep` what is needed."""
        if name not in self._tensors:
            raise VorbaError(f"the model in {self.folder} has no weight named {name}")
        return self._tensors[name].to(self.device).float()

    def settings(self, file: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / file).read_bytes()))
        except (OSError, ValueError) as error:
            raise VorbaError(f"the model in {self.folder} has no readable {file}") from error

    def tokenizer(self) -> Tokenizer:
        try:
            return Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        except Exception as error:  # the library raises nothing narrower
            raise VorbaError(
                f"the model in {self.folder} has no readable tokenizer.json"
            ) from error

    def keep(self, tensor: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        return tensor.to(self.device, dtype or self.dtype, copy=True)

    def norm(self, name: str) -> LayerNorm:
        return LayerNorm(self.keep(self[f"{name}.weight"]), self.keep(self[f"{name}.bias"]))

    def bias(self, name: str) -> Tensor:
        """A layer's bias, or zeros if it has none."""
        if f"{name}.bias" in self:
            return self[f"{name}.bias"]
        return torch.zeros(len(self._tensors[f"{name}.weight"]), device=self.device)

    def linear(self, *names: str, gain: float = 1.0, int8: bool = True) -> Linear:
        """Layers that share an input, as one. `gain` multiplies the first one's output."""
        weights = [self[f"{name}.weight"].flatten(1) for name in names]
        gains = torch.ones(sum(map(len, weights)), device=self.device)
        gains[: len(weights[0])] = gain
        bias = None
        if any(f"{name}.bias" in self for name in names):
            bias = torch.cat([self.bias(name) for name in names]) * gains
        if not (int8 and self.int8):
            weight = self.keep(torch.cat(weights) * gains[:, None], self.fast_dtype)
            return Linear(weight, None if bias is None else self.keep(bias, self.fast_dtype))
        # Small blocks stay in the cache through the passes that quantising takes.
        blocks = [quantize_rows(block) for weight in weights for block in torch.split(weight, 128)]
        rows, scales = (torch.cat(parts) for parts in zip(*blocks, strict=True))
        return Linear(rows, bias, scales.flatten() * gains)


def _map_tensors(folder: Path) -> dict[str, Tensor]:
    files = sorted(folder.glob("model*.safetensors")) or sorted(folder.glob("pytorch_model*.bin"))
    tensors: dict[str, Tensor] = {}
    for file in files:
        try:
            if file.suffix == ".bin":
                tensors |= torch.load(file, "cpu", weights_only=True, mmap=True)
            else:
                tensors |= load_file(file)
        except (OSError, RuntimeError, SafetensorError) as error:
            raise VorbaError(f"cannot read the weights in {file}: {error}") from error
    return tensors
