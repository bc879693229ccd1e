"""A web server on a loopback address that serves what a test gives it, faults included."""

import contextlib
import hashlib
import mimetypes
import subprocess
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from ray_pipeline.sources.remote_settings import DownloadSettings

QUICK = DownloadSettings(interval_s=0, backoff_s=0, timeout_s=20)
CAPTCHA = b"<html><head><title>Firewall Captcha Authentication</title></head></html>"


@dataclass
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut_after: int | None = None  # hang up after this many bytes of the body
    delay_s: float = 0.0
    ranges: bool = True
    declares_length: bool = True


@dataclass
class Request:
    path: str
    headers: dict
    at: float


def redirect(url):
    return Reply(status=302, headers={"Location": url})


def _route(path):
    parts = urlsplit(path)
    return parts.path, frozenset(parse_qsl(parts.query))


class Site(ThreadingHTTPServer):
    def __init__(self, address="127.0.0.1", tls=None):
        super().__init__((address, 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{address}:{self.server_port}"
        self.replies, self.requests = {}, []
        self.lock = threading.Lock()
        self.busy = self.most_busy = 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def serve(self, path, *replies):
        """Answer with each reply in turn, and with the last one ever after."""
        self.replies[_route(path)] = [r if isinstance(r, Reply) else Reply(r) for r in replies]
        return self.url + path

    def fail_first(self, path, *replies):
        self.replies[_route(path)][:0] = replies

    def serve_folder(self, folder):
        for file in folder.iterdir():
            self.serve(f"/{folder.name}/{file.name}", file.read_bytes())

    def asked(self, part=""):
        return [request for request in self.requests if part in request.path]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        with site.lock:
            site.requests.append(Request(self.path, dict(self.headers), time.monotonic()))
            replies = site.replies.get(_route(self.path), [Reply(status=404)])
            reply = replies.pop(0) if len(replies) > 1 else replies[0]
            site.busy += 1
            site.most_busy = max(site.most_busy, site.busy)
        time.sleep(reply.delay_s)
        with site.lock:
            site.busy -= 1
        with contextlib.suppress(ConnectionError):
            self._send(reply)

    def _send(self, reply):
        body, status = reply.body, reply.status
        headers = {
            "Content-Type": mimetypes.guess_type(urlsplit(self.path).path)[0] or "text/html",
            "ETag": f'"{hashlib.sha256(body).hexdigest()}"',
        }
        if reply.ranges and status == 200 and "Range" in self.headers:
            first = int(self.headers["Range"].removeprefix("bytes=").partition("-")[0])
            headers["Content-Range"] = f"bytes {first}-{len(body) - 1}/{len(body)}"
            body, status = body[first:], 206 if first < len(body) else 416
        if reply.declares_length:
            headers["Content-Length"] = str(len(body))
        self.send_response(status)
        for name, value in (headers | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: reply.cut_after])

    def log_message(self, *_):
        pass


def film(ffmpeg, target, *options, sound=("-f", "lavfi", "-i", "sine=440:duration=6")):
    """Write a small video, in the format that the name and the options ask for."""
    target.parent.mkdir(exist_ok=True)
    picture = ("-f", "lavfi", "-i", "testsrc=size=64x48:rate=5")
    encoding = ("-shortest", "-c:v", "mpeg4", "-g", "5", "-c:a", "aac")
    subprocess.run(
        [ffmpeg, "-v", "error", *picture, *sound, *encoding, *options, target], check=True
    )
    return target


def hls_film(ffmpeg, folder, *options, **sound):
    """`folder`/index.m3u8, with the segments index0.ts, index1.ts and so on."""
    hls = ("-c:v", "mpeg2video", "-hls_time", "2", "-hls_playlist_type", "vod")
    return film(ffmpeg, folder / "index.m3u8", *hls, *options, **sound).parent


def player_page(media_url):
    return f"""<!DOCTYPE html><html><head><title>Video</title></head><body><div id="p"></div>
        <script>jwplayer("p").setup({{"file": "{media_url}", "width": 640}});</script>
        </body></html>""".encode()
