"""Loudness over time, for finding the quiet between words."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ray_pipeline.audio import frames
from ray_pipeline.records import SAMPLE_RATE, Samples, Seconds

FRAME_S = 1 / frames.FRAMES_PER_S
_FLOOR = 1e-10

Levels: TypeAlias = NDArray[np.float64]


def frame_power(samples: Samples) -> Levels:
    """Never zero, so that it has a level in decibels."""
    return frames.frame_power(samples).astype(np.float64) + _FLOOR


def decibels(power: Levels) -> Levels:
    return 10 * np.log10(power)


def running_db(power: Levels, width_s: Seconds) -> Levels:
    """Item i is the level of the `width_s` that start at frame i."""
    width = min(len(power), round(width_s / FRAME_S))
    return decibels(np.convolve(power, np.ones(width) / width, mode="valid"))


def quietest_moment(samples: Samples, start: Seconds, end: Seconds) -> Seconds:
    """The middle of the quietest 200 ms between two times."""
    power = frame_power(samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)])
    levels = running_db(power, 0.2)
    return start + (int(levels.argmin()) + (len(power) - len(levels) + 1) / 2) * FRAME_S
