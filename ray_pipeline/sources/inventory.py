"""Hash and probe the inputs, and decide which of them are worth decoding."""

import builtins
import functools
import hashlib
import io
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import BinaryIO

from ray_pipeline.audio.media import MediaError
from ray_pipeline.audio.opening import local_path, open_recording
from ray_pipeline.audio.probe import COUNTED_BYTES, probe
from ray_pipeline.corpus.files import bounded_groups
from ray_pipeline.records import Reason, Recording
from ray_pipeline.sources.folders import (
    digest,
    each_file,
    list_inputs,
    refused,
    rejected,
    with_size,
)
from ray_pipeline.sources.settings import InputSettings
from ray_pipeline.sources.transcripts import transcript_beside

__all__ = ["describe", "inspect", "list_inputs", "take_inventory"]

Rows = list[Recording]
Mapper = Callable[[Callable[[Rows], Rows], list[Rows]], Iterable[Rows]]
Opener = Callable[[Recording], BinaryIO]

_GROUP_FILES, _GROUP_BYTES = 128, 512 << 20
_HASH_BYTES = 8 << 20
_OF_THE_BYTES = (Reason.EMPTY, Reason.NOT_AUDIO, Reason.UNREADABLE, Reason.OVER_LIMIT)
_CHAPTERS_JOINED = "its chapters are read as one recording"


def take_inventory(
    listed: Sequence[Recording],
    known: Sequence[Recording],
    settings: InputSettings,
    *,
    map: Mapper = builtins.map,
) -> list[Recording]:
    """A row per input or chapter, sorted by name. Only new and changed files are opened.

    `known` is an earlier inventory. `map` runs a function over groups of files, in any order.
    """
    return list(_without_duplicates(describe(listed, known, settings, map=map)))


def describe(
    listed: Sequence[Recording],
    known: Sequence[Recording],
    settings: InputSettings,
    *,
    map: Mapper = builtins.map,
    open: Opener = open_recording,
) -> list[Recording]:
    """`take_inventory` short of marking duplicates."""
    before: dict[str, Rows] = defaultdict(list)
    for row in known:
        before[row.uri].append(row)
    done: Rows = []
    changed: Rows = []
    for recording in each_file(_sized, _one_per_name(listed)):
        if recording.reason or _is_download(recording):
            done.append(recording)
        elif rows := _recalled(recording, before.get(recording.uri, []), settings):
            done += rows
        else:
            changed.append(recording)
    if changed:
        changed.sort(key=lambda recording: recording.uri)
        groups = list(bounded_groups(changed, _inspection_cost, _GROUP_BYTES))
        for rows in map(functools.partial(_inspect_all, settings, open), groups):
            done += rows
    return sorted(done, key=lambda row: (row.uri, row.chapter.start if row.chapter else 0))


def inspect(
    recording: Recording, settings: InputSettings, *, open: Opener = open_recording
) -> list[Recording]:
    """Hash and probe one file. A bad file gives a rejected row; a failing bucket raises."""
    if recording.reason:
        return [recording]
    try:
        with open(recording) as file:
            rows = _examined(recording, file, settings)
    except OSError as error:
        is_gone = isinstance(error, FileNotFoundError) or "ACCESS_DENIED" in str(error)
        if not (is_gone or local_path(recording)):
            raise
        return [refused(recording, error)]
    return [_judged(row, settings) for row in rows]


def _sized(recording: Recording) -> Recording:
    is_settled = recording.reason or _is_download(recording) or recording.size is not None
    return recording if is_settled else with_size(recording)


def _inspect_all(settings: InputSettings, open: Opener, group: Rows) -> Rows:
    return [row for recording in group for row in inspect(recording, settings, open=open)]


