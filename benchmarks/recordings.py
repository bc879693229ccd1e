"""Long recordings joined from the shared clips, with each clip's true place and text."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from ray_pipeline.audio.decode import load_samples
from ray_pipeline.records import SAMPLE_RATE, Seconds

GAP_S = 0.3


@dataclass(frozen=True)
class Truth:
    """One source clip, and where it lies in the recording that a build is given."""

    recording: Path
    start: Seconds
    end: Seconds
    text: str
    speaker: str


def manifest(folder: Path, pattern: str = "manifest.jsonl") -> list[dict]:
    lines = [
        line for file in sorted(folder.glob(pattern)) for line in file.read_text().splitlines()
    ]
    return [row | {"audio": folder / row["audio"]} for row in map(json.loads, lines)]


def join(rows: Sequence[dict], target: Path) -> list[Truth]:
    """Write the clips as one recording, each speaker's together, with a short gap between."""
    parts, truths, position = [], [], 0
    for row in sorted(rows, key=lambda row: row["speaker"]):
        samples = load_samples(row["audio"].read_bytes())
        start, end = position / SAMPLE_RATE, (position + len(samples)) / SAMPLE_RATE
        truths.append(Truth(target, start, end, row.get("text", ""), row["speaker"]))
        parts += [samples, np.zeros(round(GAP_S * SAMPLE_RATE), np.float32)]
        position += len(samples) + len(parts[-1])
    target.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(target, np.concatenate(parts).clip(-1, 1), SAMPLE_RATE, subtype="PCM_16")
    return truths
