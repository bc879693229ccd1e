"""A polite visitor: it obeys robots.txt, keeps its pace, and asks for no page twice."""

import base64
import hashlib
import json
import zlib
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from time import monotonic, sleep
from typing import Any, Self
from urllib.parse import urljoin

from protego import Protego

from ray_pipeline.sources.cdep.settings import CrawlSettings
from ray_pipeline.sources.remote.web import PRODUCT, FetchError, Page, Web, with_retries
from ray_pipeline.storage import Location

_CACHE_VERSION = 1
_PUBLIC_INTERVAL_S = 1.0
# A stenogram appears some days after its sitting, and is corrected for a while.
_SETTLES_AFTER = timedelta(days=45)
_UNSETTLED_KEEPS = timedelta(hours=6)


class DisallowedError(FetchError):
    """The site's robots.txt forbids a URL."""


class Visitor:
    def __init__(self, settings: CrawlSettings, cache: Location | None) -> None:
        self.settings, self.cache = settings, cache
        self.site = self.web()
        self.robots: dict[str, Protego] = {}
        self.last_request_at = -float("inf")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.site.session.close()

    def web(self, found_on: str | None = None) -> Web:
        """A polite client with a trail of its own, to follow a link out of the archive."""
        return Web(self.settings.download, found_on=found_on, before_request=self._approach)

    def page(self, url: str, about: date) -> Page | None:
        """A page of the archive concerning that day; None if there is no such page."""

        def fetch() -> dict[str, str] | None:
            self.site.start_clock()
            page = with_retries(lambda: self.site.page(self.site.open(url)), self.settings.download)
            if page.status in (404, 410):
                return None
            if page.status >= 400:
                raise FetchError(f"HTTP {page.status} for {url}")
            body = base64.b64encode(page.body).decode()
            return {"url": page.url, "content_type": page.content_type, "body": body}

        kept = self.remembered(url, about, fetch)
        return kept and Page(kept["url"], 200, kept["content_type"], base64.b64decode(kept["body"]))

    def remembered(self, key: str, about: date, find: Callable[[], Any]) -> Any:
        """What `find` gave for this key before, unless the site may have changed it since."""
        if self.cache is None:
            return find()
        where = self.cache / f"{hashlib.sha256(key.encode()).hexdigest()}.json.z"
        now = datetime.now(UTC)
        try:
            entry = json.loads(zlib.decompress(where.read()))
            at = datetime.fromisoformat(entry["at"])
            fresh = at.date() - about > _SETTLES_AFTER or now - at < _UNSETTLED_KEEPS
            if entry["version"] == _CACHE_VERSION and fresh:
                return entry["value"]
        except (FileNotFoundError, zlib.error):
            pass
        value = find()
        if value is not None:
            entry = {"version": _CACHE_VERSION, "key": key, "at": now.isoformat(), "value": value}
            where.write(zlib.compress(json.dumps(entry).encode()))
        return value

    def check_robots(self, url: str, web: Web) -> float:
        """Raise if robots.txt forbids `url`; else give the delay that it asks for."""
        where = urljoin(url, "/robots.txt")
        if where not in self.robots:
            # A server error raises: until the rules can be read, everything is forbidden.
            with Web(self.settings.download, before_request=lambda _, own: self._wait(own)) as own:
                own.trail = web.trail
                page = own.page(own.open(where))
            rules = page.body.decode("utf-8-sig", errors="replace") if page.status < 400 else ""
            self.robots[where] = Protego.parse(rules)
        if not self.robots[where].can_fetch(url, PRODUCT):
            raise DisallowedError(f"{where} forbids {url}")
        return float(self.robots[where].crawl_delay(PRODUCT) or 0)

    def _approach(self, url: str, web: Web) -> None:
        self._wait(web, self.check_robots(url, web))

    def _wait(self, web: Web, asked_s: float = 0.0) -> None:
        least_s = _PUBLIC_INTERVAL_S if web.trail.met_public else 0.0
        interval_s = max(self.settings.interval_s, asked_s, least_s)
        sleep(max(0.0, self.last_request_at + interval_s - monotonic()))
        self.last_request_at = monotonic()
