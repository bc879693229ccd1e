"""NeMo Curator's own stages on its Ray Data executor: Silero segments, then Parakeet on NeMo.

With `--whisper`, faster-whisper reads each segment too, greedily, and those that disagree are
dropped. It runs in the environment that `make peers` installs.
"""

import argparse
import json
import os
from pathlib import Path

import soundfile
import torch
from nemo_curator.backends.ray_data import RayDataExecutor
from nemo_curator.pipeline import Pipeline
from nemo_curator.stages.audio.inference.asr.stage import ASRStage
from nemo_curator.stages.audio.segmentation import VADSegmentationStage
from nemo_curator.stages.resources import Resources
from nemo_curator.tasks import AudioTask

from ray_pipeline.cluster.session import ray_session
from ray_pipeline.text.align import similarity
from ray_pipeline.text.normalize import normalize

CORES = len(os.sched_getaffinity(0))
ON_GPU = torch.cuda.is_available()
SPARE_CPUS = 3  # Ray must be told of more than the models reserve, or the other stages never run
MIN_AGREEMENT = 0.93


def reader(
    adapter: str, model: str, key: str, options: dict, language: str, sharing: int
) -> ASRStage:
    stage = ASRStage(
        adapter,
        model,
        name=key,
        adapter_kwargs=options,
        waveform_key="waveform",
        sample_rate_key="sample_rate",
        keep_waveform=True,
        default_language=language,
        pred_text_key=key,
        prefetch_fail_on_error=False,  # faster-whisper's prefetch refuses a folder
        resources=Resources(cpus=max(1, CORES // sharing), gpus=ON_GPU / sharing),
        batch_size=32 if ON_GPU else 1,  # its batches are unsorted, and a CPU pays for padding
    )
    return stage.with_(num_workers=1)


def saved(segment: dict, out: Path, language: str) -> dict:
    readings = [normalize(segment[key], language) for key in ("text", "second") if key in segment]
    is_kept = len(readings) == 1 or similarity(*readings) >= MIN_AGREEMENT
    if is_kept:
        name = f"{Path(segment['original_file']).stem}-{segment['segment_num']}.flac"
        soundfile.write(out / name, segment["waveform"][0], segment["sample_rate"])
    return {
        "recording": segment["original_file"],
        "start": segment["start_ms"] / 1000,
        "end": segment["end_ms"] / 1000,
        "text": segment["text"],
        "kept": is_kept,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--parakeet", required=True, help="a name on the hub, or a .nemo file")
    parser.add_argument("--whisper", help="a CTranslate2 folder")
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--language", default="ro")
    args = parser.parse_args()
    readers = [(f"{__package__}.curator_nemo.Adapter", args.parakeet, "text", {})]
    if args.whisper:
        whisper = "nemo_curator.models.asr.faster_whisper.FasterWhisperASR"
        readers.append((whisper, args.whisper, "second", {"beam_size": 1, "vad_filter": False}))
    stages = [
        VADSegmentationStage(min_duration_sec=1.0, max_duration_sec=30.0).with_(num_workers=1)
    ]
    stages += [reader(*each, args.language, len(readers)) for each in readers]
    files = [AudioTask(dataset_name="audio", data={"audio_filepath": file}) for file in args.files]
    with ray_session(cpus=CORES + SPARE_CPUS):
        segments = Pipeline("peer", stages=stages).run(RayDataExecutor(), files)
    clips = [saved(segment.data, args.out, args.language) for segment in segments]
    (args.out / "clips.json").write_text(json.dumps(clips))


if __name__ == "__main__":
    main()
