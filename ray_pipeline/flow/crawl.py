"""Crawl the Chamber of Deputies' archive into a manifest. One polite client needs no cluster."""

import json
import logging
import shutil
import tempfile
from dataclasses import asdict, dataclass, replace
from datetime import date
from os import PathLike
from pathlib import Path
from typing import IO

from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.records import Ending, Reason, Recording, Seconds
from ray_pipeline.sources.cdep.archive import Archive, Entry
from ray_pipeline.sources.cdep.settings import BASE_URL, CrawlSettings
from ray_pipeline.sources.cdep.visitor import Visitor
from ray_pipeline.sources.manifests import is_url
from ray_pipeline.sources.remote.transfer import fetch
from ray_pipeline.sources.remote.web import FetchError, Web
from ray_pipeline.sources.tables import JSON_SUFFIXES
from ray_pipeline.storage import Location

MANIFEST_VERSION = 1
_CHECKED_SITTINGS = 5  # tried before a check concludes that no media can be found

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Crawled:
    manifest: Location
    recordings: int = 0
    speeches: int = 0
    without_media: int = 0
    to_retry: int = 0


@dataclass(frozen=True)
class Checked:
    entry: Entry
    decoded_s: Seconds
    speech_s: Seconds
    warnings: tuple[str, ...]


def crawl_cdep(
    first: date,
    last: date,
    out: str | PathLike[str] | Location,
    *,
    base_url: str = BASE_URL,
    settings: CrawlSettings | None = None,
) -> Crawled:
    """Write a row for each recording from `first` to `last`. Pages are cached in `OUT.cache`."""
    last = _last_day(first, last, base_url)
    manifest = Location.of(out)
    if not manifest.name.lower().endswith(JSON_SUFFIXES):
        raise UsageError(f"{manifest}: the manifest's name must end in .jsonl")
    stem, _, suffix = manifest.uri.rpartition(".")
    incomplete = Location(f"{stem}.incomplete.{suffix}")
    result = Crawled(manifest)
    with (
        Visitor(settings or CrawlSettings(), Location(f"{manifest}.cache")) as visitor,
        tempfile.TemporaryFile() as rows,
    ):
        try:
            for entry in Archive(base_url, visitor).entries(first, last):
                log.info("%s", describe(entry))
                rows.write(json.dumps(_row(entry), ensure_ascii=False).encode() + b"\n")
                result = _counted(result, entry)
        except VorbaError as error:
            # Under another name, so that a stopped crawl never replaces a whole one.
            kept = f" The rows so far are in {incomplete}." if rows.tell() else ""
            if kept:
                _save(rows, incomplete)
            raise VorbaError(f"stopped: {error}.{kept} The same command resumes.") from None
        if not rows.tell():
            raise VorbaError(f"{base_url} lists no sitting from {first} to {last}")
        _save(rows, manifest)
    incomplete.delete()
    return result


def check_cdep(
    first: date, last: date, *, base_url: str = BASE_URL, settings: CrawlSettings | None = None
) -> Checked:
    """Take the first sitting with media all the way to decoded audio, keeping nothing."""
    last = _last_day(first, last, base_url)
    with Visitor(settings or CrawlSettings(), cache=None) as visitor:
        problem = f"{base_url} lists no sitting from {first} to {last}"
        entries = Archive(base_url, visitor).entries(first, last)
        for _, entry in zip(range(_CHECKED_SITTINGS), entries, strict=False):
            log.info("%s", describe(entry))
            if entry.media_url:
                return _decoded(entry, entry.media_url, visitor)
            problem = f"no recording could be reached; {describe(entry)}"
    raise VorbaError(problem)


def describe(entry: Entry) -> str:
    found = entry.media_url or entry.reason
    return f"{entry.date} sitting {entry.sitting or '?'}: {len(entry.speeches)} speeches, {found}"


def _decoded(entry: Entry, url: str, visitor: Visitor) -> Checked:
    from ray_pipeline.audio.pieces import read_pieces
    from ray_pipeline.audio.settings import AudioSettings
    from ray_pipeline.sources.remote.soundtrack import soundtrack

    with (
        tempfile.TemporaryDirectory(prefix="vorba-check-") as scratch,
        Web(visitor.settings.download, found_on=entry.page_url) as web,  # as a build would
    ):
        try:
            sound = soundtrack(fetch(url, web, Path(scratch)))
        except FetchError as error:
            raise VorbaError(f"{url} could not be downloaded: {error}") from None
        recording = Recording("check", url, "cdep", stored_at=str(sound))
        speech_s = 0.0
        for part in read_pieces(recording, AudioSettings()):
            if not isinstance(part, Ending):
                speech_s += sum(span.duration for span in part.speech)
            elif part.reason in (None, Reason.NO_SPEECH):
                warnings = (*part.warnings, part.detail) if part.detail else part.warnings
                return Checked(entry, part.duration, speech_s, warnings)
            else:
                raise VorbaError(f"{url} could not be decoded: {part.detail or part.reason}")
    raise AssertionError("read_pieces ends with an Ending")


def _last_day(first: date, last: date, base_url: str) -> date:
    if not is_url(base_url):
        raise UsageError(f"--base-url {base_url}: give an http or https URL")
    if first > last:
        raise UsageError(f"--from {first} is after --to {last}")
    if first > date.today():
        raise UsageError(f"--from {first} is in the future")
    return min(last, date.today())


def _row(entry: Entry) -> dict[str, object]:
    row = {"version": MANIFEST_VERSION, "source": "cdep", **asdict(entry), "date": str(entry.date)}
    del row["retry"]
    return row


def _counted(so_far: Crawled, entry: Entry) -> Crawled:
    if entry.media_url:
        speeches = so_far.speeches + len(entry.speeches)
        return replace(so_far, recordings=so_far.recordings + 1, speeches=speeches)
    if entry.retry:
        return replace(so_far, to_retry=so_far.to_retry + 1)
    return replace(so_far, without_media=so_far.without_media + 1)


def _save(rows: IO[bytes], where: Location) -> None:
    rows.seek(0)
    with where.create() as file:
        shutil.copyfileobj(rows, file)
