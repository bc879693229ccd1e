"""An HTTP client that names itself, stays on its trail, and has limits of size and time."""

import contextlib
import email.utils
import importlib.metadata
import logging
import re
import socket
import ssl
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from time import monotonic, sleep, time
from typing import Any, Self, TypeVar

import requests
import urllib3
from requests.adapters import HTTPAdapter

from ray_pipeline.errors import VorbaError
from ray_pipeline.records import Reason
from ray_pipeline.sources.remote import addresses
from ray_pipeline.sources.remote_settings import DownloadSettings

PRODUCT = "vorba"
USER_AGENT = f"{PRODUCT}/{importlib.metadata.version('vorba')} (speech corpus builder)"
CHUNK_BYTES = 1 << 20
MAX_PAGE_BYTES = 32 << 20
_MAX_WAIT_S = 600.0
_MAX_REDIRECTS = 10
_OLD_CIPHERS = "DEFAULT:@SECLEVEL=1"
_CAPTCHA = re.compile(rb"<title[^<]{0,100}\bcaptcha\s+(authentication|challenge)", re.IGNORECASE)

T = TypeVar("T")
log = logging.getLogger(__name__)


class FetchError(VorbaError):
    """A URL gave nothing usable, and asking again would not help."""

    def __init__(self, message: str, reason: Reason = Reason.DOWNLOAD_FAILED) -> None:
        super().__init__(message)
        self.reason = reason


