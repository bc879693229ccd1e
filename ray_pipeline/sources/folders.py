"""List what is in files, folders and buckets, opening nothing."""

import hashlib
import os
import posixpath
import re
import stat
import urllib.parse
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from pyarrow import fs

from ray_pipeline.audio.opening import local_path
from ray_pipeline.corpus.files import REQUESTS_AT_ONCE
from ray_pipeline.errors import UsageError
from ray_pipeline.records import Reason, Recording
from ray_pipeline.storage import Location

_JUNK_FOLDERS = frozenset(
    {"@eadir", "__macosx", "#recycle", "@recycle", "$recycle.bin", ".appledouble", ".@__thumb"}
    | {".git", ".cache", ".trash", ".trashes", ".spotlight-v100", "system volume information"}
)
_JUNK_NAMES = frozenset({".ds_store", ".gitattributes", ".gitignore", ".directory", "license"})
_JUNK_SUFFIX = re.compile(
    r"\.(nfo|jpe?g|png|gif|bmp|webp|txt|md|pdf|epub|mobi|docx?|rtf|html?|xml|jsonl?|[ct]sv|ya?ml"
    r"|parquet|srt|vtt|lrc|rttm|lab|textgrid|cue|log|m3u8?|pls|sfv|md5|torrent|url|lnk|ini|db"
    r"|part|partial|crdownload)$"
)


def list_inputs(
    sources: Sequence[str], *, skip: Location | None = None, missing_ok: bool = False
) -> list[Recording]:
    """A row per file, sorted, with junk marked. `skip` is the output folder, if it lies inside."""
    found: dict[str, Recording] = {}
    visited = {_identity(skip.uri)} if skip and skip.is_local and os.path.isdir(skip.uri) else set()
    for source in map(Location.of, sources):
        if source == skip:
            raise UsageError(f"{source} is both a source and the output folder")
        rows = _list_disk(source.uri, visited) if source.is_local else _list_bucket(source, skip)
        try:
            for row in rows:
                found.setdefault(row.uri, row)
        except (FileNotFoundError, NotADirectoryError):
            if not missing_ok:
                raise UsageError(f"{_printable(source.uri)}: no such file or folder") from None
    return [found[uri] for uri in sorted(found)]


def with_size(recording: Recording) -> Recording:
    """A file that a manifest names, with the size and date that tell whether it has changed."""
    if path := local_path(recording):
        return _with_status(recording, path)
    where = Location.of(recording.stored_at or recording.uri)
    info = where.filesystem.get_file_info(where.path)
    if not info.is_file:
        return rejected(recording, Reason.MISSING, "no such file")
    return replace(recording, size=info.size, modified_ns=info.mtime_ns)


def each_file(
    look_up: Callable[[Recording], Recording], rows: Sequence[Recording]
) -> list[Recording]:
    """`look_up` of each row, in order. Requests to a bucket overlap, as each is mostly a wait."""
    if all(map(local_path, rows)):
        return list(map(look_up, rows))
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        return list(pool.map(look_up, rows))


def rejected(recording: Recording, reason: Reason, detail: str) -> Recording:
    """Its id comes from its name, so that it is never taken for a copy that was kept."""
    name = digest("rejected", recording.uri, recording.chapter)
    return replace(recording, id=name, reason=reason, detail=detail)


def refused(recording: Recording, error: OSError) -> Recording:
    if isinstance(error, FileNotFoundError):
        return rejected(recording, Reason.MISSING, "no such file")
    return rejected(recording, Reason.UNREADABLE, f"it cannot be opened: {error.strerror or error}")


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()


def _list_disk(root: str, visited: set[tuple[int, int]]) -> Iterator[Recording]:
    if not stat.S_ISDIR(os.stat(root).st_mode):
        folder, name = os.path.split(root)
        yield _unless_junk(_with_status(_on_disk(root, folder), root), name)
        return
    folders, links = [root], list[str]()
    while folders or links:  # links last, so that a folder is known by its own name
        folder = folders.pop() if folders else links.pop(0)
        try:
            if (identity := _identity(folder)) in visited:
                continue
            visited.add(identity)
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            yield refused(_on_disk(folder, root), error)
            continue
        for entry in entries:
            if not os.path.isdir(entry):
                row = _with_status(_on_disk(entry.path, root), entry.path)
                yield _unless_junk(row, entry.path[len(root) :])
            elif not entry.is_symlink():
                folders.append(entry.path)
            elif not _leads_above(entry.path, root):
                links.append(entry.path)


def _list_bucket(root: Location, skip: Location | None) -> Iterator[Recording]:
    filesystem = root.filesystem
    infos, top = [filesystem.get_file_info(root.path)], posixpath.dirname(root.path)
    if not infos[0].is_file:
        infos, top = filesystem.get_file_info(fs.FileSelector(root.path, recursive=True)), root.path
    scheme = root.uri.removesuffix(root.path)
    for info in infos:
        uri = scheme + info.path
        if info.is_file and not (skip and uri.startswith(f"{skip.uri}/")):
            source = posixpath.basename(top)
            row = Recording("", uri, source, size=info.size, modified_ns=info.mtime_ns)
            yield _unless_junk(row, info.path[len(top) :])


def _on_disk(path: str, collection: str) -> Recording:
    uri = _printable(path)
    stored_at = None if uri == path else "file://" + urllib.parse.quote(os.fsencode(path))
    return Recording("", uri, _printable(os.path.basename(collection)), stored_at)


def _with_status(recording: Recording, path: str) -> Recording:
    try:
        status = os.stat(path)
    except OSError as error:
        return refused(recording, error)
    if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
        return rejected(recording, Reason.NOT_AUDIO, "it is a folder, pipe or device, not a file")
    return replace(recording, size=status.st_size, modified_ns=status.st_mtime_ns)


def _unless_junk(recording: Recording, below_source: str) -> Recording:
    *folders, name = below_source.lower().split("/")
    if junk := _JUNK_FOLDERS.intersection(folders):
        return rejected(recording, Reason.JUNK, f"it is in a system folder ({min(junk)})")
    if name in _JUNK_NAMES or name.startswith("._") or _JUNK_SUFFIX.search(name):
        return rejected(recording, Reason.JUNK, "its name says that it is not a recording")
    return recording


def _leads_above(link: str, root: str) -> bool:
    """A link to a folder that holds the source is a loop, and would bring in its neighbours."""
    target = os.path.realpath(link)
    return os.path.commonpath([target, os.path.realpath(root)]) == target


def _identity(folder: str) -> tuple[int, int]:
    status = os.stat(folder)
    return status.st_dev, status.st_ino


def _printable(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")
