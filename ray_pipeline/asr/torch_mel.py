"""Log-mel features for a batch, computed on the model's device."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from ray_pipeline.records import SAMPLE_RATE, Samples

HOP = 160  # samples per feature frame
WINDOW = 400
_PARAKEET_FFT = 512
_PREEMPHASIS = 0.97


def stack_samples(batch: Sequence[Samples], length: int, device: torch.device) -> Tensor:
    """The items as rows of `length` samples, padded with silence."""
    stacked = torch.empty(len(batch), length, pin_memory=device.type == "cuda")
    for row, samples in zip(stacked.numpy(), batch, strict=True):
        row[: len(samples)] = samples[:length]
        row[len(samples) :] = 0
    return stacked.to(device, non_blocking=True)


def whisper_filters(bands: int) -> Tensor:
    return _mel_filters(bands, WINDOW)


def parakeet_filters(bands: int) -> Tensor:
    return _mel_filters(bands, _PARAKEET_FFT)


def whisper_features(audio: Tensor, filters: Tensor) -> Tensor:
    """(batch, frames, bands), each item limited to 80 dB under its own peak."""
    window = torch.hann_window(WINDOW, device=audio.device)
    mel = _mel_power(audio, filters, window, "reflect").clamp_(min=1e-10).log10_()
    return (torch.maximum(mel, mel.amax((1, 2), keepdim=True) - 8) + 4) / 4


def parakeet_features(audio: Tensor, lengths: Tensor, filters: Tensor) -> Tensor:
    """(batch, frames, bands), each band standardised over its item's own frames; zero after."""
    emphasised = audio - _PREEMPHASIS * F.pad(audio[:, :-1], (1, 0))
    emphasised *= torch.arange(audio.shape[1], device=audio.device) < lengths[:, None]
    window = torch.hann_window(WINDOW, periodic=False, device=audio.device)
    mel = _mel_power(emphasised, filters, window, "constant").add_(2**-24).log_()
    frames = (lengths // HOP)[:, None, None]
    inside = torch.arange(mel.shape[1], device=audio.device)[:, None] < frames
    centred = (mel - (mel * inside).sum(1, keepdim=True) / frames.clamp(min=1)) * inside
    variance = centred.square().sum(1, keepdim=True) / (frames - 1).clamp(min=1)
    return centred / (variance.sqrt() + 1e-5)


def _mel_power(audio: Tensor, filters: Tensor, window: Tensor, pad_mode: str) -> Tensor:
    fft_size = 2 * (len(filters) - 1)
    spectrum = torch.stft(
        audio, fft_size, HOP, WINDOW, window, pad_mode=pad_mode, return_complex=True
    ).mT[:, :-1]
    return (spectrum.real.square() + spectrum.imag.square()) @ filters


def _mel_filters(bands: int, fft_size: int) -> Tensor:
    """(bins, bands) triangles of equal area on Slaney's scale: linear up to 1 kHz, then log."""
    mel_at_1khz, log_step = 15, math.log(6.4) / 27
    top = mel_at_1khz + math.log(SAMPLE_RATE / 2000) / log_step
    mels = torch.linspace(0, top, bands + 2, dtype=torch.float64)
    above = ((mels - mel_at_1khz) * log_step).exp()
    corners_hz = 1000 * torch.where(mels < mel_at_1khz, mels / mel_at_1khz, above)
    low, centre, high = corners_hz[:-2], corners_hz[1:-1], corners_hz[2:]
    hz = torch.linspace(0, SAMPLE_RATE / 2, fft_size // 2 + 1, dtype=torch.float64)[:, None]
    triangles = torch.minimum((hz - low) / (centre - low), (high - hz) / (high - centre))
    return (triangles.clamp(min=0) * 2 / (high - low)).float()
