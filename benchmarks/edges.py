"""Does the edge check tell a clip that lost 200 ms of speech from a whole one?"""

from collections.abc import Sequence

import numpy as np

from ray_pipeline.asr.levels import FRAME_S, decibels, frame_power
from ray_pipeline.audio.decode import load_samples
from ray_pipeline.clips.edges import edge_db
from ray_pipeline.records import SAMPLE_RATE, Samples

LOST_S = 0.2
SPEECH_DB = 20  # under the clip's loud level; what is louder counts as speech


def cut_short(samples: Samples) -> tuple[Samples, Samples]:
    """The clip without the first, and without the last, 200 ms of its speech."""
    levels = decibels(frame_power(samples))
    speech = np.flatnonzero(levels > np.quantile(levels, 0.95) - SPEECH_DB)
    lost, frame = round(LOST_S / FRAME_S), round(FRAME_S * SAMPLE_RATE)
    return samples[speech[lost] * frame :], samples[: speech[-lost] * frame]


def edge_check(rows: Sequence[dict], min_edge_db: float) -> dict[str, float]:
    clips = [load_samples(row["audio"].read_bytes()) for row in rows]
    damaged = [short for clip in clips for short in cut_short(clip)]
    return {
        "intact_passed": float(np.mean([edge_db(clip) >= min_edge_db for clip in clips])),
        "cut_passed": float(np.mean([edge_db(clip) >= min_edge_db for clip in damaged])),
    }
