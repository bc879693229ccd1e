"""Select, deduplicate and split the metadata of a simulated parliament's worth of clips.

    python -m benchmarks.publish [--clips 6000000]

Timed: everything `publish` computes between reading the pieces and writing the shards, in one
process. Not timed: making up the clips. No piece is read and no shard is written.
"""

import argparse
import tempfile
import time
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.harness import own_peak_gb, report
from ray_pipeline.audio.encode import encode_flac, to_pcm
from ray_pipeline.corpus import schema
from ray_pipeline.corpus.accounting import sort_inputs
from ray_pipeline.corpus.assignments import Choices, save_published
from ray_pipeline.corpus.metadata import Metadata, condensed, joined
from ray_pipeline.corpus.publishing import summarise
from ray_pipeline.corpus.reading import Corpus
from ray_pipeline.corpus.report.page import render_report
from ray_pipeline.corpus.selection import select
from ray_pipeline.corpus.settings import PublishSettings
from ray_pipeline.corpus.shards import plan_shards
from ray_pipeline.corpus.splits import Published
from ray_pipeline.corpus.store import BuildInfo, nested_rows
from ray_pipeline.records import Ending, Recording
from ray_pipeline.storage import Location

SITTING_CLIPS = 3000
PIECE_CLIPS = 100
SPEAKERS = 600
VOCABULARY = 100_000
FORMULAS = 200  # sentences such as "vă mulțumesc", which are 4% of the clips
PLANT_EVERY = 50  # one sitting in this many is a trimmed copy, and one is read again by others
WORD_S = 0.38


