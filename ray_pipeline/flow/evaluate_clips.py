"""A test set's clips on their way to a reader. Nothing here needs Ray."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.parquet as pq

from ray_pipeline.asr.protocol import Reader, Utterance
from ray_pipeline.audio.decode import load_samples
from ray_pipeline.audio.encode import to_pcm
from ray_pipeline.corpus.files import bounded_groups
from ray_pipeline.corpus.reading import Corpus
from ray_pipeline.errors import UsageError
from ray_pipeline.flow.packs import Pack
from ray_pipeline.records import SAMPLE_RATE, Clip, LabelOrigin, Piece, Seconds, Sound
from ray_pipeline.scoring.grid import Labelled
from ray_pipeline.scoring.scores import Conditions
from ray_pipeline.storage import Location

_COLUMNS = ("id", "text", "speaker", "gender", "source", "duration", "label_origin")


@dataclass(frozen=True)
class RowGroup:
    corpus: str  # its name in the grid
    shard: Location
    index: int
    first_clip: int  # counted from the start of the split
    seconds: Seconds


def labelled_clips(corpus: Corpus, split: str) -> Labelled:
    if not corpus.shards(split):
        raise UsageError(
            f"{corpus.location} has no {split} clips; give --split with one of its splits "
            f"({', '.join(corpus.splits) or 'it has none'}), or import it with --test"
        )
    columns = corpus.metadata(split, _COLUMNS).to_pydict()
    return Labelled(
        columns["id"],
        columns["text"],
        Conditions(columns["speaker"], columns["gender"], columns["source"], columns["duration"]),
        machine_labels=sum(origin != LabelOrigin.SOURCE for origin in columns["label_origin"]),
    )


def row_groups(name: str, shards: Sequence[Location], clips: Labelled) -> Iterator[RowGroup]:
    first = 0
    for shard in shards:
        with shard.open() as file:
            footer = pq.read_metadata(file)
        for index in range(footer.num_row_groups):
            count = footer.row_group(index).num_rows
            seconds = sum(clips.conditions.durations[first : first + count])
            yield RowGroup(name, shard, index, first, seconds)
            first += count


def decoding_jobs(groups: Sequence[RowGroup], pack_s: Seconds) -> list[list[RowGroup]]:
    """No job holds two corpora, so that what a corpus scores does not depend on the others."""
    return [
        job
        for _, its_groups in itertools.groupby(groups, lambda group: group.corpus)
        for job in bounded_groups(its_groups, lambda group: group.seconds, pack_s)
    ]


def decode_clips(groups: Sequence[RowGroup], pack_s: Seconds) -> Iterator[Pack]:
    return (Pack(tuple(_pieces(job))) for job in decoding_jobs(groups, pack_s))


def _pieces(groups: Sequence[RowGroup]) -> Iterator[Piece]:
    """One for each clip, named by its corpus and its place in the split."""
    for group in groups:
        with group.shard.open() as stream:
            file = pq.ParquetFile(stream, pre_buffer=not group.shard.is_local)
            table: pa.Table = file.read_row_group(group.index, ["audio"])
        for place, audio in enumerate(table["audio"].to_pylist(), start=group.first_clip):
            pcm = to_pcm(load_samples(audio["bytes"]), 1.0)
            sound = Sound(pcm, SAMPLE_RATE)
            yield Piece(group.corpus, place, 0.0, len(pcm) / SAMPLE_RATE, sound)


def read_clips(pieces: Sequence[Piece], reader: Reader) -> list[Piece]:
    """Each piece with one clip, whose text is what the reader heard in all of its audio."""
    readings = reader.read([Utterance(piece.samples()) for piece in pieces], timed=False)
    return [
        replace(piece, clips=(Clip(piece.start, piece.end, reading.text),))
        for piece, reading in zip(pieces, readings, strict=True)
    ]
