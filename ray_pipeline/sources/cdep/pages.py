"""What the archive's pages link to, in both the `steno.*` and the `steno2015.*` layout."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from email.message import Message
from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

import lxml.html

from ray_pipeline.sources.cdep.stenogram import modern_spelling
from ray_pipeline.sources.remote.web import Page

_CONTENT = "//*[@id='olddiv' or @id='pageContent' or contains(@class, 'resurse-list')]"
_TITLES = ("//*[contains(@class, 'box-title')]//h3", "//span[@class='headline']")
_PLAYER_CALL = re.compile(r"""loadintoIframe\s*\(.*?["']([^"']*[/?.][^"']*)["']""", re.IGNORECASE)
_PLAYER_LINK = re.compile(r"jwplayer\?|\.ram\b|\.(mp4|m4v|m4a|mp3|webm|flv|m3u8)($|\?)", re.I)
# One item or speech; or the live broadcast, which every page's menu links.
_NOT_THE_SITTING = re.compile(r"\b(IDM|NRO):|\b(broadcast|direct|live)\d*(\.\w+)?($|&)")


@dataclass(frozen=True)
class Document:
    url: str
    html: str
    tree: Any

    @staticmethod
    def of(page: Page) -> "Document":
        header = Message()
        header["Content-Type"] = page.content_type
        try:
            html = page.body.decode(header.get_content_charset("iso-8859-2"), errors="replace")
        except LookupError:
            html = page.body.decode("iso-8859-2")
        # The wrapper makes an empty answer, or one with an XML declaration, a page as any other.
        return Document(page.url, html, lxml.html.document_fromstring(f"<html>{html}</html>"))

    @property
    def has_no_record(self) -> bool:
        return "Nu exista inregistrare" in self.html and "START=" not in self.html

    @property
    def title(self) -> str | None:
        found = (element for path in _TITLES for element in self.tree.xpath(path))
        return next((modern_spelling(" ".join(e.text_content().split())) for e in found), None)

    def days(self) -> set[tuple[date, str | None]]:
        """A calendar's days of sitting, each with the `cam` of its link."""
        days = set()
        for query in self._queries("data"):
            with contextlib.suppress(KeyError, ValueError):
                days.add((date.fromisoformat(query["dat"]), query.get("cam")))
        return days

    def sittings(self) -> list[int]:
        """The sittings of a day. Menus around the content may link those of other days."""
        for within in (_CONTENT, ""):
            ids = [query.get("ids", "") for query in self._queries("sumar|stenograma", within)]
            if found := sorted({int(text) for text in ids if text.isdecimal()}):
                return found
            if self.tree.xpath(_CONTENT):
                break
        return []

    def items(self, sitting: int) -> list[str]:
        """A summary's agenda items in order. An item's page includes its sub-items."""
        queries = [q for q in self._queries("stenograma") if q.get("ids") == str(sitting)]
        items = dict.fromkeys(
            q["idm"] for q in queries if re.fullmatch(r"[\d.,]+", q.get("idm", ""))
        )
        parents = {item: re.split("[.,]", item)[0] for item in items}
        return [item for item, parent in parents.items() if item == parent or parent not in items]

    def players(self) -> list[str]:
        """Links to the sitting's video, one for each stream."""
        calls = (_PLAYER_CALL.search(code) for code in self.tree.xpath("//@onclick | //@href"))
        links = [call[1] for call in calls if call]
        links += [
            link
            for link in self.tree.xpath("//a/@href | //iframe/@src | //video/@src | //source/@src")
            if _PLAYER_LINK.search(link) and not _PLAYER_CALL.search(link)
        ]
        by_stream: dict[str, str] = {}
        for link in links:
            with contextlib.suppress(ValueError):
                url = urljoin(self.url, link.strip())
                if not _NOT_THE_SITTING.search(url):
                    by_stream.setdefault(_query(url).get("stream", url), url)
        return list(by_stream.values())

    def _queries(self, procedures: str, within: str = "") -> Iterator[dict[str, str]]:
        for link in self.tree.xpath(f"{within}//a/@href"):
            if re.search(rf"steno\d*\.({procedures})\?", link, re.IGNORECASE):
                with contextlib.suppress(ValueError):
                    yield _query(link)


def _query(url: str) -> dict[str, str]:
    return {name.lower(): value.strip() for name, value in parse_qsl(urlsplit(url).query)}
