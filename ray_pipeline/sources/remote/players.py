"""Find the media behind a player page or a playlist, and fetch segmented streams, with yt-dlp.

yt-dlp makes all its requests through our client and starts no other program, so the same
address rules and limits hold for everything that a page leads to.
"""

import contextlib
import io
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests
import yt_dlp
from yt_dlp.downloader.dash import DashSegmentsFD
from yt_dlp.downloader.hls import HlsFD
from yt_dlp.networking import Request, Response
from yt_dlp.networking.exceptions import HTTPError

from ray_pipeline.records import Reason
from ray_pipeline.sources.remote.web import USER_AGENT, FetchError, Page, Web

_PROTOCOLS = "[protocol~='^(https?|m3u8|m3u8_native|http_dash_segments)$']"
_MAX_ENTRIES = 20

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Media:
    """One recording's stream, as yt-dlp describes it."""

    details: Mapping[str, Any]

    @property
    def url(self) -> str:
        return str(self.details["url"])

    @property
    def headers(self) -> dict[str, str]:
        return dict(self.details.get("http_headers") or {})

    @property
    def is_segmented(self) -> bool:
        return self.details["protocol"] not in ("http", "https")

    @property
    def lasting_url(self) -> str:
        """What to note for later: a master playlist outlives its variants' session URLs."""
        return str(self.details.get("manifest_url") or self.url)


def find_media(page: Page, web: Web) -> list[Media]:
    """The recordings that a page plays."""
    with _client(web, page) as client:
        found = client.extract_info(page.url, download=False)
    media = [Media(entry) for entry in _entries(found)]
    if not media:
        raise FetchError("no audio or video was found on the page", Reason.NOT_AUDIO)
    for one in media:
        web.check(one.url)
        web.check(one.lasting_url)
    return media


def fetch_segments(
    media: Media, web: Web, target: Path, check_size: Callable[[int], None], known: Page
) -> None:
    """Join a stream's segments into `target`, going on from where an earlier try stopped."""
    details = dict(media.details)
    is_hls = details["protocol"].startswith("m3u8")
    with _client(web, known) as client:
        if is_hls and not details.get("hls_media_playlist_data"):
            with client.urlopen(Request(media.url, headers=media.headers)) as playlist:
                details["url"] = playlist.url
                details["hls_media_playlist_data"] = playlist.read().decode(errors="replace")
        listing = details.get("hls_media_playlist_data") or ""
        if details.get("is_live") or (is_hls and "#EXT-X-ENDLIST" not in listing):
            raise FetchError("the stream is live; fetch it once it has ended")
        if is_hls and not HlsFD.can_download(listing, details):
            raise FetchError("the stream is protected against copying")
        downloader = (HlsFD if is_hls else DashSegmentsFD)(client, client.params)
        downloader.add_progress_hook(lambda state: check_size(state.get("downloaded_bytes") or 0))
        succeeded, _ = downloader.download(str(target), details)
    if not succeeded:
        raise FetchError("a segment of the stream is missing")


def _entries(found: Mapping[str, Any] | None) -> Iterator[Mapping[str, Any]]:
    if found and "entries" in found:
        for entry in found["entries"]:
            yield from _entries(entry)
    elif found:
        yield found


@contextlib.contextmanager
def _client(web: Web, known: Page) -> Iterator[Any]:
    options = {
        # Audio alone if it is offered; else the best sound with the least picture worth having.
        "format": f"bestaudio{_PROTOCOLS}/best{_PROTOCOLS}",
        "format_sort": ["abr", "res:360"],
        "check_formats": False,
        "noplaylist": True,
        "playlistend": _MAX_ENTRIES,
        "http_headers": {"User-Agent": USER_AGENT},
        "retries": 0,  # the caller retries, with its own back-off
        "fragment_retries": 0,
        "extractor_retries": 0,
        "skip_unavailable_fragments": False,  # a skipped segment would shift every later time
        "ffmpeg_location": os.path.join(os.devnull, "none"),
        "js_runtimes": {},
        "geo_bypass": False,
        "cachedir": False,
        "noprogress": True,
        "color": "never",
        "logger": _Log(),
    }
    with yt_dlp.YoutubeDL(options) as client:
        for cookie in web.session.cookies:
            client.cookiejar.set_cookie(cookie)
        web.session.cookies = client.cookiejar  # one jar, since extractors read and set cookies
        client.urlopen = lambda request: _answer(request, web, known)
        try:
            yield client
        except (yt_dlp.utils.YoutubeDLError, RecursionError) as error:
            raise _explained(error) from None


def _answer(request: Any, web: Web, known: Page) -> Any:
    request = Request(request) if isinstance(request, str) else request
    page = known
    if (request.method, request.url) != ("GET", known.url):
        headers = {**request.headers, "User-Agent": USER_AGENT}
        reply = web.open(request.url, headers, method=request.method, data=request.data)
        if "html" not in reply.headers.get("Content-Type", ""):
            return _raise_for_status(_Streamed(reply, web))
        page = web.page(reply)
    headers = {"Content-Type": page.content_type}
    return _raise_for_status(Response(io.BytesIO(page.body), page.url, headers, page.status))


def _raise_for_status(response: Any) -> Any:
    if response.status >= 400:
        raise HTTPError(response)
    return response


def _explained(error: Exception) -> FetchError:
    message = " ".join(str(error).removeprefix("ERROR:").split())
    if "Unsupported URL" in message or isinstance(error, RecursionError):
        return FetchError("no audio or video was found on the page", Reason.NOT_AUDIO)
    if "Requested format is not available" in message:
        return FetchError("the page offers no stream with sound over http or https")
    return FetchError(message.partition("; please report")[0][:300])


class _Streamed(Response):  # type: ignore[misc]
    """Lets our errors through, which yt-dlp's own class would wrap."""

    def __init__(self, reply: requests.Response, web: Web) -> None:
        super().__init__(reply.raw, reply.url, reply.headers, reply.status_code, reply.reason)
        self.reply, self.web = reply, web

    def read(self, amt: int | None = None) -> bytes:
        return self.web.page(self.reply).body if amt is None else self.web.read(self.reply, amt)


class _Log:
    """What yt-dlp prints is for `--verbose`; its errors arrive as exceptions."""

    def debug(self, message: str) -> None:
        log.debug("%s", message)

    warning = error = debug
