"""Gather what publishing decides on. Audio, word times and readings stay in the work store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from ray_pipeline.clips.filters import measurement, with_text_measurements
from ray_pipeline.corpus.duplicates import anchors_of
from ray_pipeline.corpus.files import Map, bounded_groups
from ray_pipeline.corpus.schema import STORED_PIECE
from ray_pipeline.corpus.settings import PublishSettings
from ray_pipeline.corpus.store import WorkStore, nested_rows
from ray_pipeline.corpus.verdicts import hashed, numbered
from ray_pipeline.records import Ending, Recording
from ray_pipeline.reference.publish import apply_references

LEFT_IN_STORE = ("words", "first_reading", "second_reading")
_JOB_AUDIO_S = 10 * 3600
_PIECE_COST_S = 15  # opening a piece takes about as long as reading this much audio's metadata


@dataclass(frozen=True)
class Metadata:
    """Rows are in the order of the recordings, then of time."""

    pieces: pa.Table
    clips: pa.Table
    voices: pa.Table
    anchors: pa.Table  # for finding duplicates


def read_metadata(
    store: WorkStore,
    recordings: Sequence[Recording],
    endings: Mapping[str, Ending],
    settings: PublishSettings,
    map: Map,
) -> Metadata:
    """The metadata of finished recordings, with reference text applied."""
    groups = bounded_groups(
        ((recording, endings[recording.id]) for recording in recordings),
        lambda pair: pair[1].duration + _PIECE_COST_S * pair[1].pieces,
        _JOB_AUDIO_S,
    )
    return joined(list(map(partial(_read_group, store, settings), list(groups) or [[]])))


def joined(parts: Sequence[Metadata]) -> Metadata:
    return Metadata(
        pa.concat_tables(part.pieces for part in parts),
        pa.concat_tables(part.clips for part in parts),
        pa.concat_tables(part.voices for part in parts),
        pa.concat_tables(part.anchors for part in parts),
    )


def condensed(pieces: pa.Table, clips: pa.Table, voices: pa.Table) -> Metadata:
    """Reduce stored rows of whole recordings to what selecting and splitting need."""
    anchors = anchors_of(clips)
    ids = _clip_ids(clips)
    clips = (
        with_text_measurements(clips.drop_columns(list(LEFT_IN_STORE)))
        .append_column("id", ids)
        .append_column("id_hash", pa.array(hashed(ids)))
        .append_column("text_hash", pa.array(hashed(clips["text_normalized"])))
    )
    return Metadata(pieces, clips, voices, anchors)


def _read_group(
    store: WorkStore, settings: PublishSettings, group: Sequence[tuple[Recording, Ending]]
) -> Metadata:
    keys = [(recording.id, index) for recording, ending in group for index in range(ending.pieces)]
    without_audio = STORED_PIECE.remove(STORED_PIECE.get_field_index("flac"))
    stored = pa.Table.from_batches(store.read_pieces(keys, audio=False), without_audio)
    stored = stored.combine_chunks()
    clips = nested_rows(stored, "clips")
    # The readers' own word times identify a recording; a reference's are partly guessed.
    labelled = apply_references(
        clips.drop_columns("words"),
        {recording.id: recording.reference for recording, _ in group if recording.reference},
        settings.reference,
        language=settings.language,
        cache=store.corpus / "work" / "references",
    ).append_column("words", clips["words"])
    pieces = stored.drop_columns(["clips", "voices"])
    metadata = condensed(pieces, labelled, nested_rows(stored, "voices"))
    # A piece's columns share one buffer, so only copies let its words and readings be freed.
    return Metadata(*(_copy(table) for table in vars(metadata).values()))


def _copy(table: pa.Table) -> pa.Table:
    return table.take(np.arange(len(table)))


def _clip_ids(clips: pa.Table) -> pa.Array:
    """RECORDING-START-END, in milliseconds: the same whenever the same cut is made."""
    indices, recording_ids = numbered(clips["recording_id"])
    prefixes = pa.array([xxhash.xxh3_64_hexdigest(r.encode()) for r in recording_ids], pa.string())
    times_ms = (np.rint(measurement(clips, t) * 1000).astype(np.int64) for t in ("start", "end"))
    padded = (pc.ascii_lpad(pa.array(ms).cast(pa.string()), 8, "0") for ms in times_ms)
    return pc.binary_join_element_wise(prefixes.take(indices), *padded, "-")
