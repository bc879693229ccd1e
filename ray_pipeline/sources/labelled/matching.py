"""Match each labelled row with its audio's bytes, and reject the rows that cannot be clips."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Final

from ray_pipeline.records import Reason, Recording, Span
from ray_pipeline.sources.folders import digest, each_file, with_size
from ray_pipeline.sources.inventory import Mapper, describe
from ray_pipeline.sources.labelled.parquet import is_embedded, open_audio
from ray_pipeline.sources.labelled.rows import TO_THE_END
from ray_pipeline.sources.settings import InputSettings

_WHOLE_FILES = InputSettings(chapters=False)
_ROUNDING_S = 1.0
_UNICODE_FORMS: Final = ("NFC", "NFD")
_FIRST_CLAIM = {"test": 0, "validation": 1}  # audio listed twice must not move out of test


def match_audio(
    rows: Sequence[Recording], known: Sequence[Recording], map: Mapper
) -> list[Recording]:
    """The rows with ids, in order. A file is hashed once, and not again while it is unchanged."""
    wanted = {row.uri: row for row in rows if row.text and not row.reason}
    located = each_file(_located, [_file_of(row) for row in wanted.values()])
    before = list({row.uri: _file_of(row) for row in known if row.sha256}.values())
    found = describe(located, before, _WHOLE_FILES, map=map, open=open_audio)
    files = {file.uri: file for file in found}
    return [_matched(row, files.get(row.uri)) for row in rows]


def without_repeats(rows: Sequence[Recording]) -> Iterator[Recording]:
    """Of rows with the same audio the first stays. A rejected row's detail gives its place."""
    first: dict[tuple[str | None, Span | None], int] = {}
    for index in sorted(range(len(rows)), key=lambda i: _FIRST_CLAIM.get(rows[i].split or "", 2)):
        if not rows[index].reason:
            first.setdefault((rows[index].sha256, rows[index].chapter), index)
    for index, row in enumerate(rows):
        if not row.reason and (kept := first[row.sha256, row.chapter]) != index:
            detail = f"the same audio as {rows[kept].title or rows[kept].uri}"
            row = replace(row, reason=Reason.DUPLICATE, detail=detail)
        if row.reason:
            row = replace(
                row, id=digest("rejected", index), detail=with_place(row, row.detail or "")
            )
        yield row


def with_place(row: Recording, detail: str) -> str:
    is_bare = row.title and not detail.startswith(f"{row.title}: ")
    return f"{row.title}: {detail}" if is_bare else detail


def _file_of(row: Recording) -> Recording:
    """A known segment gives the length of its file only as far as it goes."""
    is_segment = row.chapter is not None
    return replace(
        row,
        duration=None if is_segment else row.duration,
        chapter=None,
        text=None,
        warnings=(),
    )


def _located(file: Recording) -> Recording:
    """A table and a disk often spell the same diacritics in different Unicode forms."""
    if is_embedded(file):
        return file
    found, name = with_size(file), file.stored_at or file.uri
    folder, _, base = name.rpartition("/")
    for form in _UNICODE_FORMS if found.reason == Reason.MISSING and not name.isascii() else ():
        whole, last = (unicodedata.normalize(form, part) for part in (name, base))
        for other in (f"{folder}/{last}", whole):
            if not (candidate := with_size(replace(file, stored_at=other))).reason:
                return candidate
    return found


def _matched(row: Recording, file: Recording | None) -> Recording:
    if row.reason:
        return row
    if file is None or not row.text:
        return replace(row, reason=Reason.NO_TEXT, detail="it has no transcript")
    duration = file.duration
    if not row.chapter and 0 < (row.duration or 0) < (duration or 0) - _ROUNDING_S:
        row = replace(row, chapter=Span(0.0, row.duration or 0))  # a segment with no offset
    if row.chapter:
        is_open = row.chapter.end == TO_THE_END
        duration = max(0, (duration or 0) - row.chapter.start) if is_open else row.chapter.duration
    return replace(
        row,
        id=digest(file.sha256, row.chapter, row.text),
        stored_at=file.stored_at,
        size=file.size,
        modified_ns=file.modified_ns,
        sha256=file.sha256,
        duration=duration,
        sample_rate=file.sample_rate,
        channels=file.channels,
        bit_rate=file.bit_rate,
        reason=file.reason,
        detail=file.detail,
    )
