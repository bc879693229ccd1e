"""Samples to the bytes that a corpus stores."""

import io

import numpy as np
import soundfile

from ray_pipeline.records import Pcm, Samples


def to_pcm(samples: Samples, gain: float = 1.0) -> Pcm:
    scaled = samples * np.float32(32768 * gain)
    np.clip(np.rint(scaled, out=scaled), -32768, 32767, out=scaled)
    return scaled.astype(np.int16)


def encode_flac(pcm: Pcm, rate: int) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, pcm, rate, format="FLAC", subtype="PCM_16")
    return file.getvalue()