class TransientError(FetchError):
    """A time-out, a broken connection or a busy server."""

    def __init__(self, message: str, retry_after_s: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class OutOfTimeError(FetchError):
    """The download had its time; another run may go on with it."""


class CaptchaError(FetchError):
    """The site asks for a person. It is a refusal, so nothing more is sent there."""


@dataclass(frozen=True, slots=True)
class Page:
    url: str  # after redirects
    status: int
    content_type: str
    body: bytes


class Web:
    """The requests made for one recording, or for one site.

    `before_request` sees every URL, redirects included, and may wait or raise.
    """

    def __init__(
        self,
        settings: DownloadSettings,
        *,
        found_on: str | None = None,
        before_request: Callable[[str, "Web"], None] = lambda url, web: None,
    ) -> None:
        self.settings = settings
        self.before_request = before_request
        self.trail = addresses.Trail()
        self.start_clock()
        if found_on:
            self.check(found_on)
        self.session = requests.Session()
        self.session.headers["User-Agent"] = USER_AGENT
        self.session.max_redirects = _MAX_REDIRECTS
        for scheme in ("http://", "https://"):
            self.session.mount(scheme, _GuardedAdapter(self))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.session.close()

    def start_clock(self) -> None:
        self.deadline = monotonic() + self.settings.max_hours * 3600

    def check(self, url: str) -> None:
        """Raise unless `url` may come next on this trail. Nothing is sent to it."""
        try:
            parts = urllib3.util.parse_url(url)
        except ValueError:
            raise FetchError(f"{url[:200]} is not a valid URL") from None
        if parts.scheme not in ("http", "https") or not parts.host:
            raise FetchError(f"refused to follow {url[:200]}: only http and https are fetched")
        self.admit(parts.host, addresses.resolve(parts.host.strip("[]")))

    def admit(self, host: str, found: list[str]) -> None:
        if not self.trail.admit(found):
            raise FetchError(f"refused to go from a public host to the private address of {host}")

    def open(
        self,
        url: str,
        headers: Mapping[str, str] | None = None,
        *,
        method: str = "GET",
        data: Any = None,
    ) -> requests.Response:
        """A response whose body is still to `read`. Only 408, 429 and 5xx raise."""
        if not url.lower().startswith(("http://", "https://")):
            self.check(url)
        with _translated():
            response = self.session.request(
                method,
                url,
                headers=headers,
                data=data,
                stream=True,
                timeout=self.settings.timeout_s,
            )
        if response.status_code in (408, 429) or response.status_code >= 500:
            self.page(response)  # a captcha may come under any status
            raise TransientError(status_line(response), _retry_after_s(response))
        return response

    def read(self, response: requests.Response, size: int = CHUNK_BYTES) -> bytes:
        """Up to `size` bytes of the body; fewer only at its end."""
        body = bytearray()
        while len(body) < size and (chunk := self.read_some(response, size - len(body))):
            body += chunk
        return bytes(body)

    def read_some(self, response: requests.Response, size: int = CHUNK_BYTES) -> bytes:
        """What has arrived of the body; empty at its end."""
        if monotonic() > self.deadline:
            hours = self.settings.max_hours
            raise OutOfTimeError(f"not done in {hours:g} h (download.max_hours)", Reason.OVER_LIMIT)
        with _translated():
            return bytes(response.raw.read1(min(size, CHUNK_BYTES), decode_content=True))

    def page(self, response: requests.Response, head: bytes = b"") -> Page:
        """The whole of a page, of which `head` was read already."""
        with response:
            body = head + self.read(response, MAX_PAGE_BYTES + 1 - len(head))
        if len(body) > MAX_PAGE_BYTES:
            raise FetchError(f"the page is over {MAX_PAGE_BYTES >> 20} MB", Reason.OVER_LIMIT)
        if _CAPTCHA.search(body):
            host = urllib3.util.parse_url(response.url).host
            raise CaptchaError(f"{host} answered with a captcha, so no more is asked of it")
        content_type = response.headers.get("Content-Type", "")
        return Page(response.url, response.status_code, content_type, body)


def with_retries(
    attempt: Callable[[], T], settings: DownloadSettings, progress: Callable[[], int] = lambda: 0
) -> T:
    """Repeat after transient errors, waiting ever longer. New `progress` resets the count."""
    failures, best = 0, progress()
    while True:
        try:
            return attempt()
        except TransientError as error:
            reached = progress()
            failures, best = (1, reached) if reached > best else (failures + 1, best)
            if failures > settings.retries:
                raise
            if error.retry_after_s > _MAX_WAIT_S:
                raise TransientError(f"{error}; come back in {error.retry_after_s:.0f} s") from None
            backoff_s = min(settings.backoff_s * 2 ** (failures - 1), _MAX_WAIT_S)
            wait_s = max(backoff_s, error.retry_after_s)
            log.info("%s; trying again in %.3g s", error, wait_s)
            sleep(wait_s)


def status_line(response: requests.Response) -> str:
    return f"HTTP {response.status_code} {response.reason}".strip()


def _retry_after_s(response: requests.Response) -> float:
    value = response.headers.get("Retry-After", "").strip()
    if value.isdecimal():
        return float(value)
    date = email.utils.parsedate_tz(value)
    return email.utils.mktime_tz(date) - time() if date else 0.0


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except requests.exceptions.SSLError as error:
        cause = _root_cause(error)
        is_handshake = not isinstance(cause, ssl.SSLCertVerificationError)
        remedy = "; an old server may need download.old_ciphers=true" * is_handshake
        raise FetchError(f"TLS failed: {cause}{remedy}") from None
    except (requests.Timeout, urllib3.exceptions.TimeoutError):
        raise TransientError("the server did not answer in time") from None
    except (requests.ConnectionError, urllib3.exceptions.HTTPError) as error:
        raise TransientError(f"the connection failed: {_root_cause(error)}") from None
    except requests.exceptions.InvalidSchema:
        raise FetchError("refused to follow a redirect: only http and https are fetched") from None
    except (requests.RequestException, ValueError) as error:
        raise FetchError(str(error)) from None


def _root_cause(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error


class _GuardedAdapter(HTTPAdapter):
    """Every request passes through here, each hop of a redirect too."""

    def __init__(self, web: Web) -> None:
        self.web = web
        super().__init__()

    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        if self.web.settings.old_ciphers:
            kwargs["ssl_context"] = urllib3.util.create_urllib3_context(ciphers=_OLD_CIPHERS)
        super().init_poolmanager(*args, **kwargs)
        pools = self.poolmanager.pool_classes_by_scheme
        self.poolmanager.pool_classes_by_scheme = {
            scheme: _checking_peers(pool, self.web) for scheme, pool in pools.items()
        }

    def send(
        self, request: requests.PreparedRequest, *args: Any, **kwargs: Any
    ) -> requests.Response:
        self.web.check(str(request.url))
        self.web.before_request(str(request.url), self.web)
        response = super().send(request, *args, **kwargs)
        if response.is_redirect:
            response.raw.close()  # or requests would read its body, however long
        return response


def _checking_peers(pool: Any, web: Web) -> Any:
    """A name may resolve differently the second time, so judge the address really reached."""

    def new_socket(connection: Any) -> socket.socket:
        opened: socket.socket = pool.ConnectionCls._new_conn(connection)
        try:
            web.admit(connection.host, [opened.getpeername()[0]])
        except FetchError:
            opened.close()
            raise
        return opened

    connection = type("CheckedConnection", (pool.ConnectionCls,), {"_new_conn": new_socket})
    return type(pool.__name__, (pool,), {"ConnectionCls": connection})
