"""Chosen clips out of a corpus's shards, as 16 kHz samples."""

import io
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile

from ray_pipeline.audio.decode import resample
from ray_pipeline.audio.encode import to_pcm
from ray_pipeline.errors import VorbaError
from ray_pipeline.records import SAMPLE_RATE, Pcm
from ray_pipeline.storage import Location
from ray_pipeline.training.plan import ClipIndex, Indices
from ray_pipeline.training.selection import LABEL


@dataclass(frozen=True, eq=False)
class Addresses:
    """Where some clips are; small enough to send to a task."""

    shards: dict[int, str]
    shard: Indices
    row_group: Indices
    row: Indices


def addresses(index: ClipIndex, clips: Indices) -> Addresses:
    shard, group, row = (
        a[clips].astype(np.int64) for a in (index.shard, index.row_group, index.row)
    )
    return Addresses({n: index.shards[n] for n in np.unique(shard).tolist()}, shard, group, row)


def read_clips(wanted: Addresses) -> tuple[list[Pcm], list[str]]:
    """The audio and the label of each, in order. Every row group is read once."""
    found: dict[int, tuple[Pcm, str]] = {}
    for number, uri in wanted.shards.items():
        try:
            with Location(uri).open() as stream:
                file = pq.ParquetFile(stream, pre_buffer=not Location(uri).is_local)
                here = np.flatnonzero(wanted.shard == number)
                for group in np.unique(wanted.row_group[here]).tolist():
                    table = file.read_row_group(group, ["audio.bytes", LABEL], use_threads=False)
                    flacs, texts = table.flatten()["audio.bytes"], table[LABEL]
                    for at in here[wanted.row_group[here] == group].tolist():
                        row = int(wanted.row[at])
                        found[at] = _decode(flacs[row].as_py()), texts[row].as_py()
        except FileNotFoundError:
            raise VorbaError(f"{uri} is gone: was its corpus published again?") from None
        except (pa.ArrowInvalid, soundfile.LibsndfileError) as error:
            raise VorbaError(f"{uri} is damaged: {error}") from None
    ordered = [found[at] for at in range(len(found))]
    return [clip for clip, _ in ordered], [text for _, text in ordered]


def _decode(flac: bytes) -> Pcm:
    pcm: Pcm
    pcm, rate = soundfile.read(io.BytesIO(flac), dtype="int16")
    if rate == SAMPLE_RATE:
        return pcm
    return to_pcm(resample(np.divide(pcm, 32768, dtype=np.float32), rate, SAMPLE_RATE))
