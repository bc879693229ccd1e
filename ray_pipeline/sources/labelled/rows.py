"""A table's rows as recordings: Common Voice, NeMo, audiofolder, and any CSV or TSV."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from ray_pipeline.audio.media import MAX_HOURS
from ray_pipeline.records import Reason, Recording, Span
from ray_pipeline.sources.declared import ALIASES, gender_in, split_in
from ray_pipeline.sources.labelled.settings import Column, SourceSettings
from ray_pipeline.sources.tables import Row, column_name, read_table
from ray_pipeline.storage import Location

TO_THE_END = MAX_HOURS * 3600.0  # the end of a segment that gives only its start
_NEMO_KEYS = {"audio_filepath", "offset"}  # with these, `duration` says how much audio to take


def table_recordings(table: Location, settings: SourceSettings) -> Iterator[Recording]:
    wanted: list[Column] = ["audio", "text", *settings.columns]
    required = list(dict.fromkeys(header_of(column, settings) for column in wanted))
    beside = Location(table.uri.removesuffix(f"/{table.name}"))
    has_clips_folder = (beside / "clips").exists()
    folder = Location.of(settings.audio_folder) if settings.audio_folder else None
    audio = header_of("audio", settings)
    for row in read_table(table, required=required, aliases=ALIASES):
        recording = declared_by(row, settings, place=f"{table.name}, line {row.line}")
        path, base = row.raw(audio), folder or beside
        if path is None:
            why = "the row names no audio"
            yield replace(recording, uri=f"{table}:{row.line}", reason=Reason.MISSING, detail=why)
            continue
        if "client_id" in row.values and has_clips_folder and "/" not in path:  # Common Voice
            path, base = path if "." in path else f"{path}.mp3", folder or beside / "clips"
        placed = replace(row, where=base / table.name, values={audio: path})
        yield replace(recording, uri=(row if "://" in path else placed).location(audio).uri)


def declared_by(row: Row, settings: SourceSettings, place: str) -> Recording:
    """Everything but where the audio is. `title` holds the row's place, for messages."""
    text = row.text(header_of("text", settings))
    return Recording(
        id="",
        uri="",
        source="",
        title=place,
        chapter=_segment(row, settings),
        duration=row.number("duration") if _NEMO_KEYS & row.values.keys() else None,
        text=text and " ".join(text.split()),
        speaker=row.text(header_of("speaker", settings)),
        gender=gender_in(row, header_of("gender", settings)),
        split=None if settings.split else split_in(row, header_of("split", settings)),
        licence=row.text(header_of("licence", settings)),
    )


def header_of(column: str, settings: SourceSettings) -> str:
    return column_name(settings.columns.get(cast(Column, column), column))


def _segment(row: Row, settings: SourceSettings) -> Span | None:
    """NeMo's offset and duration, or a start and an end.

    Columns named start and end often tell where a clip was cut from, so they must be asked for.
    """
    start, end = (
        row.number(header_of(column, settings)) if column in settings.columns else None
        for column in ("start", "end")
    )
    if start is None and end is None and (start := row.number("offset")) is None:
        return None
    start = start or 0.0
    if end is None:
        duration = row.number("duration")
        end = TO_THE_END if duration is None else round(start + duration, 6)
    if not 0 <= start < end <= TO_THE_END:
        raise row.error(f"the segment from {start:g} to {end:g} is impossible; give seconds")
    return Span(start, end)
