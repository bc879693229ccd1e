"""Fetch what one URL leads to into a scratch folder, resuming what is there."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import requests

from ray_pipeline.records import Reason
from ray_pipeline.sources.remote.web import (
    FetchError,
    Page,
    TransientError,
    Web,
    status_line,
    with_retries,
)
from ray_pipeline.sources.remote_settings import DownloadSettings

HEAD_BYTES = 512
_PAGE_OR_PLAYLIST = re.compile(rb"(\xef\xbb\xbf)?\s*(<[!?a-zA-Z][ -~\s]{3}|#EXTM3U)")


def fetch(url: str, web: Web, scratch: Path) -> Path:
    """The file of media at `url`, or behind the page or playlist there."""
    scratch.mkdir(parents=True, exist_ok=True)
    retried = partial(with_retries, settings=web.settings, progress=partial(_bytes_in, scratch))
    found = retried(partial(_fetch_file, url, {}, web, scratch / "direct"))
    if isinstance(found, Path):
        return found

    from ray_pipeline.sources.remote import players  # yt-dlp is slow to import

    media, *others = retried(partial(players.find_media, found, web))
    if others:
        raise FetchError("the page plays several recordings; list the URL of each one")
    # Segments of another rendition must not be joined to these.
    target = scratch / re.sub(r"\W", "_", f"stream-{media.details.get('format_id')}")[:100]
    if media.is_segmented:
        check_size = partial(_check_size, settings=web.settings)
        retried(partial(players.fetch_segments, media, web, target, check_size, found))
        return target
    fetch_media = partial(_fetch_file, media.url, media.headers, web, target)
    if media.url == found.url or isinstance(retried(fetch_media), Page):
        raise FetchError(f"no audio or video was found: {media.url} is a page", Reason.NOT_AUDIO)
    return target


def is_page(head: bytes) -> bool:
    """Whether a body starts as markup or a playlist does. Content types are too often wrong."""
    return bool(_PAGE_OR_PLAYLIST.match(head))


def _bytes_in(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())


def _check_size(size: int, settings: DownloadSettings) -> None:
    if size > settings.max_gb * 1e9:
        raise FetchError(f"over {settings.max_gb:g} GB (download.max_gb)", Reason.OVER_LIMIT)


def _fetch_file(url: str, headers: Mapping[str, str], web: Web, target: Path) -> Path | Page:
    """Write the body to `target`, unless it proves to be a page or a playlist."""
    if target.exists():
        return target
    part, version_file = target.with_suffix(".part"), target.with_suffix(".version")
    have = part.stat().st_size if part.exists() and version_file.exists() else 0
    version = version_file.read_text() if have else ""
    asked = {**headers, "Accept-Encoding": "identity"}
    with web.open(url, asked | ({"Range": f"bytes={have}-"} if have else {})) as response:
        resumed = bool(have) and response.status_code in (206, 416)
        if resumed and not _continues(response, have, version):
            part.unlink()
            return _fetch_file(url, headers, web, target)
        if not response.ok:
            web.page(response)  # it may be a captcha
            raise FetchError(status_line(response))
        head = b"" if resumed else web.read(response, HEAD_BYTES)
        if is_page(head):
            return web.page(response, head)
        total = _total_bytes(response)
        _check_size(total or 0, web.settings)
        if not resumed:
            part.write_bytes(head)
            version_file.write_text(_version(response))
        with part.open("ab", buffering=0) as file:
            while chunk := web.read_some(response):
                _check_size(file.tell() + len(chunk), web.settings)
                file.write(chunk)
    if total and part.stat().st_size < total:
        raise TransientError("the server sent only part of the file")
    return part.rename(target)


def _total_bytes(response: requests.Response) -> int | None:
    if response.headers.get("Content-Encoding", "identity") != "identity":
        return None
    header = "Content-Range" if response.status_code == 206 else "Content-Length"
    total = response.headers.get(header, "").rpartition("/")[2]
    return int(total) if total.isdecimal() else None


def _version(response: requests.Response) -> str:
    """What tells this file from another one put at the same URL."""
    marks = [response.headers.get(name) for name in ("ETag", "Last-Modified")]
    return ascii([*marks, _total_bytes(response)])


def _continues(response: requests.Response, have: int, version: str) -> bool:
    content_range = response.headers.get("Content-Range", "")
    return content_range.startswith(f"bytes {have}-") and _version(response) == version
