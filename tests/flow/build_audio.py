"""Synthetic recordings and cheap settings for tests of the build."""

import os
import signal
from unittest import mock

import numpy as np
import pyarrow.parquet as pq
import soundfile

from ray_pipeline.audio.pieces import read_pieces
from ray_pipeline.audio.synthesis import speak
from ray_pipeline.demo import SENTENCES
from ray_pipeline.flow import workers
from ray_pipeline.records import SAMPLE_RATE


def stand_in(name="Deterministic"):
    return [f"transcriber.model=python:benchmarks.stand_ins:{name}", "validator=null"]


def too_large():
    """A reader that is killed as it loads, as the system does when memory runs out."""
    os.kill(os.getpid(), signal.SIGKILL)


def crashing_decode(group, job):
    """The graph's decoding step, killed in the third piece of a file named crashes.wav."""

    def read(recording, settings):
        for number, item in enumerate(read_pieces(recording, settings)):
            if number == 2 and recording.uri.endswith("crashes.wav"):
                os.kill(os.getpid(), signal.SIGKILL)
            yield item

    with mock.patch.object(workers, "read_pieces", read):
        yield from workers.decode(group, job)


def with_pauses(parts, pause_s=0.8):
    pause = np.zeros(round(pause_s * SAMPLE_RATE), np.float32)
    audio = np.concatenate([pause, *(each for part in parts for each in (part, pause))])
    return audio + np.random.default_rng(0).normal(0, 2e-4, len(audio)).astype(np.float32)


def write_speech(file, first, count=2, seconds=None):
    """Sentences from the `first` on, padded with quiet to exactly `seconds` if that is given."""
    audio = with_pauses([speak(text) for text in SENTENCES[first : first + count]])
    if seconds:
        audio = np.pad(audio, (0, round(seconds * SAMPLE_RATE) - len(audio)))
    file.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(file, audio, SAMPLE_RATE)


def rows(corpus, folder="data"):
    found = [r for f in (corpus / folder).rglob("*.parquet") for r in pq.read_table(f).to_pylist()]
    return sorted(found, key=lambda row: (row["recording"], row["start"]))


def inputs(corpus):
    table = pq.read_table(corpus / "recordings.parquet")
    return {row["recording"].rpartition("/")[2]: row for row in table.to_pylist()}
