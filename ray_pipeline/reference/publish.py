"""Apply reference text to a table of clips, remembering the result for long recordings."""

import hashlib
import importlib.metadata
import io
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import fields

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ray_pipeline.records import Speech
from ray_pipeline.reference.labelling import Label, relabel
from ray_pipeline.reference.settings import ReferenceSettings
from ray_pipeline.storage import Location

_METHOD_VERSION = 1  # raise it when the same input would give other labels
_MIN_CACHED_CLIPS = 50  # fewer take less time to align than to look up
_SPEAKER = "reference_speaker"
_COLUMNS = [field.name for field in fields(Label)]
_CHANGED = [name for name in _COLUMNS if not name.endswith("_reading")]


def apply_references(
    clips: pa.Table,
    references: Mapping[str, Sequence[Speech]],
    settings: ReferenceSettings,
    *,
    language: str,
    cache: Location | None = None,
) -> pa.Table:
    """The same rows, relabelled where a reference is supported, plus `reference_speaker`.

    `clips` holds every clip of some recordings, before any filter, and `references` their texts
    by recording id.
    """
    clips = clips.append_column(_SPEAKER, pa.nulls(len(clips), pa.string()))
    if not (settings.enabled and any(references.values())):
        return clips
    rows_of = defaultdict(list)
    recording_ids = clips["recording_id"].to_pylist()
    for row in np.argsort(clips["start"].to_numpy(), kind="stable").tolist():
        if references.get(recording_ids[row]):
            rows_of[recording_ids[row]].append(row)

    labels = clips.select(_COLUMNS).combine_chunks()
    parts, taken_from, total = [labels.select(_CHANGED)], np.arange(len(clips)), len(clips)
    for recording_id in sorted(rows_of, key=lambda key: hash(references[key][0].text)):
        rows = rows_of[recording_id]
        is_long = len(rows) >= _MIN_CACHED_CLIPS
        where = cache / f"{recording_id}.parquet" if cache and is_long else None
        speeches = references[recording_id]
        parts.append(_relabelled(labels.take(rows), speeches, settings, language, where))
        taken_from[rows] = np.arange(total, total + len(rows))
        total += len(rows)
    changed = pa.concat_tables(parts).take(taken_from)
    for name in _CHANGED:
        clips = clips.set_column(
            clips.schema.get_field_index(name), clips.field(name), changed[name]
        )
    return clips


def _relabelled(
    labels: pa.Table,
    speeches: Sequence[Speech],
    settings: ReferenceSettings,
    language: str,
    cached: Location | None,
) -> pa.Table:
    columns = labels.to_pydict()
    schema = labels.select(_CHANGED).schema.remove_metadata()
    key = _key(columns, speeches, settings, language) if cached else b""
    if cached and cached.exists():
        before = pq.ParquetFile(io.BytesIO(cached.read())).read(use_threads=False)
        if before.schema.metadata.get(b"key") == key:
            return before.cast(schema)
    after = relabel(list(map(Label, *columns.values())), speeches, settings, language)
    table = pa.table({name: [getattr(label, name) for label in after] for name in _CHANGED}, schema)
    if cached:
        with cached.create() as file:
            pq.write_table(table.replace_schema_metadata({"key": key}), file, compression="zstd")
    return table


def _key(
    columns: Mapping[str, object],
    speeches: Sequence[Speech],
    settings: ReferenceSettings,
    language: str,
) -> bytes:
    method = [_METHOD_VERSION, importlib.metadata.version("vorba"), settings.model_dump(), language]
    content = [method, columns, [(speech.speaker, speech.text) for speech in speeches]]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest().encode()
