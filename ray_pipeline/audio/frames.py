"""Audio as 10 ms frames, the grid that voice activity and the measurements share."""

import numpy as np
from numpy.typing import NDArray

from ray_pipeline.records import SAMPLE_RATE, Samples

FRAMES_PER_S = 100
FRAME = SAMPLE_RATE // FRAMES_PER_S


def framed(samples: Samples, size: int = FRAME) -> Samples:
    """A view with one row per whole frame."""
    return samples[: len(samples) // size * size].reshape(-1, size)


def frame_power(samples: Samples) -> NDArray[np.float32]:
    """Each frame's power about its own mean, so that an offset or rumble is not sound."""
    frames = framed(samples)
    power: NDArray[np.float32] = np.einsum("ft,ft->f", frames, frames) / FRAME
    power -= frames.mean(axis=1) ** 2
    return power.clip(min=0)


def runs(mask: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The first index of each run of True, and the index after its last."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
