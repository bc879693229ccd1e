"""How well speakers are linked, and their gender found.

    python -m benchmarks.speakers files --data DIR     one utterance a file; also gender
    python -m benchmarks.speakers long --data DIR      the utterances joined into one recording
    python -m benchmarks.speakers scale                synthetic embeddings

DIR has a manifest.jsonl whose rows name `audio`, `speaker` and `gender`. The models are the test
weights, unless --pipeline names a pyannote pipeline.
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from benchmarks.harness import own_peak_gb, report
from benchmarks.recordings import manifest
from ray_pipeline.audio.decode import load_samples
from ray_pipeline.audio.encode import encode_flac
from ray_pipeline.audio.pieces import read_pieces
from ray_pipeline.audio.settings import AudioSettings
from ray_pipeline.records import SAMPLE_RATE, Clip, Piece, Recording, Span
from ray_pipeline.speakers.attribution import attribute
from ray_pipeline.speakers.publish import SpeakerAssignment, assign_speakers
from ray_pipeline.speakers.settings import DiarizationSettings, SpeakerSettings
from ray_pipeline.speakers.spans import merged, stretches
from ray_pipeline.speakers.stage import SpeakerModel, load_speaker_model
from ray_pipeline.storage import Location

Row = dict[str, Any]
AUDIOBOOK = SpeakerSettings(scaled_threshold=0.25, min_score=60, min_files=2)


def heard(model: SpeakerModel, file: Path) -> Iterator[Piece]:
    """Decode, diarize and cut a file with no recogniser: a clip is up to 6 s of one turn."""
    for piece in read_pieces(Recording(str(file), str(file), "benchmark"), AudioSettings()):
        if isinstance(piece, Piece):
            [piece] = model.diarize([piece])
            spans = [
                part
                for voice in range(len(piece.voices))
                for span in merged(Span(t.start, t.end) for t in piece.turns if t.voice == voice)
                for part in stretches(span)
            ]
            clips = tuple(Clip(span.start, span.end, "") for span in spans if span.duration >= 1)
            yield attribute(replace(piece, clips=clips, sound=None))


def assigned(pieces: Sequence[Piece], settings: SpeakerSettings) -> tuple[list[Row], list[Row]]:
    """The clips with their speakers, and the speakers."""
    clips = [
        {"recording_id": piece.recording_id, "piece": piece.index}
        | {name: getattr(clip, name) for name in ("voice", "voice_similarity", "start", "end")}
        for piece in pieces
        for clip in piece.clips
    ]
    voices = [
        {"recording_id": piece.recording_id, "piece": piece.index, "voice": index}
        | {"embeddings": voice.embeddings, "f0_hz": voice.f0_hz}
        for piece in pieces
        for index, voice in enumerate(piece.voices)
    ]
    found = _assign(pa.Table.from_pylist(clips), pa.Table.from_pylist(voices), settings)
    rows = [clip | more for clip, more in zip(clips, found.clips.to_pylist(), strict=True)]
    return rows, found.speakers.to_pylist()


def _assign(clips: pa.Table, voices: pa.Table, settings: SpeakerSettings) -> SpeakerAssignment:
    ids = clips["recording_id"].unique().to_pylist()
    with tempfile.TemporaryDirectory() as folder:
        recordings = [Recording(id, id, "benchmark") for id in ids]
        return assign_speakers(clips, voices, recordings, settings, Location(folder))


def rand_index(truth: Sequence[Any], found: Sequence[Any]) -> float:
    from sklearn.metrics import adjusted_rand_score

    return float(adjusted_rand_score(truth, found))


def across_files(pieces: Sequence[Piece], truth: dict[str, Row], settings: SpeakerSettings) -> Row:
    clips, speakers = assigned(pieces, settings)
    true = [truth[clip["recording_id"]]["speaker"] for clip in clips]
    narrators = sorted(set(true))
    alone = [
        assigned([p for p in pieces if truth[p.recording_id]["speaker"] == narrator], settings)[1]
        for narrator in narrators
    ]
    return {
        "ari": rand_index(true, [str(clip["speaker"]) for clip in clips]),
        "speakers": len(speakers),
        "true_speakers": len(narrators),
        "narrators_alone_giving_one_speaker": sum(len(found) == 1 for found in alone),
        "clips": len(clips),
        "rejected": dict(Counter(clip["reason"] for clip in clips if clip["reason"])),
    }


def genders(pieces: Sequence[Piece], truth: dict[str, Row]) -> Row:
    """By true speaker, so that the figure does not depend on the linking."""
    clips = {}
    for piece in pieces:
        row = truth[piece.recording_id]
        if row.get("gender") in ("male", "female") and piece.clips:
            clips.setdefault((row["speaker"], row["gender"]), []).append(piece)
    as_one = SpeakerSettings(max_distance=2)
    found = [(gender, assigned(own, as_one)[1][0]["gender"]) for (_, gender), own in clips.items()]
    decided = [true == gender for true, gender in found if gender]
    return {
        "speakers": len(found),
        "right_of_decided": sum(decided) / len(decided),
        "undecided": 1 - len(decided) / len(found),
    }


def conversation(rows: Sequence[Row], minutes: float, file: Path) -> list[tuple[Span, str]]:
    """Turns of one to four utterances, 0.3 to 1 s apart. Utterances recur to fill the time."""
    random = np.random.default_rng(0)
    by_speaker: dict[str, list[Any]] = {}
    for row in rows:
        audio = load_samples(row["audio"].read_bytes())
        by_speaker.setdefault(row["speaker"], []).append(audio)
    parts, truth, now = [], [], 0.0
    while now < minutes * 60:
        speaker = str(random.choice(sorted(by_speaker)))
        for index in random.permutation(len(by_speaker[speaker]))[: random.integers(1, 5)]:
            pause = np.zeros(round(random.uniform(0.3, 1) * SAMPLE_RATE), np.float32)
            parts.append(np.concatenate([by_speaker[speaker][index], pause]))
            truth.append((Span(now, now := now + len(parts[-1]) / SAMPLE_RATE), speaker))
    pcm = (np.concatenate(parts).clip(-1, 1) * 32767).astype(np.int16)
    file.write_bytes(encode_flac(pcm, SAMPLE_RATE))
    return truth


def within_recording(pieces: Sequence[Piece], truth: Sequence[tuple[Span, str]]) -> Row:
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics.cluster import contingency_matrix

    clips, speakers = assigned(pieces, SpeakerSettings())
    middles = [(clip["start"] + clip["end"]) / 2 for clip in clips]
    true = [truth[at][1] for at in np.searchsorted([span.end for span, _ in truth], middles)]
    counts = contingency_matrix(true, [str(clip["speaker"]) for clip in clips])
    return {
        "pieces": len(pieces),
        "voices": sum(len(piece.voices) for piece in pieces),
        "speakers": len(speakers),
        "clips": len(clips),
        "right_speaker": counts[linear_sum_assignment(counts, maximize=True)].sum() / len(clips),
        "outliers": sum(clip["reason"] is not None for clip in clips),
    }


def at_scale(count: int, speakers: int, per_recording: int, dimension: int = 256) -> Row:
    """Voices at a cosine distance of about 0.3 from their speaker's others."""
    random = np.random.default_rng(0)
    truth = random.integers(speakers, size=count) if speakers < count else np.arange(count)
    vectors = random.standard_normal((speakers, dimension), np.float32)[truth]
    vectors += 0.65 * random.standard_normal((count, dimension), np.float32)
    inner = pa.ListArray.from_arrays(np.arange(count + 1) * dimension, vectors.ravel())
    recording, voice = np.divmod(np.arange(count), per_recording)
    keys = {"recording_id": recording.astype(str), "piece": voice // 10, "voice": voice % 10}
    embeddings = pa.ListArray.from_arrays(np.arange(count + 1), inner)
    voices = pa.table(keys | {"embeddings": embeddings, "f0_hz": np.full(count, 120.0)})
    times = {"start": voice * 10.0, "end": voice * 10.0 + 9}
    clips = pa.table(keys | times | {"voice_similarity": np.ones(count)})
    wall, cpu = time.perf_counter(), time.process_time()
    found = _assign(clips, voices, SpeakerSettings())
    return {
        "wall_s": time.perf_counter() - wall,
        "cpu_s": time.process_time() - cpu,
        "peak_gb": own_peak_gb(),
        "speakers": len(found.speakers),
        "true_speakers": len(np.unique(truth)),
        "ari": rand_index(truth, found.clips["speaker"].to_pylist()),
    }


def with_models(args: argparse.Namespace, scratch: Path) -> Row:
    import torch

    from benchmarks.diarization_models import write_onnx, write_pipeline, write_torchscript

    def load(**settings: Any) -> SpeakerModel:
        return load_speaker_model(DiarizationSettings(**settings), threads=torch.get_num_threads())

    rows = manifest(args.data)
    model = load(model=str(args.pipeline or write_pipeline(scratch / "pipeline")))
    if args.case == "long":
        spans = conversation(rows, args.minutes, scratch / "long.flac")
        return within_recording(list(heard(model, scratch / "long.flac")), spans)
    truth = {str(row["audio"]): row for row in rows}
    embedders = [
        {"kind": "onnx", "model": str(write_onnx(scratch / "campplus.onnx"))},
        {"kind": "torchscript", "model": str(write_torchscript(scratch / "resemblyzer.pt"))},
    ]
    diarized, embedded = (
        [piece for file in truth for piece in heard(each, Path(file))]
        for each in (model, load(model=None, embedders=embedders))
    )
    return {
        "default": across_files(diarized, truth, SpeakerSettings()),
        "audiobook": across_files(embedded, truth, AUDIOBOOK),
        "gender": genders(diarized, truth),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["files", "long", "scale"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--pipeline", type=Path)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--voices", type=int, default=200_000)
    parser.add_argument("--speakers", type=int, default=2000)
    parser.add_argument("--per-recording", type=int, default=100, help="voices in a recording")
    args = parser.parse_args()
    if args.case == "scale":
        return report(at_scale(args.voices, args.speakers, args.per_recording))
    if args.data is None:
        parser.error(f"{args.case} needs --data")
    with tempfile.TemporaryDirectory() as scratch:
        return report(with_models(args, Path(scratch)))


if __name__ == "__main__":
    main()
