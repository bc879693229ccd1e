"""The corpus lock on S3: a lease that its holder renews, with conditional writes.

Only the server's clock decides that a lease has run out, so the machines' clocks need not agree.
"""

import contextlib
import email.utils
import json
import logging
import threading
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass

from ray_pipeline import s3
from ray_pipeline.errors import VorbaError
from ray_pipeline.storage import Location

FORMAT_VERSION = 1
LEASE_S = 60.0
RENEW_EVERY_S = 5.0
POLL_S = 0.5

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Seen:
    etag: str
    age_s: float
    run: str | None
    holder: str


class Lease:
    def __init__(self, corpus: Location, file: Location, holder: str) -> None:
        self._corpus, self._file, self._holder = corpus, file, holder
        bucket, key = file.bucket_and_key
        self._client = s3.connection(bucket).client
        self._object = {"Bucket": bucket, "Key": key}
        self._run = uuid.uuid4().hex
        self._etag = ""
        self._renewing = threading.Lock()

    def acquire(self) -> None:
        seen = self._await_expiry()
        taken = self._put(IfMatch=seen.etag) if seen else self._put(IfNoneMatch="*")
        if not taken and not self._is_still_ours():
            raise VorbaError(f"{self._corpus} is in use by another run (just started)")
        if self._put(IfNoneMatch="*"):
            logger.warning(
                "%s: this S3 server ignores conditional writes, so two runs that start at the "
                "same moment would not notice each other",
                self._corpus,
            )

    def check(self) -> None:
        """Renew the lease, which proves that it is ours and gives it a whole term again."""
        with self._renewing:
            if not self._put(IfMatch=self._etag) and not self._is_still_ours():
                raise VorbaError(
                    f"this run lost its lock on {self._corpus}: another run took it over, or "
                    "it was removed. The finished pieces are kept; run the command again"
                )

    def release(self) -> None:
        self.check()
        with s3.plain_errors(self._file.uri):
            self._client.delete_object(**self._object)

    def _await_expiry(self) -> _Seen | None:
        """The lease of a dead run, once it has run out; None if there is no lease."""
        first = seen = self._read()
        started = time.monotonic()
        if first and first.age_s <= LEASE_S:
            logger.info(
                "%s is locked by %s; waiting up to %.0f s to see whether that run is alive",
                self._corpus,
                first.holder,
                LEASE_S - first.age_s,
            )
        while first and seen and max(seen.age_s, time.monotonic() - started) <= LEASE_S:
            time.sleep(POLL_S)
            seen = self._read()
            if seen and seen.etag != first.etag:
                raise VorbaError(f"{self._corpus} is in use by another run ({seen.holder})")
        return seen

    def _is_still_ours(self) -> bool:
        """A write whose answer was lost fails its condition when it is sent again."""
        seen = self._read()
        if seen is None or seen.run != self._run:
            return False
        self._etag = seen.etag
        return True

    def _put(self, **condition: str) -> bool:
        content = {
            "format_version": FORMAT_VERSION,
            "run": self._run,
            "holder": self._holder,
            "renewal": uuid.uuid4().hex,  # an ETag changes only with the content
        }
        try:
            with s3.plain_errors(self._file.uri):
                answer = self._client.put_object(
                    **self._object, Body=json.dumps(content).encode(), **condition
                )
        except (s3.ConditionFailedError, FileNotFoundError):
            return False
        self._etag = answer["ETag"]
        return True

    def _read(self) -> _Seen | None:
        try:
            with s3.plain_errors(self._file.uri):
                answer = self._client.get_object(**self._object)
                body = answer["Body"].read()
        except FileNotFoundError:
            return None
        now = email.utils.parsedate_to_datetime(answer["ResponseMetadata"]["HTTPHeaders"]["date"])
        age_s = (now - answer["LastModified"]).total_seconds() - 1  # both are in whole seconds
        try:
            content = json.loads(body)
            return _Seen(answer["ETag"], age_s, content["run"], content["holder"])
        except (ValueError, KeyError, TypeError):  # such as a disk's lock, copied with its corpus
            return _Seen(answer["ETag"], age_s, None, "an unknown run")


@contextlib.contextmanager
def hold_lease(corpus: Location, file: Location, holder: str) -> Iterator[Lease]:
    lease = Lease(corpus, file, holder)
    lease.acquire()
    done = threading.Event()
    renewer = threading.Thread(target=_keep_renewing, args=(lease, done), daemon=True)
    renewer.start()
    try:
        yield lease
    finally:
        done.set()
        renewer.join()
        with contextlib.suppress(VorbaError, OSError):  # then it is not ours, or it will run out
            lease.release()


def _keep_renewing(lease: Lease, done: threading.Event) -> None:
    while not done.wait(RENEW_EVERY_S):
        try:
            lease.check()
        except VorbaError as lost:
            logger.error("%s", lost)
            return
        except OSError as error:
            logger.warning("could not renew the lock, and will try again: %s", error)
