"""Write the Parquet files of one generation. Each piece is read once, by the task that needs it."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash

from ray_pipeline.corpus import schema
from ray_pipeline.corpus.files import Map, bounded_groups
from ray_pipeline.corpus.metadata import LEFT_IN_STORE
from ray_pipeline.corpus.privacy import without_secrets
from ray_pipeline.corpus.selection import Selection
from ray_pipeline.corpus.store import PieceKey, WorkStore, nested_rows
from ray_pipeline.corpus.verdicts import group_starts
from ray_pipeline.records import LabelOrigin, Recording, Word
from ray_pipeline.reference.timing import retime
from ray_pipeline.storage import Location

REJECTED = "rejected"
# A reader fetches a row group at a time; these suit streaming, shuffling and the hub's viewer.
ROW_GROUP_CLIPS = 100
_ROW_GROUP_BYTES = 16 << 20
_REJECTED_ROW_GROUP_CLIPS = 2000
_READ_BYTES = 32 << 20
_INPUT_COLUMNS = ("recording", "source", "licence")


@dataclass(frozen=True)
class ShardJob:
    pieces: list[PieceKey]
    clips: pa.Table  # every clip of those pieces, in their stored order
    inputs: pa.Table  # `recording_id` and _INPUT_COLUMNS
    files: dict[str, str]  # split or REJECTED -> path within the corpus


def plan_shards(
    selection: Selection, recordings: Sequence[Recording], key: str, shard_mb: float
) -> tuple[str, list[ShardJob]]:
    """The generation, which is a hash of all that the files will hold, and the jobs."""
    clips = selection.clips.select(
        [name for name in selection.clips.column_names if name in schema.REJECTED.names]
    )
    clips = clips.append_column("split", selection.clips["split"].fill_null(REJECTED))
    inputs = pa.table(
        [
            pa.array(without_secrets([getattr(r, field) for r in recordings]), pa.string())
            for field in ("id", "uri", "source", "licence")
        ],
        ["recording_id", *_INPUT_COLUMNS],
    )
    sizes = selection.clips.select(["flac_bytes"])
    generation = _digest(f"{schema.VERSION} {key} {shard_mb}", clips, inputs, sizes)

    recording, piece = selection.recording, clips["piece"].to_numpy()
    starts = group_starts(recording << 32 | piece)
    ends = np.append(starts, len(clips))[1:]
    kept = pc.is_valid(selection.clips["split"]).to_numpy()
    # A rejected clip adds no audio, but it is still work.
    running = np.append(0, np.cumsum(np.where(kept, sizes["flac_bytes"].to_numpy(), 10_000)))
    piece_bytes = (running[ends] - running[starts]).tolist()
    jobs = []
    for group in bounded_groups(range(len(starts)), piece_bytes.__getitem__, shard_mb * 1e6):
        first, last = starts[group[0]], ends[group[-1]]
        keys = [(recordings[recording[row]].id, int(piece[row])) for row in starts[group]]
        rows = clips[first:last]
        parts = dict.fromkeys(pc.unique(rows["split"]).to_pylist(), "")
        jobs.append(ShardJob(keys, rows, inputs[recording[first] : recording[last - 1] + 1], parts))
    return generation, list(_named(jobs, generation))


def write_shards(store: WorkStore, jobs: Sequence[ShardJob], generation: str, map: Map) -> None:
    """Files that an earlier run finished are not written again."""
    folders = [store.corpus / top / generation for top in ("data", REJECTED)]
    there = {file for folder in folders for file in folder.files()}
    left = [job for job in jobs if not {store.corpus / f for f in job.files.values()} <= there]
    list(map(partial(_write_job, store), left))


@contextlib.contextmanager
def shard_writer(file: Location, of: pa.Schema) -> Iterator[pq.ParquetWriter]:
    audio = "audio.bytes"  # compressed already, and its least and greatest value mean nothing
    leaves = [n for n in of.names if n not in ("audio", "words")]
    leaves += ["audio.path", *(f"words.list.element.{n}" for n in ("text", "start", "end"))]
    with (
        file.create() as stream,
        pq.ParquetWriter(
            stream,
            of,
            compression=dict.fromkeys(leaves, "zstd") | {audio: "none"},
            use_dictionary=["speaker", "gender", "label_origin", "recording_id", *_INPUT_COLUMNS],
            write_statistics=["speaker", "duration"],
            write_page_index=True,
            write_batch_size=8,  # pages end only between batches, and should stay near 1 MB
        ) as writer,
    ):
        yield writer


def _named(jobs: Sequence[ShardJob], generation: str) -> Iterator[ShardJob]:
    totals, written = Counter(part for job in jobs for part in job.files), Counter[str]()
    for job in jobs:
        files = {
            part: f"{REJECTED if part == REJECTED else 'data'}/{generation}/"
            f"{part}-{written[part]:05d}-of-{totals[part]:05d}.parquet"
            for part in job.files
        }
        written.update(files.keys())
        yield replace(job, files=files)


def _digest(label: str, *tables: pa.Table) -> str:
    digest = xxhash.xxh3_64(label.encode())
    for table in tables:
        for batch in table.to_batches():
            digest.update(batch.serialize())
    return digest.hexdigest()


def _write_job(store: WorkStore, job: ShardJob) -> None:
    schemas = {part: schema.REJECTED if part == REJECTED else schema.KEPT for part in job.files}
    waiting = {part: schemas[part].empty_table() for part in job.files}
    with contextlib.ExitStack() as stack:
        writers = {
            part: stack.enter_context(shard_writer(store.corpus / name, schemas[part]))
            for part, name in job.files.items()
        }
        for clips in _whole_clips(store, job):
            for part, writer in writers.items():
                rows = clips.select(schemas[part].names).filter(pc.equal(clips["split"], part))
                rows = pa.concat_tables([waiting[part], rows.cast(schemas[part])])
                size = _REJECTED_ROW_GROUP_CLIPS if part == REJECTED else ROW_GROUP_CLIPS
                size = max(1, min(size, len(rows) * _ROW_GROUP_BYTES // max(1, rows.nbytes)))
                ready = len(rows) // size * size
                if ready:
                    writer.write_table(rows[:ready], row_group_size=size)
                waiting[part] = rows[ready:]
        for part, writer in writers.items():
            if len(waiting[part]):
                writer.write_table(waiting[part])


def _whole_clips(store: WorkStore, job: ShardJob) -> Iterator[pa.Table]:
    """The job's clips, a few at a time, joined with what was left in the store."""
    done = 0
    batches = store.read_pieces(job.pieces, audio=True)
    for group in bounded_groups(batches, pa.RecordBatch.get_total_buffer_size, _READ_BYTES):
        pieces = pa.Table.from_batches(group)
        stored = nested_rows(pieces, "clips")
        clips = job.clips[done : done + len(stored)]
        done += len(stored)
        names = pc.binary_join_element_wise(clips["id"], "flac", ".").combine_chunks()
        flac = pieces["flac"].combine_chunks().flatten()
        inputs = job.inputs.take(pc.index_in(clips["recording_id"], job.inputs["recording_id"]))
        yield pa.table(
            {name: clips[name] for name in clips.column_names}
            | {name: stored[name] for name in LEFT_IN_STORE}
            | {name: inputs[name] for name in _INPUT_COLUMNS}
            | {"words": _words(clips, stored["words"])}
            | {"audio": pa.StructArray.from_arrays([flac, names], type=schema.AUDIO)}
        )


def _words(clips: pa.Table, stored: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """Where a reference reworded a clip, its words take the times of those they replaced."""
    reworded = pc.equal(clips["label_origin"], LabelOrigin.REFERENCE).to_numpy()
    if not reworded.any():
        return stored
    words, texts = stored.to_pylist(), clips["text"].to_pylist()
    for row in np.flatnonzero(reworded):
        timed = retime([Word(**word) for word in words[row]], texts[row])
        words[row] = [{"text": w.text, "start": w.start, "end": w.end} for w in timed]
    return pa.array(words, stored.type)
