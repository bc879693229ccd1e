"""Walk the archive: calendars, days, sittings, and each sitting's speeches and media."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial
from urllib.parse import urlencode

from ray_pipeline.errors import VorbaError
from ray_pipeline.records import Speech
from ray_pipeline.sources.cdep.pages import Document
from ray_pipeline.sources.cdep.stenogram import read_speeches
from ray_pipeline.sources.cdep.visitor import DisallowedError, Visitor
from ray_pipeline.sources.remote.players import find_media
from ray_pipeline.sources.remote.transfer import HEAD_BYTES, is_page
from ray_pipeline.sources.remote.web import (
    CaptchaError,
    FetchError,
    TransientError,
    Web,
    with_retries,
)

_LAYOUTS = ("/pls/steno/steno2015", "/ords/pls/steno/steno2015", "/pls/steno/steno")
_CHAMBERS = {"deputies": "2", "senate": "1", "joint": "0"}
_MAX_DAYS_WITHOUT_CALENDAR = 31
_MAX_PLAYERS = 8  # with more than these, the links are cuts of one video
_MAX_FAILURES_IN_A_ROW = 3
_METAFILE = re.compile(rb"\s*([a-z]+://[!-~]+)")  # a .ram file is the URL of its stream

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Entry:
    """A row of the manifest: one recording of a sitting, or why none is listed."""

    sitting: int | None
    date: date
    page_url: str
    title: str | None = None
    player_url: str | None = None
    media_url: str | None = None
    reason: str | None = None
    retry: bool = False  # the site failed to answer, so another crawl may do better
    speeches: tuple[Speech, ...] = ()


class Archive:
    def __init__(self, base_url: str, visitor: Visitor) -> None:
        self.visitor = visitor
        self.base_url = base_url.rstrip("/")
        self.layouts = list(_LAYOUTS)  # only the one that answered, once one has
        self.chamber = _CHAMBERS[visitor.settings.chamber]

    def entries(self, first: date, last: date) -> Iterator[Entry]:
        """Every recording between two days, both included, oldest first."""
        failures = 0
        for entry in self._entries(first, last):
            yield entry
            failures = failures + 1 if entry.retry else 0
            if failures == _MAX_FAILURES_IN_A_ROW:
                raise VorbaError(f"the site keeps failing ({entry.reason})")

    def _entries(self, first: date, last: date) -> Iterator[Entry]:
        seen: set[int] = set()
        for year in range(first.year, last.year + 1):
            days = self._days(max(first, date(year, 1, 1)), min(last, date(year, 12, 31)))
            for day, chamber in days:
                query = {"cam": chamber, "dat": f"{day:%Y%m%d}"}
                try:
                    page = self._document("data", day, query)
                except FetchError as error:
                    yield _failed(Entry(None, day, self._url("data", query)), error)
                    continue
                for sitting in page.sittings() if page else ():
                    if sitting not in seen:
                        seen.add(sitting)
                        yield from self._sitting(sitting, day)

    def _days(self, first: date, last: date) -> list[tuple[date, str]]:
        query = {"cam": self.chamber, "an": str(first.year)}
        calendar = self._document("calendar", last, query)
        if calendar and (days := calendar.days()):
            return sorted({(day, cam or self.chamber) for day, cam in days if first <= day <= last})
        count = (last - first).days + 1
        if count <= _MAX_DAYS_WITHOUT_CALENDAR:
            return [(first + timedelta(days=n), self.chamber) for n in range(count)]
        if calendar is None:
            raise VorbaError(
                f"{self._url('calendar', query)} is not there: check --base-url, or ask for at "
                f"most {_MAX_DAYS_WITHOUT_CALENDAR} days, which are then tried one by one"
            )
        log.warning("%s lists no sitting", calendar.url)
        return []

    def _url(self, procedure: str, query: dict[str, str], layout: str | None = None) -> str:
        parameters = urlencode(query | {"idl": "1"}, safe=",")
        return f"{self.base_url}{layout or self.layouts[0]}.{procedure}?{parameters}"

    def _document(self, procedure: str, about: date, query: dict[str, str]) -> Document | None:
        for layout in self.layouts:
            if page := self.visitor.page(self._url(procedure, query, layout), about):
                self.layouts = [layout]
                document = Document.of(page)
                return None if document.has_no_record else document
        return None

    def _sitting(self, sitting: int, day: date) -> list[Entry]:
        query = {"ids": str(sitting)}
        entry = Entry(sitting, day, self._url("stenograma", query))
        try:
            summary = self._document("sumar", day, query)
            whole = self._document("stenograma", day, query)
            pages = [whole] if whole else []
            speeches = read_speeches(page.html for page in pages)
            if summary and not speeches:
                items = (query | {"idm": item} for item in summary.items(sitting))
                pages = [page for q in items if (page := self._document("stenograma", day, q))]
                speeches = read_speeches(page.html for page in pages)
        except FetchError as error:
            return [_failed(entry, error)]
        pages = [summary, *pages] if summary else pages
        if not pages:
            return [replace(entry, reason="the archive has no page for this sitting")]
        title = next((page.title for page in pages if page.title), None)
        entry = replace(entry, title=title, speeches=tuple(speeches))
        return self._recordings(entry, next(filter(None, map(Document.players, pages)), []))

    def _recordings(self, entry: Entry, players: list[str]) -> list[Entry]:
        if not players:
            return [replace(entry, reason="media not found: the sitting's pages link no video")]
        if len(players) > _MAX_PLAYERS:
            log.warning("sitting %s links %d videos; taking the first", entry.sitting, len(players))
            players = players[:1]
        rows: dict[str, Entry] = {}
        for player in players:
            row = replace(entry, player_url=player)
            try:
                find = partial(self._media_urls, player, entry.page_url)
                for url in self.visitor.remembered(f"media of {player}", entry.date, find):
                    rows.setdefault(url, replace(row, media_url=url))
            except CaptchaError:
                raise
            except FetchError as error:
                retry = isinstance(error, TransientError)
                rows[player] = replace(row, reason=f"media not found: {error}", retry=retry)
        return list(rows.values())

    def _media_urls(self, player: str, found_on: str) -> list[str]:
        with self.visitor.web(found_on) as web:
            urls = with_retries(partial(_follow, player, web), web.settings)
            for url in urls:
                web.check(url)
                with_retries(partial(self.visitor.check_robots, url, web), web.settings)
        return urls


def _follow(player: str, web: Web) -> list[str]:
    with web.open(player) as response:
        head = web.read(response, HEAD_BYTES)
        if not response.ok or is_page(head):
            page = web.page(response, head)
            if not response.ok:
                raise FetchError(f"HTTP {page.status} for {player}")
            return [media.lasting_url for media in find_media(page, web)]
    if not head.strip():
        raise FetchError(f"{player} is empty")
    stream = _METAFILE.match(head)
    return [stream[1].decode() if stream else player]


def _failed(entry: Entry, error: FetchError) -> Entry:
    """A row for a page that could not be read. A refusal ends the crawl instead."""
    if isinstance(error, CaptchaError | DisallowedError):
        raise error
    return replace(entry, reason=f"the page could not be read: {error}", retry=True)
