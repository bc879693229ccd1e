"""Clipping and bandwidth, which only the source's own samples show."""

import numpy as np
from numpy.typing import NDArray

from ray_pipeline.audio.frames import framed
from ray_pipeline.audio.timeline import Block
from ray_pipeline.records import Samples

_FULL_SCALE = 0.98  # telephone codecs stop here, and lossy ones ripple around 1.0
_RIPPLE = 1.6  # a higher peak is a wave that nothing has flattened
_FLAT_TOP_FROM = 0.1  # under this, equal samples at the peak are coarse quantisation
_BIN_HZ = 62.5
_SPECTRA_PER_BLOCK = 24
_LOWEST_HZ = 250  # hum and rumble must not set the level that the rest is judged by
_BAND_RANGE_DB = 62


def clipped_positions(block: Block) -> NDArray[np.intp]:
    """The instants at which any channel is at full scale, or flat at its own peak."""
    clipped = np.zeros(block.samples.shape[1], bool)
    for channel in block.samples:
        top, bottom = channel.max(), channel.min()
        if not block.has_headroom and _FULL_SCALE <= max(top, -bottom) < _RIPPLE:
            clipped |= np.abs(channel) >= _FULL_SCALE
            continue
        for peak in (top, bottom):
            if abs(peak) >= _FLAT_TOP_FROM and top > bottom:
                at_peak = np.flatnonzero(channel == peak)
                flat = at_peak[:-1][np.diff(at_peak) == 1]
                clipped[flat] = clipped[flat + 1] = True
    return np.flatnonzero(clipped)


def power_spectrum(mono: Samples, rate: int) -> NDArray[np.float64]:
    """Summed over a sample of the frames, which is plenty for a long-term average."""
    size = 2 * round(rate / _BIN_HZ / 2)
    frames = framed(mono, size)
    frames = frames[:: max(1, len(frames) // _SPECTRA_PER_BLOCK)]
    spectra = np.abs(np.fft.rfft(frames * np.blackman(size))) ** 2
    total: NDArray[np.float64] = spectra.sum(axis=0)
    return total


def bandwidth_hz(spectrum: NDArray[np.float64], rate: int) -> float | None:
    """The highest frequency that carries sound. A lone whistle above it does not count."""
    bin_hz = rate / 2 / (len(spectrum) - 1)
    neighbours = np.lib.stride_tricks.sliding_window_view(np.pad(spectrum, 7, "reflect"), 15)
    smooth = np.median(neighbours, axis=1)
    floor = smooth[round(_LOWEST_HZ / bin_hz) :].max() * 10 ** (-_BAND_RANGE_DB / 10)
    return round(float(np.flatnonzero(smooth >= floor)[-1]) * bin_hz, 1) if floor > 0 else None
