"""Hugging Face Parquet files, whose rows hold their own audio."""

import contextlib
import functools
import io
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from ray_pipeline.audio.opening import open_recording
from ray_pipeline.errors import UsageError
from ray_pipeline.records import Recording
from ray_pipeline.sources.declared import ALIASES
from ray_pipeline.sources.labelled.rows import declared_by, header_of
from ray_pipeline.sources.labelled.settings import SourceSettings
from ray_pipeline.sources.tables import Row, column_name
from ray_pipeline.storage import Location

_INSIDE = "#parquet:"  # in `stored_at`: FILE#parquet:GROUP:ROW:COLUMN
_COLUMNS = ("audio", "text", "speaker", "gender", "split", "licence", "start", "end")


def parquet_recordings(file: Location, settings: SourceSettings) -> Iterator[Recording]:
    """Reads no audio."""
    modified_ns = file.filesystem.get_file_info(file.path).mtime_ns
    with _opened(file) as parquet:
        schema = parquet.schema_arrow
        found = _columns(file, schema, settings)
        audio, labels = found[header_of("audio", settings)], _class_labels(schema)
        is_embedded = _holds_bytes(schema.field(audio).type)
        read = {name: own for name, own in found.items() if own != audio or not is_embedded}
        number = 0
        for group in range(parquet.num_row_groups):
            records = parquet.read_row_group(group, list(set(read.values()))).to_pylist()
            size = parquet.metadata.row_group(group).total_byte_size // max(1, len(records))
            for index, record in enumerate(records):
                number += 1
                values = {name: _named(record[own], labels.get(own)) for name, own in read.items()}
                row = Row(file, number, values)
                recording = declared_by(row, settings, place=f"{file.name}, row {number}")
                if not is_embedded:
                    folder = settings.audio_folder
                    row = replace(row, where=Location.of(folder) / file.name) if folder else row
                    yield replace(recording, uri=row.location(header_of("audio", settings)).uri)
                    continue
                yield replace(
                    recording,
                    uri=f"{file}:{number:06d}",
                    stored_at=f"{file}{_INSIDE}{group}:{index}:{audio}",
                    size=size,
                    modified_ns=modified_ns,
                )


def is_embedded(recording: Recording) -> bool:
    return _INSIDE in (recording.stored_at or "")


def open_audio(recording: Recording) -> BinaryIO:
    """A file of its own, or the bytes in a Parquet row."""
    file, inside, place = (recording.stored_at or "").rpartition(_INSIDE)
    if not inside:
        return open_recording(recording)
    group, index, column = place.split(":", 2)
    cell = _audio_column(Location(file), recording.modified_ns, int(group), column)[int(index)]
    audio = cell.as_py()
    if not isinstance(audio, dict):
        return io.BytesIO(audio or b"")
    is_own = not recording.uri.startswith("hf://")  # a stranger's rows may not name our files
    if audio["bytes"] is None and audio.get("path") and is_own:  # only its place was saved
        path = Row(Location(file), 0, audio).location("path")
        return open_recording(replace(recording, stored_at=path.uri))
    return io.BytesIO(audio["bytes"] or b"")


@functools.lru_cache(maxsize=4)  # rows are read in order, by a few threads at most
def _audio_column(file: Location, modified_ns: int | None, group: int, column: str) -> Any:
    with _opened(file) as parquet:
        return parquet.read_row_group(group, [column], use_threads=False)[column]


@contextlib.contextmanager
def _opened(file: Location) -> Iterator[Any]:
    try:
        with file.open() as stream:
            yield pq.ParquetFile(stream)
    except pa.ArrowInvalid as error:
        raise UsageError(
            f"{file}: not a whole Parquet file; an unfinished download, or a Git LFS pointer? "
            f"({error})"
        ) from None


def _columns(file: Location, schema: Any, settings: SourceSettings) -> dict[str, str]:
    """The file's own name for each column that it has, by the name that rows are asked for."""
    own = {column_name(name): name for name in schema.names}
    found = {}
    for column in _COLUMNS:
        header = header_of(column, settings)
        names = [header, *(alias for alias, name in ALIASES.items() if name == header)]
        if column == "audio" and column not in settings.columns:  # real audio before a path
            names[:0] = [name for name in own if _is_audio_feature(schema.field(own[name]).type)]
        if name := next((name for name in names if name in own), None):
            found[header] = own[name]
        elif column in ("audio", "text", *settings.columns):
            raise UsageError(
                f"{file}: no column `{header}`; it has {', '.join(schema.names)}. "
                f"Name the right one with --column {column}=NAME"
            )
    return found


def _is_audio_feature(kind: Any) -> bool:
    return bool(pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0)


def _holds_bytes(kind: Any) -> bool:
    return _is_audio_feature(kind) or kind in (pa.binary(), pa.large_binary())


def _class_labels(schema: Any) -> dict[str, list[str]]:
    """`datasets` stores a ClassLabel, such as the gender in FLEURS, as an index."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {name: of["names"] for name, of in features.items() if "names" in of}
    except (TypeError, LookupError, ValueError):
        return {}


def _named(value: Any, names: list[str] | None) -> Any:
    if names is None or not isinstance(value, int):
        return value
    return names[value] if 0 <= value < len(names) else None
