"""Fetch remote recordings as Ray tasks. The driver starts them, so limits hold cluster-wide."""

import logging
import math
import shutil
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

from ray_pipeline.cluster.session import ray_session
from ray_pipeline.errors import VorbaError
from ray_pipeline.records import Reason, Recording
from ray_pipeline.sources.folders import rejected
from ray_pipeline.sources.manifests import is_remote
from ray_pipeline.sources.remote.store import DownloadStore
from ray_pipeline.sources.remote.web import CaptchaError, FetchError, OutOfTimeError, TransientError
from ray_pipeline.sources.remote_settings import DownloadSettings
from ray_pipeline.sources.settings import InputSettings
from ray_pipeline.storage import Location

_TASK_CPUS = 0.25  # a download mostly waits
_MAX_AT_ONCE = 64
_CRASH_RETRIES = 2
_LOOKUP_THREADS = 16
_SILENT_HOST_FAILURES = 10
_REPORT_EVERY_S = 15

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Outcome:
    rows: list[Recording]
    unanswered: bool = False
    captcha: bool = False


@dataclass
class _Host:
    waiting: deque[Recording] = field(default_factory=deque)
    running: int = 0
    next_start: float = 0.0
    unanswered_in_a_row: int = 0


def download_all(
    recordings: Sequence[Recording],
    corpus: Location,
    settings: DownloadSettings,
    *,
    inputs: InputSettings | None = None,
    start_ray: Callable[[], None] = lambda: None,
) -> list[Recording]:
    """The same recordings, each remote one stored and probed, or else rejected.

    What an earlier run stored is not asked for again; what it rejected is. `start_ray` is called
    only if there is something to fetch, for a caller that goes on to use the same Ray.
    """
    remote: dict[str, Recording] = {}
    others = []
    for recording in recordings:
        if is_remote(recording) and not recording.reason:
            remote.setdefault(recording.id, recording)
        else:
            others.append(recording)
    if not remote:
        return others
    store = DownloadStore(corpus / "work" / "downloads", inputs or InputSettings())
    with ThreadPoolExecutor(_LOOKUP_THREADS) as threads:
        rows = dict(zip(remote, threads.map(store.recall, remote.values()), strict=True))
    if missing := [remote[key] for key, found in rows.items() if found is None]:
        log.info("Downloading %d of %d URLs", len(missing), len(remote))
        start_ray()
        with ray_session():
            for recording, found in _scheduled(missing, store, settings):
                rows[recording.id] = [replace(row, reference=recording.reference) for row in found]
    downloads = [row for found in rows.values() for row in found or ()]
    return others + _marking_duplicates(downloads, others)


def _scheduled(
    recordings: Sequence[Recording], store: DownloadStore, settings: DownloadSettings
) -> Iterator[tuple[Recording, list[Recording]]]:
    import ray

    task = ray.remote(num_cpus=_TASK_CPUS, max_retries=_CRASH_RETRIES)(_download)
    hosts: dict[str | None, _Host] = defaultdict(_Host)
    for recording in recordings:
        hosts[urlsplit(recording.uri).hostname].waiting.append(recording)
    running: dict[Any, tuple[_Host, Recording]] = {}
    left, reported_at = len(recordings), time.monotonic()
    try:
        while left:
            now = time.monotonic()
            free = [h for h in hosts.values() if h.waiting and h.running < settings.per_host]
            for host in [h for h in free if h.next_start <= now][: _MAX_AT_ONCE - len(running)]:
                recording = host.waiting.popleft()
                light = replace(recording, reference=recording.reference[:1])
                running[task.remote(light, store, settings)] = host, recording
                host.running, host.next_start = host.running + 1, now + settings.interval_s
            wake_at = min((h.next_start for h in free), default=math.inf)
            wait_s = min(max(wake_at - now, 0.01), _REPORT_EVERY_S)
            if not running:
                time.sleep(wait_s)
            for done in ray.wait(list(running), timeout=wait_s)[0]:
                host, recording = running.pop(done)
                for result in _settled(host, recording, _outcome(done, recording)):
                    left -= 1
                    yield result
            if now - reported_at >= _REPORT_EVERY_S:
                log.info("Downloads left: %d", left)
                reported_at = now
    finally:
        for unfinished in running:
            ray.cancel(unfinished, force=True)


def _download(recording: Recording, store: DownloadStore, settings: DownloadSettings) -> _Outcome:
    try:
        return _Outcome(store.download(recording, settings))
    except FetchError as error:
        if not isinstance(error, TransientError | CaptchaError | OutOfTimeError):
            shutil.rmtree(store.scratch(recording), ignore_errors=True)  # nothing to resume
        return _Outcome(
            [rejected(recording, error.reason, str(error))],
            unanswered=isinstance(error, TransientError),
            captcha=isinstance(error, CaptchaError),
        )


def _outcome(done: Any, recording: Recording) -> _Outcome:
    import ray

    try:
        outcome: _Outcome = ray.get(done)
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", error)
        if isinstance(cause, OSError):  # our storage, not their server
            raise VorbaError(f"{recording.uri} could not be stored: {cause}") from None
        detail = f"the download crashed: {type(cause).__name__}: {cause}"[:300]
        return _Outcome([rejected(recording, Reason.DOWNLOAD_FAILED, detail)])
    return outcome


def _settled(
    host: _Host, recording: Recording, outcome: _Outcome
) -> Iterator[tuple[Recording, list[Recording]]]:
    """The result, and rejections for the rest of a host that refuses or is down."""
    host.running -= 1
    host.unanswered_in_a_row = host.unanswered_in_a_row + 1 if outcome.unanswered else 0
    yield recording, outcome.rows
    if outcome.captcha or host.unanswered_in_a_row >= _SILENT_HOST_FAILURES:
        detail = f"not tried, after its host failed: {outcome.rows[0].detail}"
        while host.waiting:
            skipped = host.waiting.popleft()
            yield skipped, [rejected(skipped, Reason.DOWNLOAD_FAILED, detail)]


def _marking_duplicates(downloads: list[Recording], files: list[Recording]) -> list[Recording]:
    first_name = {row.sha256: row.uri for row in files if row.sha256 and not row.reason}
    marked = []
    for row in sorted(downloads, key=lambda row: row.uri):
        first = row.uri if row.reason else first_name.setdefault(row.sha256 or row.id, row.uri)
        same = f"the same audio as {first}"
        marked.append(row if first == row.uri else rejected(row, Reason.DUPLICATE, same))
    return marked
