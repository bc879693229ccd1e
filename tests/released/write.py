"""Make the archive for a release: `python -m tests.released.write VERSION`, on that release's code.

It holds synthetic speech, a built and an imported corpus, and a training run that was stopped.
"""

import json
import os
import shutil
import sys
import tarfile
from pathlib import Path

import torch
from transformers import Wav2Vec2FeatureExtractor, Wav2Vec2ForPreTraining

from ray_pipeline.flow.build import build
from ray_pipeline.flow.importing import import_corpus
from ray_pipeline.flow.publish import publish
from ray_pipeline.training.job import train
from tests.flow.build_audio import stand_in, write_speech
from tests.training.tiny import SMALL, wav2vec2_config

WRITTEN_IN = Path("/tmp/vorba-release")
BUILDING = [*stand_in(), "split.validation=0", "split.test=0"]
TRAINING = [*SMALL, "max_steps=3", "data.step_s=4"]


def write(folder):
    write_speech(folder / "audio" / "a.flac", 0, count=2)
    (folder / "audio" / "broken.mp3").write_text("<html>")
    build([folder / "audio"], folder / "built", "laptop", overrides=BUILDING)
    publish(folder / "built", ["filters.min_snr_db=5"])

    write_speech(folder / "labelled" / "b.flac", 2, count=1)
    row = {"audio_filepath": "b.flac", "text": "O frază oarecare.", "split": "test"}
    (folder / "labelled" / "rows.jsonl").write_text(json.dumps(row))
    import_corpus([folder / "labelled" / "rows.jsonl"], folder / "imported")

    torch.manual_seed(0)
    small = {"hidden_size": 16, "intermediate_size": 16, "conv_dim": [8] * 7}
    quantizer = {"num_codevectors_per_group": 2, "codevector_dim": 4, "proj_codevector_dim": 4}
    Wav2Vec2ForPreTraining(wav2vec2_config(**small, **quantizer)).save_pretrained(folder / "base")
    Wav2Vec2FeatureExtractor(return_attention_mask=True).save_pretrained(folder / "base")
    stopping = [f"model.base={folder / 'base'}", *TRAINING, "run.max_hours=0.00001"]
    train([folder / "built"], folder / "run", overrides=stopping)


def without_what_is_not_read(member):
    """Reports are made anew, and logs are named after the machine."""
    member.uname = member.gname = ""
    return None if member.name.endswith("report.html") or "tfevents" in member.name else member


if __name__ == "__main__":
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[2])
    WRITTEN_IN.mkdir()
    try:
        write(WRITTEN_IN)
        with tarfile.open(Path(__file__).with_name(f"{sys.argv[1]}.tar.xz"), "w:xz") as archive:
            archive.add(WRITTEN_IN, ".", filter=without_what_is_not_read)
    finally:
        shutil.rmtree(WRITTEN_IN)
