"""`vorba transcribe`: recordings of any length to timed words, and those to files."""

import functools
import os
import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field

from ray_pipeline.asr.models import model_revision, portable_name
from ray_pipeline.asr.settings import ReaderSettings
from ray_pipeline.asr.subtitles import Format, Transcript, render
from ray_pipeline.audio.settings import AudioSettings
from ray_pipeline.errors import UsageError
from ray_pipeline.flow import stages
from ray_pipeline.flow.progress import OnProgress
from ray_pipeline.flow.recordings import run_model
from ray_pipeline.recipes.loading import validated
from ray_pipeline.recipes.resources import ResourceSettings
from ray_pipeline.records import Ending, Piece, Reason, Recording
from ray_pipeline.settings import Settings
from ray_pipeline.sources.inventory import describe, list_inputs
from ray_pipeline.sources.settings import InputSettings
from ray_pipeline.storage import Location


class TranscriptionSettings(Settings):
    language: str = Field("ro", min_length=2)
    """The language that is spoken."""
    reader: dict[str, Any] = Field({"check_language": False})
    """The reader's settings, other than its model."""
    audio: AudioSettings = AudioSettings()
    resources: ResourceSettings = ResourceSettings()


def pinned_reader(model: str, options: Mapping[str, Any]) -> ReaderSettings:
    """The model's settings with its exact revision. A missing or gated model raises."""
    tree = {**options, "model": portable_name(model)}
    reader = validated(ReaderSettings, tree, "--set reader")
    return reader.model_copy(update={"revision": model_revision(reader.model, reader.revision)})


def list_audio(sources: Sequence[str | os.PathLike[str]]) -> list[Recording]:
    """A row per file, with its duration or the reason why it is no audio."""
    listed = [row for row in list_inputs(list(map(str, sources))) if row.reason != Reason.JUNK]
    if not listed:
        raise UsageError(f"there is no audio file in {', '.join(map(str, sources))}")
    rows = describe(listed, [], InputSettings(chapters=False))
    return [replace(row, id=row.uri) for row in rows]  # a copy gets its own transcript


def transcribe(
    recordings: Sequence[Recording],
    model: str,
    settings: TranscriptionSettings | None = None,
    *,
    on_progress: OnProgress | None = None,
) -> Iterator[Transcript]:
    """A transcript per row of `list_audio`, as soon as it is whole. A bad file's has `failure`."""
    settings = settings or TranscriptionSettings()
    reader = pinned_reader(model, settings.reader)
    load = functools.partial(stages.reader_stage, stages.transcribe, reader, settings.language)
    done = run_model(
        recordings, load, [reader.model], settings.audio, settings.resources, on_progress
    )
    for row, pieces, ending in done:
        yield _transcript(Transcript(row.uri, model, settings.language), pieces, ending)


def output_stems(
    recordings: Sequence[Recording], out: Location, formats: Sequence[str]
) -> dict[str, Location]:
    """Where each recording's files go, short of their extension. Folders keep their shape."""
    paths = {row.uri: Location(row.uri).path.lstrip("/") for row in recordings}
    root = posixpath.commonpath([posixpath.dirname(path) for path in paths.values()])
    stems = {row.uri: posixpath.splitext(paths[row.uri])[0] for row in recordings if not row.reason}
    sharing = Counter(stem.lower() for stem in stems.values())
    places = {
        uri: out / (paths[uri] if sharing[stem.lower()] > 1 else stem)[len(root) :].lstrip("/")
        for uri, stem in stems.items()
    }
    for uri, place in places.items():
        for each in formats if place.uri == posixpath.splitext(uri)[0] else ():
            if (file := Location(f"{place}.{each}")).exists():
                raise UsageError(f"{file} may be the audio's own label; remove it, or change --out")
    return places


def write_transcript(transcript: Transcript, stem: Location, formats: Iterable[Format]) -> None:
    for each in formats:
        Location(f"{stem}.{each}").write(render(transcript, each).encode())


def _transcript(blank: Transcript, pieces: Sequence[Piece], ending: Ending) -> Transcript:
    foreign_s = sum(span.duration for piece in pieces for span in piece.foreign)
    warnings = ending.warnings
    if foreign_s:
        warnings += (f"{foreign_s:.0f} s sound like another language, and have no words",)
    if ending.reason == Reason.NO_SPEECH:
        warnings += (ending.detail or ending.reason,)
    elif ending.reason:
        return replace(blank, failure=ending.detail or ending.reason)
    words = tuple(word for piece in pieces for word in piece.words)
    return replace(blank, duration=ending.duration, words=words, warnings=warnings)
