"""Read a published corpus."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from ray_pipeline.corpus import schema
from ray_pipeline.corpus.card import card_generation
from ray_pipeline.corpus.files import read_each, read_parquet
from ray_pipeline.corpus.summary import Summary, read_summary
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.storage import Location

# The summary is written here before the card, and to its own name after it.
STAGED_SUMMARY = "work/next-summary.json"


@dataclass(frozen=True)
class Corpus:
    """One generation of a corpus. Where a method takes a split, "rejected" works too."""

    location: Location
    summary: Summary

    @property
    def name(self) -> str:
        return self.location.name

    @property
    def language(self) -> str:
        return str(self.summary.build.recipe["language"])

    @property
    def splits(self) -> list[str]:
        """Those that have clips."""
        return list(self.summary.splits)

    def shards(self, split: str) -> list[Location]:
        """The split's Parquet files in order; none if it has no clips."""
        if split not in (*schema.SPLITS, "rejected"):
            raise UsageError(f"no split {split!r}: the splits are {', '.join(schema.SPLITS)}")
        files = (self.location / path for path in self.summary.shards)
        return [file for file in files if file.name.startswith(f"{split}-")]

    def metadata(self, split: str, columns: Sequence[str] | None = None) -> pa.Table:
        """Those columns of every clip, in the order of the shards; by default, all but audio."""
        whole = schema.REJECTED if split == "rejected" else schema.KEPT
        names = list(columns or (name for name in whole.names if name != "audio"))
        tables = list(read_each(partial(read_parquet, columns=names), self.shards(split)))
        return pa.concat_tables(tables) if tables else whole.empty_table().select(names)

    def batches(self, split: str, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """The split's clips with their audio, a row group at a time."""
        for shard in self.shards(split):
            yield from row_groups(shard, columns)

    def recordings(self) -> pa.Table:
        return read_parquet(self.location / "recordings.parquet")


def open_corpus(where: str | os.PathLike[str] | Location) -> Corpus:
    """The generation that the dataset card names."""
    location = Location.of(where)
    if not location.exists():
        raise UsageError(f"{location}: no such folder")
    generation = card_generation(location)
    if generation is None:
        if (location / "work").exists():
            raise UsageError(f"{location} has not been published; run its build again to finish")
        raise UsageError(
            f"{location} is not a Vorba corpus; `vorba build` or `vorba import` makes one"
        )
    for name in ("summary.json", STAGED_SUMMARY, "summary.json"):  # it may be moving between them
        if (location / name).exists():
            summary = read_summary(location / name)
            if summary.generation == generation:
                return Corpus(location, summary)
    raise VorbaError(f"{location}: summary.json does not match README.md; run `vorba publish`")


def row_groups(shard: Location, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    with shard.open() as stream:
        file = pq.ParquetFile(stream, pre_buffer=not shard.is_local)
        for index in range(file.num_row_groups):
            yield file.read_row_group(index, columns)
