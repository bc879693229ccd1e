"""Which clips are trained on and which are validated on, from the corpora's metadata."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ray_pipeline.corpus.files import read_each
from ray_pipeline.corpus.reading import Corpus
from ray_pipeline.errors import VorbaError
from ray_pipeline.records import Seconds
from ray_pipeline.storage import Location
from ray_pipeline.training.plan import ClipIndex, Indices

LABEL = "text_normalized"
VALIDATION_SPREAD = 8  # the subset is drawn from this many times its size, to read little more


class LeftOut(StrEnum):
    HELD_OUT = "held_out"
    EXCLUDED = "excluded"
    NO_TEXT = "no_text"
    TOO_LONG = "too_long"
    LABEL_TOO_LONG = "label_too_long"


MEANINGS = {
    LeftOut.HELD_OUT: "transcript is in a validation or test split",
    LeftOut.EXCLUDED: "transcript is in an excluded corpus",
    LeftOut.NO_TEXT: "no text",
    LeftOut.TOO_LONG: "longer than data.max_clip_s",
    LeftOut.LABEL_TOO_LONG: "label too long for CTC",
}


@dataclass(frozen=True, eq=False)
class Clips:
    index: ClipIndex
    texts: pa.ChunkedArray
    left_out: dict[LeftOut, int]

    def without(self, unwanted: NDArray[np.bool_], why: LeftOut) -> "Clips":
        if not unwanted.any():
            return self
        kept = np.flatnonzero(~unwanted)
        counts = self.left_out | {why: int(unwanted.sum())}
        return Clips(_subset(self.index, kept), self.texts.filter(~unwanted), counts)


def training_clips(corpora: Sequence[Corpus], excluded: Sequence[Corpus], max_s: Seconds) -> Clips:
    clips = _usable(_read_split(corpora, "train"), max_s)
    forbidden = {
        LeftOut.HELD_OUT: [
            (corpus, split) for corpus in corpora for split in ("validation", "test")
        ],
        LeftOut.EXCLUDED: [(corpus, split) for corpus in excluded for split in corpus.splits],
    }
    for why, splits in forbidden.items():
        texts = _joined([corpus.metadata(split, [LABEL])[LABEL] for corpus, split in splits])
        clips = clips.without(pc.is_in(clips.texts, value_set=texts).to_numpy(), why)
    return clips


def validation_clips(corpora: Sequence[Corpus], most: int, max_s: Seconds) -> ClipIndex:
    """An equal share of each corpus. It ignores the run's seed, so that runs can be compared."""
    index = _usable(_read_split(corpora, "validation"), max_s).index
    present = np.unique(index.corpus)
    chosen = [np.zeros(0, np.int64)]
    for corpus in present:
        random, share = np.random.default_rng(0), max(1, most // len(present))
        clips = np.flatnonzero(index.corpus == corpus)
        places, group = np.unique(index.places(clips), return_inverse=True)
        by_group = clips[np.argsort(random.permutation(len(places))[group], kind="stable")]
        chosen.append(random.permutation(by_group[: share * VALIDATION_SPREAD])[:share])
    return _subset(index, np.sort(np.concatenate(chosen)))


def describe_left_out(left_out: dict[LeftOut, int]) -> str:
    return "; ".join(f"{count:,} ({MEANINGS[why]})" for why, count in left_out.items()) or "none"


def _usable(clips: Clips, max_s: Seconds) -> Clips:
    clips = clips.without(clips.index.characters == 0, LeftOut.NO_TEXT)
    return clips.without(clips.index.seconds > max_s, LeftOut.TOO_LONG)


def _read_split(corpora: Sequence[Corpus], split: str) -> Clips:
    shards: list[str] = []
    tables, columns = [], [np.zeros((4, 0), np.int32)]
    for number, corpus in enumerate(corpora):
        files = corpus.shards(split)
        for file, (table, sizes) in zip(files, read_each(_read_shard, files), strict=True):
            group = np.repeat(np.arange(len(sizes)), sizes)
            row = np.arange(len(group)) - np.cumsum([0, *sizes])[group]
            places = np.broadcast_arrays(len(shards), group, row, number)
            columns.append(np.array(places, np.int32))
            shards.append(file.uri)
            tables.append(table)
    shard, row_group, rows, of_corpus = np.concatenate(columns, axis=1)
    texts = _joined([table[LABEL] for table in tables])
    seconds = np.concatenate([[], *(table["duration"].to_numpy() for table in tables)])
    characters = pc.utf8_length(texts).to_numpy().astype(np.int32)
    index = ClipIndex(
        tuple(shards), shard, row_group, rows, of_corpus, seconds.astype(np.float32), characters
    )
    return Clips(index, texts, {})


def _read_shard(shard: Location) -> tuple[pa.Table, list[int]]:
    try:
        with shard.open() as stream:
            file = pq.ParquetFile(stream, pre_buffer=not shard.is_local)
            sizes = [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]
            return file.read([LABEL, "duration"]), sizes
    except pa.ArrowInvalid as error:
        raise VorbaError(f"{shard} is damaged: {error}") from None


def _joined(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    chunks = [chunk for column in columns for chunk in column.chunks]
    return pa.chunked_array(chunks, pa.string()).cast(pa.large_string()).fill_null("")


def _subset(index: ClipIndex, kept: Indices) -> ClipIndex:
    arrays = {name: array[kept] for name, array in vars(index).items() if name != "shards"}
    return replace(index, **arrays)
