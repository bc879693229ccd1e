"""Turn manifests, lists of URLs and URLs into recordings with what they declare."""

import math
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urldefrag, urlsplit

from ray_pipeline.errors import UsageError
from ray_pipeline.records import Reason, Recording, Speech
from ray_pipeline.sources.declared import ALIASES, gender_in, split_in
from ray_pipeline.sources.folders import digest, rejected
from ray_pipeline.sources.tables import TABLE_SUFFIXES, Row, open_text, read_table
from ray_pipeline.storage import Location

_ALIASES = ALIASES | {"reference_text": "reference"}
_LIST_SUFFIXES = (".txt", ".urls", ".list")
_BYTES_TO_JUDGE_A_LIST = 64 << 10
_MAX_REFERENCE_CHARS = 50_000_000
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*)://", re.IGNORECASE)

_Books = dict[Location, tuple[Speech, ...]]


def expand_sources(sources: Sequence[str]) -> tuple[list[str], list[Recording]]:
    """The plain files and folders, as given, and the recordings that the other sources name."""
    plain: list[str] = []
    declared: list[Recording] = []
    for source in sources:
        if is_url(source):
            if source.lower().endswith(TABLE_SUFFIXES):
                raise UsageError(f"{source}: save the manifest to a file and name that file")
            declared.append(_from_url(source))
            continue
        where = Location.of(source)
        if _is_file(where, TABLE_SUFFIXES):
            declared += read_manifest(where)
        elif _is_file(where, _LIST_SUFFIXES) and _lists_urls(where):
            declared += _read_url_list(where)
        else:
            plain.append(source)
    return plain, declared


def read_manifest(where: Location) -> list[Recording]:
    """One recording for each row. Files are named relative to the manifest."""
    books: _Books = {}  # chapters share their book
    rows = read_table(where, required=["audio"], aliases=_ALIASES)
    recordings = [_from_row(row, books) for row in rows]
    if not recordings:
        raise UsageError(f"{where}: the manifest has no rows")
    return recordings


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def is_remote(recording: Recording) -> bool:
    return is_url(recording.uri)


def _is_file(where: Location, suffixes: tuple[str, ...]) -> bool:
    if not where.name.lower().endswith(suffixes):
        return False
    return bool(where.filesystem.get_file_info(where.path).is_file)


def _from_url(url: str, source: str | None = None) -> Recording:
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host:
        return _rejected(url, source or "web", Reason.DOWNLOAD_FAILED, "not a valid URL")
    return Recording(id=digest(urldefrag(url).url), uri=url, source=source or host)


def _rejected(uri: str, source: str, reason: Reason, detail: str) -> Recording:
    return rejected(Recording("", uri, source), reason, detail)


def _list_entries(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    for line, text in enumerate(lines, 1):
        if text.strip() and not text.lstrip().startswith(("#", "```")):
            yield line, text.strip()


def _lists_urls(where: Location) -> bool:
    """`folder/*` also names books and notes, which are junk rather than a wrong call.

    Only ASCII counts here, so a list in another encoding is refused and never taken for junk.
    """
    with where.open() as file:
        head = file.read(_BYTES_TO_JUDGE_A_LIST).replace(b"\0", b"").decode("ascii", "ignore")
    first = [text for _, text in _list_entries(head.splitlines())]
    return bool(first) and 2 * sum(map(is_url, first)) >= len(first)


def _read_url_list(where: Location) -> Iterator[Recording]:
    with open_text(where) as file:
        entries = list(_list_entries(file))
    for line, text in entries:
        if not is_url(text) or re.search(r"\s(#|https?://)", text):
            raise UsageError(
                f"{where}, line {line}: {text[:80]!r} is not one http(s) URL; "
                "put each URL on a line of its own, and # before any other line"
            )
        yield _from_url(text)


def _from_row(row: Row, books: _Books) -> Recording:
    if row.number("offset"):
        raise row.error("`offset` names part of a file; bring such a corpus in with `vorba import`")
    return replace(
        _named_by(row),
        title=row.text("title"),
        speaker=row.text("speaker"),
        gender=gender_in(row),
        licence=row.text("licence"),
        split=split_in(row),
        text=row.text("text"),
        reference=_reference(row, books),
    )


def _named_by(row: Row) -> Recording:
    source = row.text("source") or _collection(row.where)
    audio, page = row.raw("audio"), row.raw("page_url")
    if audio is None:
        why = row.text("reason") or "the row names no audio"
        return _rejected(page or f"{row.where}#line={row.line}", source, Reason.MISSING, why)
    if is_url(audio):
        return replace(_from_url(audio, source), found_on=page if page and is_url(page) else None)
    scheme = _SCHEME.match(audio)
    if scheme and scheme[1] != "s3":
        why = f"{scheme[0]} is not supported: give a path, or an http, https or s3 URL"
        return _rejected(audio, source, Reason.DOWNLOAD_FAILED, why)
    return Recording(id="", uri=row.location("audio").uri, source=source)


def _collection(manifest: Location) -> str:
    stem = manifest.name.rpartition(".")[0]
    generic = stem.lower() in ("manifest", "metadata")
    return posixpath.basename(posixpath.dirname(manifest.uri)) if generic else stem


def _reference(row: Row, books: _Books) -> tuple[Speech, ...]:
    if row.values.get("speeches"):
        return _speeches(row)
    inline = row.text("reference")
    column = "reference" if inline and inline.lower().endswith(".txt") else "reference_file"
    if not row.raw(column):
        return (Speech(None, inline),) if inline else ()
    where = row.location(column)
    if where not in books:
        try:
            books[where] = (Speech(None, _read_book(where)),)
        except UsageError as error:
            raise row.error(f"reference text {error}") from None
    return books[where]


def _read_book(where: Location) -> str:
    with open_text(where) as file:
        text = file.read(_MAX_REFERENCE_CHARS + 1)
    if len(text) > _MAX_REFERENCE_CHARS:
        raise UsageError(f"{where}: over {_MAX_REFERENCE_CHARS:,} characters; split it")
    if not text.strip():
        raise UsageError(f"{where}: the file is empty")
    return text


def _speeches(row: Row) -> tuple[Speech, ...]:
    given = row.values["speeches"]
    if not isinstance(given, list) or not all(map(_is_speech, given)):
        raise row.error(
            '`speeches` must be a JSON Lines list such as [{"speaker": "Ana Pop", "text": "...", '
            '"start": 0.0, "end": 12.5}], in which only "text" is needed'
        )
    return tuple(Speech(s.get("speaker"), s["text"], s.get("start"), s.get("end")) for s in given)


def _is_speech(given: Any) -> bool:
    return (
        isinstance(given, dict)
        and isinstance(given.get("text"), str)
        and isinstance(given.get("speaker"), str | None)
        and all(
            time is None or (isinstance(time, int | float) and 0 <= time < math.inf)
            for time in (given.get("start"), given.get("end"))
        )
    )
