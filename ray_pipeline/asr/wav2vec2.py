"""The forward pass of a transformers `Wav2Vec2ForCTC` on clips laid end to end, with no padding.

Each clip gets the logits that transformers gives it alone. Frames are rows of one matrix, so the
convolutions are matrix products, and a batch of any shape needs no new kernel or compilation.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torch.nn.attention.varlen import varlen_attn

from ray_pipeline.asr.frames import wav2vec2_frames
from ray_pipeline.errors import UsageError

Wav2Vec2 = Any  # transformers' Wav2Vec2ForCTC
Audio = NDArray[np.float32] | NDArray[np.int16]


class Packing(NamedTuple):
    """Where each clip's frames lie among the rows."""

    offsets: Tensor  # the first row of each clip, then the number of rows
    clip: Tensor  # of each row
    position: Tensor  # of each row within its clip
    longest: int


def to_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """A copy that does not wait for the GPU's queue to empty."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def check_layout(model: Wav2Vec2) -> None:
    if model.config.add_adapter:
        raise UsageError(f"{model.name_or_path}: models with `add_adapter` are not supported")


def frame_counts(model: Wav2Vec2, clips: Sequence[Audio]) -> NDArray[np.int64]:
    samples = np.array([len(clip) for clip in clips])
    return wav2vec2_frames(samples, model.config.conv_kernel, model.config.conv_stride)


def pack(frames: NDArray[np.int64], device: torch.device) -> Packing:
    offsets = np.concatenate([[0], np.cumsum(frames)])
    clip = np.repeat(np.arange(len(frames)), frames)
    position = np.arange(offsets[-1]) - offsets[clip]
    arrays = (offsets.astype(np.int32), clip, position)
    first_rows, clip_of_row, position_of_row = (to_device(array, device) for array in arrays)
    return Packing(first_rows, clip_of_row, position_of_row, int(frames.max()))


def unpack(rows: Tensor, packing: Packing) -> Tensor:
    """[rows, ...] as [clips, longest, ...], padded with zeros."""
    padded = rows.new_zeros(packing.offsets.shape[0] - 1, packing.longest, *rows.shape[1:])
    padded[packing.clip, packing.position] = rows
    return padded


def norm_and_activate(layer: Any, rows: Tensor) -> Tensor:
    """What follows each convolution of the feature encoder, in the precision of `rows`."""
    norm = getattr(layer, "layer_norm", None)
    with torch.autocast(rows.device.type, enabled=False):
        if isinstance(norm, torch.nn.LayerNorm):
            weight, bias = norm.weight.to(rows.dtype), norm.bias.to(rows.dtype)
            rows = functional.layer_norm(rows, norm.normalized_shape, weight, bias, norm.eps)
        elif norm is not None:  # a group per channel: statistics over the whole clip
            rows = functional.batch_norm(
                rows, None, None, norm.weight, norm.bias, training=True, eps=norm.eps
            )
        activated: Tensor = layer.activation(rows)
    return activated


@torch.no_grad()
def extract_features(
    model: Wav2Vec2,
    clips: Sequence[Audio],
    *,
    normalize: bool,
    finish: Callable[[Any, Tensor], Tensor] = norm_and_activate,
) -> Tensor:
    """The feature encoder's output, [rows, channels]. It is never trained."""
    device, hop = model.device, model.config.inputs_to_logits_ratio
    layers = model.wav2vec2.feature_extractor.conv_layers
    mixed = torch.is_autocast_enabled(device.type)
    dtype = torch.get_autocast_dtype(device.type) if mixed else torch.float32
    weights = [layer.conv.weight.transpose(1, 2).flatten(1).to(dtype) for layer in layers]

    def encode(signal: Tensor) -> Tensor:
        rows = signal.to(dtype)[:, None]
        for layer, weight in zip(layers, weights, strict=True):
            rows = finish(layer, _convolve_rows(layer.conv, weight, rows))
        return rows

    starts = np.cumsum([0] + [-(-len(clip) // hop) for clip in clips])  # each on a frame
    signal = _join(clips, starts, hop, device, normalize)
    if device.type == "cpu" or model.config.feat_extract_norm == "group":
        alone = zip(starts * hop, clips, strict=False)
        return torch.cat([encode(signal[start : start + len(clip)]) for start, clip in alone])
    # One call for all; the frames that reach past the end of a clip are dropped.
    spans = zip(starts, frame_counts(model, clips), strict=False)
    kept = np.concatenate([np.arange(start, start + count) for start, count in spans])
    return encode(signal)[to_device(kept, device)]


def _join(
    clips: Sequence[Audio],
    starts: NDArray[np.int64],
    hop: int,
    device: torch.device,
    normalize: bool,
) -> Tensor:
    """The clips as one signal. The device scales them, since the host is what holds a GPU up."""
    is_pcm = clips[0].dtype == np.int16
    dtype, pinned = torch.int16 if is_pcm else torch.float32, device.type == "cuda"
    joined = torch.empty(starts[-1] * hop, dtype=dtype, pin_memory=pinned)
    samples = joined.numpy()
    for start, end, clip in zip(starts * hop, starts[1:] * hop, clips, strict=False):
        samples[start : start + len(clip)] = clip
        samples[start + len(clip) : end] = 0
    frames = joined.to(device, non_blocking=True).view(-1, hop) / (32768 if is_pcm else 1)
    if normalize:
        sums = torch.stack([frames.sum(1), frames.square().sum(1)]).cumsum(1, dtype=torch.float64)
        per_clip = functional.pad(sums, (1, 0))[:, to_device(starts, device)].diff()
        mean, power = per_clip / to_device(np.array([len(clip) for clip in clips]), device)
        scale = ((power - mean.square()).clamp(min=0) + 1e-7).rsqrt()
        owner = to_device(np.repeat(np.arange(len(clips)), np.diff(starts)), device)
        frames = (frames - mean.float()[owner, None]) * scale.float()[owner, None]
    return frames.flatten()


def _convolve_rows(conv: Any, weight: Tensor, rows: Tensor) -> Tensor:
    """A strided convolution over [time, channels], as products with views of the input."""
    step = conv.stride[0] * rows.shape[1]
    windows = rows.flatten().unfold(0, weight.shape[1], step)
    if rows.shape[1] == 1:  # the waveform, which is far smaller than the output
        return functional.linear(windows.contiguous(), weight, conv.bias)
    # Overlapping windows would be copied, so the overlap is a second product.
    result = functional.linear(windows[:, :step], weight[:, :step], conv.bias)
    if weight.shape[1] > step:
        result.addmm_(windows[:, step:], weight[:, step:].T)
    return result


def add_positions(encoder: Any, rows: Tensor, packing: Packing, *, pre_norm: bool) -> Tensor:
    """The input of the first transformer layer, in float32."""
    embedding = encoder.pos_conv_embed
    rows = rows.float()
    rows = rows + embedding.activation(convolve_clips(embedding.conv, rows, packing))
    dropped: Tensor = encoder.dropout(rows if pre_norm else encoder.layer_norm(rows))
    return dropped


def convolve_clips(conv: Any, rows: Tensor, packing: Packing) -> Tensor:
    """The positional convolution by overlap-save FFT: its 128 taps are slow to apply directly."""
    taps, groups, channels = conv.kernel_size[0], conv.groups, rows.shape[1]
    gap, size = taps // 2, 2 * taps
    where = torch.arange(len(rows), device=rows.device) + gap * packing.clip
    # Rounded up, so that a few FFT plans serve every batch.
    multiple = 16 if rows.is_cuda else 1
    needed = len(rows) + gap * (len(packing.offsets) - 2)
    blocks = -(-needed // (taps * multiple)) * multiple
    spaced = rows.new_zeros((blocks + 1) * taps, channels).index_copy(0, where + gap, rows)
    with torch.autocast(rows.device.type, enabled=False):
        signal = torch.fft.rfft(spaced.unfold(0, size, taps)).unflatten(1, (groups, -1))
        kernel = torch.fft.rfft(_normed_weight(conv), size).unflatten(0, (groups, -1))
        product = torch.einsum("bgif,goif->bgof", signal, kernel.conj()).flatten(1, 2)
        convolved = torch.fft.irfft(product, size)[..., :taps].transpose(1, 2).flatten(0, 1)
    result: Tensor = convolved.index_select(0, where) + conv.bias
    return result


def _normed_weight(conv: Any) -> Tensor:
    """`conv.weight`, which torch's own kernel is slow to compute when normed per tap."""
    gain, direction = conv.parametrizations.weight.original0, conv.parametrizations.weight.original1
    weight: Tensor = direction * (gain * direction.square().sum((0, 1)).rsqrt())
    return weight


def transformer_layer(layer: Any, rows: Tensor, packing: Packing, pre_norm: bool) -> Tensor:
    if pre_norm:
        rows = rows + layer.dropout(_attend(layer.attention, layer.layer_norm(rows), packing))
        rows = rows + layer.feed_forward(layer.final_layer_norm(rows))
        if layer.adapter_layer is not None:
            rows = rows + layer.adapter_layer(rows)
    else:
        rows = layer.layer_norm(rows + layer.dropout(_attend(layer.attention, rows, packing)))
        rows = layer.final_layer_norm(rows + layer.feed_forward(rows))
    output: Tensor = rows
    return output


def _attend(attention: Any, rows: Tensor, packing: Packing) -> Tensor:
    projections = (attention.q_proj, attention.k_proj, attention.v_proj)
    weight = torch.cat([projection.weight for projection in projections])
    bias = torch.cat([projection.bias for projection in projections])
    qkv = functional.linear(rows, weight, bias).view(rows.shape[0], 3, attention.num_heads, -1)
    dropout = attention.dropout if attention.training else 0.0
    if not dropout and _has_flash_attention(qkv):
        query, key, value = qkv.unbind(1)
        offsets, longest = packing.offsets, packing.longest
        heard: Any = varlen_attn(query, key, value, offsets, offsets, longest, longest)
    elif not qkv.is_cuda:  # a clip at a time, and in float32: torch's bfloat16 kernel is slower
        clips = torch.split(qkv.float(), packing.offsets.diff().tolist())
        with torch.autocast("cpu", enabled=False):
            heard = torch.cat([_attend_within(clip, dropout) for clip in clips])
    else:
        query, key, value = unpack(qkv, packing).transpose(1, 3).unbind(2)
        real = torch.arange(packing.longest, device=rows.device) < packing.offsets.diff()[:, None]
        heard = functional.scaled_dot_product_attention(
            query, key, value, real[:, None, None], dropout
        ).transpose(1, 2)[packing.clip, packing.position]
    projected: Tensor = attention.out_proj(heard.flatten(1))
    return projected


def _attend_within(qkv: Tensor, dropout: float) -> Tensor:
    query, key, value = (part.transpose(0, 1)[None] for part in qkv.unbind(1))
    heard = functional.scaled_dot_product_attention(query, key, value, dropout_p=dropout)
    return heard.squeeze(0).transpose(0, 1)


def _has_flash_attention(qkv: Tensor) -> bool:
    return (
        qkv.is_cuda
        and qkv.dtype != torch.float32
        and qkv.shape[-1] % 8 == 0
        and torch.cuda.get_device_capability(qkv.device)[0] >= 8
    )


def logits(
    model: Wav2Vec2,
    features: Tensor,
    packing: Packing,
    *,
    mask: Callable[[Tensor, Packing], Tensor] | None = None,
    run_layer: Callable[[Any, Tensor, Packing, bool], Tensor] = transformer_layer,
) -> Tensor:
    """[rows, vocabulary]. Training passes its masking, and its own way to run a layer."""
    encoder, pre_norm = model.wav2vec2.encoder, model.config.do_stable_layer_norm
    rows, _ = model.wav2vec2.feature_projection(features.float())
    if mask:
        rows = mask(rows, packing)
    rows = add_positions(encoder, rows, packing, pre_norm=pre_norm)
    for layer in encoder.layers:
        rows = run_layer(layer, rows, packing, pre_norm)
    scores: Tensor = model.lm_head(model.dropout(encoder.layer_norm(rows) if pre_norm else rows))
    return scores
