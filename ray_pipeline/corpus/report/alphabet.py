"""The characters of the normalised text, which a recogniser trained on it must learn to write."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ray_pipeline.corpus.files import read_each, read_parquet
from ray_pipeline.corpus.reading import Corpus

_SHARDS = 12
_SHOWN = 150


@dataclass(frozen=True)
class Alphabet:
    counts: dict[str, int]  # commonest first
    clips: int  # that were counted
    words: int
    distinct_words: int


def sampled_texts(corpus: Corpus) -> pa.ChunkedArray:
    """Every kept clip's text or, of a large corpus, that of evenly spaced shards."""
    shards = [shard for split in corpus.splits for shard in corpus.shards(split)]
    spaced = shards[:: 1 + (max(1, len(shards)) - 1) // _SHARDS]
    tables = read_each(lambda shard: read_parquet(shard, ["text_normalized"]), spaced)
    return pa.chunked_array([c for table in tables for c in table[0].chunks], pa.string())


def alphabet_of(texts: pa.ChunkedArray) -> Alphabet:
    words = " ".join(texts.to_pylist()).split()
    codes, counts = np.unique(
        np.frombuffer("".join(words).encode("utf-32-le"), "<u4"), return_counts=True
    )
    order = np.argsort(-counts, kind="stable")[:_SHOWN]
    commonest = {chr(codes[n]): int(counts[n]) for n in order}
    return Alphabet(commonest, len(texts), len(words), len(set(words)))