def _examined(recording: Recording, file: BinaryIO, settings: InputSettings) -> Rows:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    if size <= COUNTED_BYTES:  # fetched once for both uses
        file = io.BytesIO(file.read())
    sha256 = hashlib.sha256()
    while content := file.read(_HASH_BYTES):
        sha256.update(content)
    recording = replace(recording, size=recording.size or size, sha256=sha256.hexdigest())
    try:
        found = probe(file)
    except MediaError as error:
        return [rejected(recording, error.reason, error.detail)]
    recording = replace(
        recording,
        duration=found.duration,
        sample_rate=found.sample_rate,
        channels=found.channels,
        bit_rate=found.bit_rate,
    )
    if not found.chapters:
        return [recording]
    if not _wants_chapters(recording, settings):
        return [replace(recording, warnings=(*recording.warnings, _CHAPTERS_JOINED))]
    return [
        replace(recording, chapter=span, duration=span.duration, title=title or recording.title)
        for span, title in found.chapters
    ]


def _recalled(recording: Recording, before: Rows, settings: InputSettings) -> Rows:
    """What an earlier run learnt from the same bytes, with what is declared today."""
    stamp = (recording.size, recording.modified_ns)
    if None in stamp or not all(r.sha256 and (r.size, r.modified_ns) == stamp for r in before):
        return []
    rows = []
    for old in before:
        joined = _CHAPTERS_JOINED in old.warnings
        if (old.chapter or joined) and joined == _wants_chapters(recording, settings):
            return []
        row = replace(
            recording,
            sha256=old.sha256,
            duration=old.duration,
            sample_rate=old.sample_rate,
            channels=old.channels,
            bit_rate=old.bit_rate,
            chapter=old.chapter,
            title=old.title if old.chapter else recording.title,
            warnings=recording.warnings + (_CHAPTERS_JOINED,) * joined,
        )
        if old.reason in _OF_THE_BYTES and old.sample_rate is None:
            row = rejected(row, old.reason, old.detail or "")
        rows.append(_judged(row, settings))
    return rows


def _judged(row: Recording, settings: InputSettings) -> Recording:
    """Apply the settings, and name the row by everything that its clips depend on."""
    if settings.speaker_from_folder and not (row.speaker or _is_download(row)):
        folder = posixpath.basename(posixpath.dirname(row.uri))
        row = replace(row, speaker=unicodedata.normalize("NFC", folder))
    if row.reason:
        return row
    if settings.presegmented and row.text is None and not _is_download(row):
        try:
            row = replace(row, text=transcript_beside(row))
        except ValueError as error:
            row = replace(row, warnings=(*row.warnings, str(error)))
    is_one_clip = settings.presegmented or row.text is not None
    if not is_one_clip and row.duration is not None and row.duration < settings.min_file_s:
        detail = f"{row.duration:.1f} s long; the least is {settings.min_file_s:g} s"
        return rejected(row, Reason.TOO_SHORT, detail)
    content = (row.id if _is_download(row) else None) or row.sha256 or ""
    is_plain = row.chapter is None and row.text is None
    return replace(row, id=content if is_plain else digest(content, row.chapter, row.text))


def _wants_chapters(recording: Recording, settings: InputSettings) -> bool:
    """A transcript or a reference describes the whole file."""
    is_described = recording.text is not None or bool(recording.reference)
    return settings.chapters and not settings.presegmented and not is_described


def _is_download(recording: Recording) -> bool:
    return recording.uri.lower().startswith(("http://", "https://"))


def _one_per_name(listed: Sequence[Recording]) -> Rows:
    """A file that a folder and a manifest both list is one input, as the manifest declares it."""
    rows: dict[str, Recording] = {}
    for row in sorted(listed, key=lambda row: row.size is not None):  # folders give a size
        rows.setdefault(row.uri, row)
    return list(rows.values())


def _inspection_cost(recording: Recording) -> float:
    return max(recording.size or 0, _GROUP_BYTES / _GROUP_FILES)


def _without_duplicates(rows: Rows) -> Iterator[Recording]:
    first_name: dict[str, str] = {}
    for row in rows:
        if row.sha256 and not row.reason and not _is_download(row):
            first = first_name.setdefault(row.sha256, row.uri)
            if first != row.uri:
                row = rejected(row, Reason.DUPLICATE, f"the same bytes as {first}")
        yield row
