"""The fundamental frequency of a voice, by librosa's YIN."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ray_pipeline.records import SAMPLE_RATE, Samples

LOWEST_HZ, HIGHEST_HZ = 70.0, 450.0  # above the hum of mains power
_RATE = 8000  # the low harmonics are enough, at half the work
_FRAME, _HOP = 512, 80  # 64 ms every 10 ms
_STEADY_FRAMES = 5
_STEADY_RATIO = 1.12  # two semitones
_QUIET_DB = 20.0
_MIN_VOICED_FRAMES = 30


def median_f0_hz(samples: Samples) -> float | None:
    """The median over voiced frames of 16 kHz speech; None with under 0.3 s of them.

    YIN gives every frame a pitch. Those of silence and noise are quiet or jump about, so a frame
    counts as voiced where it is loud and its pitch holds for 50 ms.
    """
    if len(samples) * _RATE < _MIN_VOICED_FRAMES * _HOP * SAMPLE_RATE:
        return None
    import librosa
    import soxr

    low = soxr.resample(samples, SAMPLE_RATE, _RATE)
    f0_hz = librosa.yin(
        low, fmin=LOWEST_HZ, fmax=HIGHEST_HZ, sr=_RATE, frame_length=_FRAME, hop_length=_HOP
    )
    power = sliding_window_view(np.pad(low, _FRAME // 2) ** 2, _FRAME)[::_HOP].mean(1)
    loud = power > max(np.percentile(power, 95) * 10 ** (-_QUIET_DB / 10), 1e-10)
    in_range = (f0_hz > LOWEST_HZ) & (f0_hz < HIGHEST_HZ)
    around = sliding_window_view(np.where(loud & in_range, f0_hz, np.nan), _STEADY_FRAMES)
    voiced = around[around.max(1) < _STEADY_RATIO * around.min(1), _STEADY_FRAMES // 2]
    return float(np.median(voiced)) if len(voiced) >= _MIN_VOICED_FRAMES else None
