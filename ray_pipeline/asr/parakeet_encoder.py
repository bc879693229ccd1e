"""Parakeet's FastConformer encoder. Its linear layers see no padding."""

import contextlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from ray_pipeline.asr.torch_lanes import in_lanes
from ray_pipeline.asr.torch_layers import Checkpoint, attend
from ray_pipeline.asr.torch_mel import HOP, parakeet_features, parakeet_filters, stack_samples
from ray_pipeline.records import Samples

_BATCH_NORM_EPSILON = 1e-5
# Not cuDNN's, which spends 50 ms on planning each new size of batch.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class _Layout:
    """Moves frames between three arrangements.

    Packed, for linear layers: (frames, width), each item straight after the last. Padded, for
    attention: a row for each item. Spaced, for convolutions: packed, with zeros after each item.
    """

    def __init__(self, lengths: Sequence[int], gap: int, device: torch.device) -> None:
        # Fused attention wants its bias in rows of a multiple of eight.
        self.longest = -(-max(lengths) // 8) * 8
        counts = torch.tensor(lengths)
        inside = torch.arange(self.longest) < counts[:, None]
        places = inside.flatten().nonzero()[:, 0]
        sources = inside.flatten().cumsum(0) - 1
        slots = torch.arange(len(places)) + gap * (places // self.longest)
        starts = (counts + gap).cumsum(0) - (counts + gap)
        self.inside, self._places, self._sources, self._slots, self.starts = (
            x.to(device, non_blocking=True) for x in (inside, places, sources, slots, starts)
        )
        # Convolutions are planned anew for each size, which takes cuDNN a quarter of a second.
        step = 2048 if device.type == "cuda" else 16
        self._spaced_length = -(-(len(places) + gap * len(lengths)) // step) * step

    def padded(self, frames: Tensor) -> Tensor:
        """Each row is filled up with copies of its last frame."""
        return frames.index_select(0, self._sources).view(*self.inside.shape, -1)

    def unpadded(self, rows: Tensor) -> Tensor:
        return rows.reshape(self.inside.numel(), -1).index_select(0, self._places)

    def spaced(self, frames: Tensor) -> Tensor:
        zeros = frames.new_zeros(self._spaced_length, frames.shape[1])
        return zeros.index_copy_(0, self._slots, frames)

    def unspaced(self, strip: Tensor) -> Tensor:
        return strip.index_select(0, self._slots)


class _Subsampling:
    def __init__(self, weights: Checkpoint, config: dict[str, Any]) -> None:
        def convolution(index: int) -> tuple[Tensor, Tensor]:
            name = f"encoder.subsampling.layers.{index}"
            kernel = weights.keep(weights[f"{name}.weight"], weights.fast_dtype)
            bias = weights.keep(weights[f"{name}.bias"], weights.fast_dtype)
            return kernel.to(memory_format=torch.channels_last), bias

        self.factor: int = config["subsampling_factor"]
        self._first = convolution(0)
        self._separable = [
            (convolution(3 * halving - 1), convolution(3 * halving))
            for halving in range(1, self.factor.bit_length() - 1)
        ]
        gain = config["hidden_size"] ** 0.5 if config["scale_input"] else 1.0
        self.project = weights.linear("encoder.subsampling.linear", gain=gain, int8=False)

    def __call__(self, features: Tensor, lengths: Tensor, layout: _Layout) -> Tensor:
        """From padded features, `lengths` of them in each row, to packed frames."""
        kernel, bias = self._first
        strip = layout.spaced(layout.unpadded(features.to(kernel.dtype)))
        x = strip.view(1, -1, features.shape[2], 1).permute(0, 3, 1, 2)
        x = F.conv2d(x, kernel, bias, stride=2, padding=1).relu_()
        starts = layout.starts * self.factor
        for depthwise, pointwise in self._separable:
            starts, lengths = starts // 2, (lengths + 1) // 2
            # An item sees one frame beyond each of its ends.
            x[:, :, torch.cat([starts - 1, starts + lengths])] = x.new_zeros(())
            x = F.conv2d(x, *depthwise, stride=2, padding=1, groups=x.shape[1])
            x = F.conv2d(x, *pointwise).relu_()
        return layout.unspaced(x[0].transpose(0, 1).flatten(1))


class _FeedForward:
    def __init__(self, weights: Checkpoint, layer: str, name: str) -> None:
        self._norm = weights.norm(f"{layer}.norm_{name}")
        self._up = weights.linear(f"{layer}.{name}.linear1")
        self._down = weights.linear(f"{layer}.{name}.linear2", gain=0.5)

    def __call__(self, x: Tensor) -> Tensor:
        return self._down(F.silu(self._up(self._norm(x)), inplace=True))


class _RelativeAttention:
    def __init__(self, weights: Checkpoint, layer: str) -> None:
        name = f"{layer}.self_attn"
        self._heads, size = weights[f"{name}.bias_u"].shape
        gain = size**-0.5
        self._norm = weights.norm(f"{layer}.norm_self_att")
        self._qkv = weights.linear(*(f"{name}.{part}_proj" for part in "qkv"), gain=gain)
        self._out = weights.linear(f"{name}.o_proj")
        self._project_distances = weights.linear(f"{name}.relative_k_proj", int8=False)
        self._content_bias, self._distance_bias = (
            weights.keep(weights[f"{name}.bias_{part}"] * gain, weights.fast_dtype)[:, None]
            for part in "uv"
        )
        self._distance_keys = torch.empty(0)

    def cover(self, distances: Tensor) -> None:
        """Project the encodings of distances once, since they do not depend on the audio."""
        keys = self._project_distances(distances).view(len(distances), self._heads, -1)
        self._distance_keys = keys.transpose(0, 1).contiguous()

    def __call__(self, x: Tensor, layout: _Layout) -> Tensor:
        qkv = layout.padded(self._qkv(self._norm(x)).to(self._content_bias.dtype))
        query, key, value = qkv.view(*qkv.shape[:2], 3, self._heads, -1).permute(2, 0, 3, 1, 4)
        by_distance = self._distance_scores(query + self._distance_bias)
        bias = by_distance + layout.inside.to(query.dtype).log_()[:, None, None]
        mixed = attend(query + self._content_bias, key, value, bias)
        return self._out(layout.unpadded(mixed.transpose(1, 2)))

    def _distance_scores(self, query: Tensor) -> Tensor:
        items, heads, length, size = query.shape
        zero = self._distance_keys.shape[1] // 2
        keys = self._distance_keys[:, zero - length : zero + length]
        scores = torch.bmm(query.transpose(0, 1).reshape(heads, -1, size), keys.mT)
        # Column c holds distance length - c, so each next query's keys start one column earlier.
        row = 2 * length
        return scores.as_strided(
            (items, heads, length, length), (length * row, items * length * row, row - 1, 1), length
        )


class _Convolution:
    def __init__(self, weights: Checkpoint, layer: str) -> None:
        name = f"{layer}.conv"
        self._norm = weights.norm(f"{layer}.norm_conv")
        self._gated = weights.linear(f"{name}.pointwise_conv1")
        self._out = weights.linear(f"{name}.pointwise_conv2")
        # Batch normalisation is a fixed gain and offset, folded into the convolution.
        variance = weights[f"{name}.norm.running_var"] + _BATCH_NORM_EPSILON
        gain = weights[f"{name}.norm.weight"] * variance.rsqrt()
        centred = weights.bias(f"{name}.depthwise_conv") - weights[f"{name}.norm.running_mean"]
        kernel = weights[f"{name}.depthwise_conv.weight"] * gain[:, None, None]
        self._kernel = weights.keep(kernel[:, :, None], weights.fast_dtype)
        self._bias = weights.keep(centred * gain + weights.bias(f"{name}.norm"), weights.fast_dtype)

    def __call__(self, x: Tensor, layout: _Layout) -> Tensor:
        strip = layout.spaced(F.glu(self._gated(self._norm(x))).to(self._kernel.dtype))
        # As an image of height 1 with its channels last, time needs no transposing.
        image = strip[None, None].permute(0, 3, 1, 2)
        reach = self._kernel.shape[-1] // 2
        image = F.conv2d(image, self._kernel, self._bias, padding=(0, reach), groups=x.shape[1])
        frames = layout.unspaced(image[0, :, 0].T).to(x.dtype)
        return self._out(F.silu(frames, inplace=True))


class _Block:
    def __init__(self, weights: Checkpoint, layer: str) -> None:
        self._before = _FeedForward(weights, layer, "feed_forward1")
        self.attention = _RelativeAttention(weights, layer)
        self._convolution = _Convolution(weights, layer)
        self._after = _FeedForward(weights, layer, "feed_forward2")
        self._norm = weights.norm(f"{layer}.norm_out")

    def __call__(self, x: Tensor, layout: _Layout) -> Tensor:
        x += self._before(x)
        x += self.attention(x, layout)
        x += self._convolution(x, layout)
        x += self._after(x)
        return self._norm(x)


class ParakeetEncoder:
    def __init__(self, weights: Checkpoint, config: dict[str, Any]) -> None:
        self._device, self._dtype = weights.device, weights.dtype
        self._width: int = config["hidden_size"]
        self._filters = parakeet_filters(config["num_mel_bins"]).to(self._device)
        self._subsampling = _Subsampling(weights, config)
        self._blocks = in_lanes(
            lambda index: _Block(weights, f"encoder.layers.{index}"),
            range(config["num_hidden_layers"]),
            self._device,
        )
        self._project = weights.linear("encoder_projector", int8=False)
        self._covered = 0
        self._gap: int = config["conv_kernel_size"] // 2
        self.frame_samples = HOP * self._subsampling.factor

    def frame_count(self, samples: Samples) -> int:
        return -(-(len(samples) // HOP) // self._subsampling.factor)

    def prepare(self, longest: Samples) -> None:
        """After this, calls on items up to this length change nothing, so threads may make them."""
        self._cover(self._layout([longest]).longest)

    def __call__(self, batch: Sequence[Samples]) -> Tensor:
        """(frames, width): the frames of each item in turn. Every item needs at least one."""
        layout = self._layout(batch)
        self._cover(layout.longest)
        if self._device.type == "cuda":
            x = self._subsample(batch, layout)
        else:  # one item's large early layers fit the cache
            x = torch.cat([self._subsample([item], self._layout([item])) for item in batch])
        x = self._subsampling.project(x).to(self._dtype)
        with sdpa_kernel(_ATTENTION_KERNELS) if x.is_cuda else contextlib.nullcontext():
            for block in self._blocks:
                x = block(x, layout)
        return self._project(x)

    def _layout(self, batch: Sequence[Samples]) -> _Layout:
        return _Layout([self.frame_count(samples) for samples in batch], self._gap, self._device)

    def _subsample(self, batch: Sequence[Samples], layout: _Layout) -> Tensor:
        audio = stack_samples(batch, layout.longest * self.frame_samples + HOP, self._device)
        lengths = torch.tensor([len(s) for s in batch]).to(self._device, non_blocking=True)
        features = parakeet_features(audio, lengths, self._filters)[:, :-1]
        return self._subsampling(features, lengths // HOP, layout)

    def _cover(self, length: int) -> None:
        if length <= self._covered:
            return
        length = -(-length // 128) * 128
        rates = 10_000 ** -(torch.arange(0, self._width, 2, device=self._device) / self._width)
        angles = torch.arange(length, -length, -1, device=self._device)[:, None] * rates
        distances = torch.stack([angles.sin(), angles.cos()], -1).flatten(1)
        in_lanes(lambda block: block.attention.cover(distances), self._blocks, self._device)
        self._covered = length