def sitting(number: int, vocabulary: pa.Array) -> pa.Table:
    """Clips as the work store gives them. Word frequencies follow Zipf's law."""
    is_copy, is_reread = number % PLANT_EVERY == 1, number % PLANT_EVERY == 3
    script = np.random.default_rng(number - (is_copy or is_reread))
    own = np.random.default_rng([number, 1])
    counts = script.integers(3, 25, SITTING_CLIPS)
    formula = np.where(script.random(SITTING_CLIPS) < 0.04, script.zipf(1.5, SITTING_CLIPS), 0)
    counts[formula > 0] = 3
    offsets = np.append(0, np.cumsum(counts))
    words = (VOCABULARY ** script.random(offsets[-1])).astype(np.int64)
    for place in range(3):
        words[offsets[:-1][formula > 0] + place] = formula[formula > 0] % FORMULAS * 3 + place

    pace = own if is_reread else script
    lengths = pace.uniform(0.5, 1.5, len(words)) * WORD_S
    pauses = np.repeat(np.cumsum(pace.uniform(0.3, 1.0, SITTING_CLIPS)), counts)
    ends = np.cumsum(lengths) + pauses
    starts = ends - lengths
    if is_copy:  # another encoding is heard a little differently
        starts += own.normal(0, 0.03, len(words))
        words = np.where(
            own.random(len(words)) < 0.03, own.integers(VOCABULARY, size=len(words)), words
        )
    spoken = vocabulary.take(words)
    text = pc.binary_join(pa.ListArray.from_arrays(offsets, spoken), " ")
    timed = pa.StructArray.from_arrays([spoken, starts, ends], ["text", "start", "end"])
    start, end = starts[offsets[:-1]] - 0.1, ends[offsets[1:] - 1] + 0.1
    count = SITTING_CLIPS
    speakers = (SPEAKERS ** own.random(count // 25)).astype(np.int64).repeat(25)
    columns = {
        "recording_id": pa.repeat(f"{number:064x}", count),
        "piece": (np.arange(count) // PIECE_CLIPS).astype(np.int32),
        "start": start,
        "end": end,
        "duration": end - start,
        **dict.fromkeys(("text", "text_normalized", "first_reading", "second_reading"), text),
        "words": pa.ListArray.from_arrays(offsets, timed),
        "label_origin": pa.repeat("validator", count),
        "agreement": np.minimum(1, 1.02 - own.exponential(0.03, count)),
        "unmatched_words": own.poisson(0.05, count).astype(np.int32),
        "edge_db": own.normal(32, 8, count),
        "overlap": np.maximum(0, own.normal(-0.1, 0.08, count)),
        "snr_db": own.normal(28, 7, count),
        "clipping": own.exponential(0.002, count),
        "silence": own.beta(2, 9, count),
        "flatness": own.beta(2, 20, count),
        "bandwidth_hz": np.full(count, 7800.0),
        "flac_bytes": ((end - start) * 18_000).astype(np.int64),
        "reference_speaker": vocabulary.take(speakers + 1000),
    }
    unmeasured = {
        f.name: pa.nulls(count, f.type) for f in schema.STORED_CLIP if f.name not in columns
    }
    return pa.table(columns | unmeasured)[count // 3 if is_copy else 0 :]


def made_up(sittings: int) -> Iterator[tuple[Recording, Ending, pa.Table, pa.Table]]:
    letters = np.random.default_rng(0).choice(list("aăâbcdeiîlmnoprsștțuv"), (VOCABULARY, 9))
    vocabulary = pa.array(["".join(word[: 2 + len(str(n))]) for n, word in enumerate(letters)])
    for number in range(sittings):
        clips = sitting(number, vocabulary)
        recording = Recording(f"{number:064x}", f"/sittings/{number:05d}.mp4", "made-up")
        seconds = clips["end"][-1].as_py() - clips["start"][0].as_py()
        indices = pc.unique(clips["piece"]).to_pylist()
        row = {"recording_id": recording.id, "seconds": seconds / len(indices), "uncut_speech_s": 0}
        pieces = pa.Table.from_pylist([row | {"piece": n} for n in indices], schema.STORED_PIECE)
        yield recording, Ending(recording.id, len(indices), seconds), pieces, clips


def gather(sittings: int) -> tuple[list[Recording], dict[str, Ending], Metadata, float]:
    recordings, endings, parts, seconds = [], {}, [], 0.0
    for recording, ending, pieces, clips in made_up(sittings):
        recordings.append(recording)
        endings[recording.id] = ending
        started = time.perf_counter()
        parts.append(condensed(pieces, clips, nested_rows(pieces, "voices")))
        seconds += time.perf_counter() - started
    return recordings, endings, joined(parts), seconds


def with_noise(clips: pa.Table, rows: Iterable[int]) -> dict[int, dict[str, Any]]:
    """Samples for the report. Noise at 44.1 kHz compresses worse than any speech."""
    rng, fetched = np.random.default_rng(0), {}
    for row in rows:
        clip = clips[row : row + 1].to_pylist()[0]
        noise = rng.normal(0, 0.1, round(clip["duration"] * 44_100)).astype(np.float32)
        readings = dict.fromkeys(("first_reading", "second_reading"), clip["text"])
        fetched[row] = (
            clip | readings | {"recording": "", "flac": encode_flac(to_pcm(noise), 44_100)}
        )
    return fetched


def measure(clip_count: int, folder: Location, *, with_report: bool) -> dict[str, Any]:
    sittings = -(-clip_count * PLANT_EVERY * 3 // (SITTING_CLIPS * (PLANT_EVERY * 3 - 1)))
    recordings, endings, metadata, hashing_s = gather(sittings)
    settings = PublishSettings()
    build = BuildInfo(settings.model_dump(mode="json"), "key")
    started = time.perf_counter()
    inputs = sort_inputs(recordings, endings)
    selection = select(
        metadata,
        inputs.finished,
        endings,
        settings,
        assignments=folder,
        published=Published(),
        excluded_texts=np.empty(0, np.uint64),
    )
    summary, rows = summarise(inputs, metadata.pieces, selection, build, Choices(settings))
    _, jobs = plan_shards(selection, inputs.finished, build.key, settings.shard_mb)
    save_published(folder, selection.published)
    deciding_s = time.perf_counter() - started

    planted = {n for n in range(sittings) if n % PLANT_EVERY == 1}
    found = {copy.recording for copy in selection.copies}
    kept_s = sum(split.seconds for split in summary.splits.values())
    results = {
        "clips": summary.funnel.cut.count,
        "hours": summary.funnel.cut.seconds / 3600,
        "seconds": hashing_s + deciding_s,
        "hashing_s": hashing_s,
        "deciding_s": deciding_s,
        "peak_gb": own_peak_gb(),
        "shard_jobs": len(jobs),
        "copies": {
            "planted": len(planted),
            "found": len(found & planted),
            "false": len(found - planted),
        },
        "shares": {name: split.seconds / kept_s for name, split in summary.splits.items()},
        "leaked_transcripts": summary.leaks.transcripts,
    }
    if with_report:
        started = time.perf_counter()
        fetch = partial(with_noise, selection.clips)
        texts = selection.clips["text_normalized"][:50_000]  # about what a dozen shards hold
        page = render_report(Corpus(folder, summary), selection.clips, rows, texts, fetch)
        results |= {
            "report_mb": len(page.encode()) / 1e6,
            "report_s": time.perf_counter() - started,
        }
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=6_000_000)
    clips = parser.parse_args().clips
    with tempfile.TemporaryDirectory() as folder:
        tenth = measure(clips // 10, Location.of(folder) / "tenth", with_report=False)
        whole = measure(clips, Location.of(folder) / "whole", with_report=True)
    per_clip = [run["seconds"] / run["clips"] for run in (whole, tenth)]
    smaller = {name: tenth[name] for name in ("clips", "seconds", "peak_gb")}
    report(whole | {"tenth": smaller, "time_per_clip_over_tenth": per_clip[0] / per_clip[1]})


if __name__ == "__main__":
    main()
