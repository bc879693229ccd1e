"""The baseline: the dual-pass method written plainly on faster-whisper's batched pipeline.

Transcribe with word times, cut sentences, transcribe each again, keep those that agree.
"""

import argparse
import json
import os
from collections.abc import Iterator
from pathlib import Path

import ctranslate2
import soundfile
from faster_whisper import BatchedInferencePipeline, WhisperModel, decode_audio

from ray_pipeline.asr.cublas import preload_cublas
from ray_pipeline.text.align import similarity
from ray_pipeline.text.normalize import normalize
from ray_pipeline.text.sentences import sentence_ends

RATE = 16_000
MARGIN_S = 0.2  # word ends come early
ON_GPU = ctranslate2.get_cuda_device_count() > 0
OPTIONS = {"beam_size": 5, "batch_size": 32 if ON_GPU else 8}


def sentences(words: list, language: str, duration: float) -> Iterator[dict]:
    ends = sorted({*sentence_ends([word.word.strip() for word in words], language), len(words)})
    for first, last in zip([0, *ends], ends, strict=False):
        if first < last:
            yield {
                "start": max(0.0, float(words[first].start) - MARGIN_S),
                "end": min(duration, float(words[last - 1].end) + MARGIN_S),
                "text": "".join(word.word for word in words[first:last]).strip(),
            }


def build(pipeline: BatchedInferencePipeline, file: Path, out: Path, language: str) -> list[dict]:
    audio = decode_audio(str(file))
    segments, _ = pipeline.transcribe(audio, language=language, word_timestamps=True, **OPTIONS)
    words = [word for segment in segments for word in segment.words]
    clips = list(sentences(words, language, len(audio) / RATE))
    usable = [clip for clip in clips if 1 <= clip["end"] - clip["start"] <= 30]
    again = dict.fromkeys(range(len(usable)), "")
    if usable:
        times = [{"start": clip["start"], "end": clip["end"]} for clip in usable]
        segments, _ = pipeline.transcribe(
            audio, language=language, clip_timestamps=times, **OPTIONS
        )
        for segment in segments:  # `seek` is its clip's start, in hundredths of a second
            index = min(again, key=lambda i: abs(usable[i]["start"] * 100 - segment.seek))
            again[index] += segment.text
    for index, clip in enumerate(usable):
        readings = (normalize(clip["text"], language), normalize(again[index], language))
        clip["kept"] = similarity(*readings) >= 0.96
        if clip["kept"]:
            samples = audio[round(clip["start"] * RATE) : round(clip["end"] * RATE)]
            soundfile.write(out / f"{file.stem}-{index}.flac", samples, RATE)
    return [{"kept": False, "recording": str(file)} | clip for clip in clips]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--model", required=True, help="a CTranslate2 folder")
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--language", default="ro")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    if ON_GPU:
        preload_cublas()
    precision, cores = "float16" if ON_GPU else "int8", len(os.sched_getaffinity(0))
    model = WhisperModel(args.model, compute_type=precision, cpu_threads=cores)
    pipeline = BatchedInferencePipeline(model)
    clips = [clip for file in args.files for clip in build(pipeline, file, args.out, args.language)]
    (args.out / "clips.json").write_text(json.dumps(clips))


if __name__ == "__main__":
    main()
