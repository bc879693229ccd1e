"""A short file or clip as one array."""

import io
import itertools

import numpy as np
import soxr

from ray_pipeline.audio.channels import downmix
from ray_pipeline.audio.media import MediaError
from ray_pipeline.audio.timeline import Timeline
from ray_pipeline.records import SAMPLE_RATE, Reason, Samples

_LONGEST_HOLE_S = 3600  # a tiny file could otherwise fill the memory with silence


def load_samples(data: bytes, rate: int = SAMPLE_RATE) -> Samples:
    """Mono audio at `rate` on the file's own timeline: a hole is silence. Raises MediaError."""
    parts: list[Samples] = []
    length = 0
    blocks = Timeline(io.BytesIO(data)).blocks()
    for _, stretch in itertools.groupby(blocks, key=lambda block: block.stretch):
        mixed = [(block.start, block.rate, mono) for block, mono in downmix(stretch)]
        start, source_rate, _ = mixed[0]
        if start - length / rate > _LONGEST_HOLE_S:
            raise MediaError(Reason.OVER_LIMIT, f"it has a hole of over an hour, to {start:.0f} s")
        hole = np.zeros(max(0, round(start * rate) - length), np.float32)
        parts += [hole, resample(np.concatenate([mono for *_, mono in mixed]), source_rate, rate)]
        length += len(hole) + len(parts[-1])
    samples = np.concatenate(parts)
    samples /= max(1.0, float(np.abs(samples).max(initial=0)))
    return samples


def resample(samples: Samples, rate: int, new_rate: int) -> Samples:
    if rate == new_rate:
        return samples
    resampled: Samples = soxr.resample(samples, rate, new_rate)
    return resampled
