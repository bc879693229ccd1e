"""A labelled corpus, in any of its usual layouts, as one recording per clip."""

import itertools
import logging
import posixpath
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

from ray_pipeline.asr.models import is_hub_id
from ray_pipeline.errors import UsageError
from ray_pipeline.records import Reason, Recording
from ray_pipeline.sources.declared import SPLITS
from ray_pipeline.sources.folders import list_inputs
from ray_pipeline.sources.labelled.hub import fetch_dataset
from ray_pipeline.sources.labelled.layouts import label_files, loose_tables, split_named_in
from ray_pipeline.sources.labelled.parquet import parquet_recordings
from ray_pipeline.sources.labelled.rows import table_recordings
from ray_pipeline.sources.labelled.settings import SourceSettings
from ray_pipeline.sources.tables import TABLE_SUFFIXES
from ray_pipeline.sources.transcripts import transcript_beside
from ray_pipeline.storage import Location

logger = logging.getLogger(__name__)

_FORMS = (
    "give a CSV, TSV, JSON Lines or Parquet file, a Common Voice or Hugging Face folder, "
    "a hub id, or a folder of audio with a .txt file beside each"
)


def list_labelled(
    source: str, settings: SourceSettings, *, out: Location, share_downloads: bool = False
) -> list[Recording]:
    """Opens no audio. Each row's `found_on` is its source, and its `title` its place there."""
    if is_hub_id(source) and not source.lower().endswith((*TABLE_SUFFIXES, ".parquet")):
        name = source
        rows = _from_hub(source, settings, out / "work/hub" if share_downloads else None)
    else:
        where = Location.of(source)
        source, is_file = where.uri, where.filesystem.get_file_info(where.path).is_file
        name = posixpath.basename(posixpath.dirname(where.path)) if is_file else where.name
        if is_file:
            rows = _from_table(where, split_named_in(where.name), settings)
        else:
            rows = _from_folder(where, settings, out)
    listed = [_completed(row, settings, name, source) for row in rows]
    if not listed:
        raise UsageError(f"{source}: it has no rows")
    return listed


def _completed(row: Recording, settings: SourceSettings, name: str, source: str) -> Recording:
    folder = posixpath.basename(posixpath.dirname(row.uri)) if settings.speaker_from_folder else ""
    return replace(
        row,
        source=settings.name or name,
        found_on=source,
        split=settings.split or row.split,
        licence=row.licence or settings.licence,
        speaker=row.speaker or unicodedata.normalize("NFC", folder) or None,
    )


def _from_table(
    table: Location, split: str | None, settings: SourceSettings
) -> Iterator[Recording]:
    read = parquet_recordings if table.name.lower().endswith(".parquet") else table_recordings
    return (row if row.split else replace(row, split=split) for row in read(table, settings))


def _from_folder(folder: Location, settings: SourceSettings, out: Location) -> Iterator[Recording]:
    files = {row.uri[len(folder.uri) + 1 :]: row for row in list_inputs([folder.uri], skip=out)}
    card = (folder / "README.md").read() if "README.md" in files else None
    tables = label_files(folder.uri, list(files), card, settings.config)
    if not tables:
        stems = {name[: -len(".txt")] for name in files if name.lower().endswith(".txt")}
        audio = {name: row for name, row in files.items() if row.reason != Reason.JUNK}
        if any(name in stems or posixpath.splitext(name)[0] in stems for name in audio):
            return itertools.starmap(_beside_text, audio.items())
        tables = dict.fromkeys(loose_tables(list(files)))
        if len(tables) != 1:
            found = f"it has several tables ({', '.join(tables)})" if tables else "no labels found"
            raise UsageError(f"{folder}: {found}; {_FORMS}")
    logger.info(
        "Labels from %s", ", ".join(list(tables)[:5]) + (", ..." if len(tables) > 5 else "")
    )
    return (row for name in tables for row in _from_table(folder / name, tables[name], settings))


def _beside_text(name: str, audio: Recording) -> Recording:
    folders = name.lower().split("/")[:-1]
    audio = replace(audio, split=next((SPLITS[f] for f in folders if f in SPLITS), None))
    try:
        return audio if audio.reason else replace(audio, text=transcript_beside(audio))
    except ValueError as error:
        return replace(audio, reason=Reason.NO_TEXT, detail=str(error))


def _from_hub(
    name: str, settings: SourceSettings, share_in: Location | None
) -> Iterator[Recording]:
    snapshot = fetch_dataset(name, settings, share_in)
    for table, split in snapshot.tables.items():
        for row in _from_table(snapshot.folder / table, split, settings):
            if row.uri.startswith(f"{snapshot.folder}/"):
                public = snapshot.public_name + row.uri.removeprefix(snapshot.folder.uri)
                yield replace(row, uri=public, stored_at=row.stored_at or row.uri)
            else:
                yield replace(row, reason=Reason.MISSING, detail="it lies outside the data set")
