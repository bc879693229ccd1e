"""One writer per corpus. A dead run's lock never has to be removed by hand."""

import contextlib
import errno
import fcntl
import os
import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ray_pipeline.corpus.lock_lease import hold_lease
from ray_pipeline.errors import VorbaError
from ray_pipeline.storage import Location


class Lock(Protocol):
    def check(self) -> None:
        """Raise `VorbaError` unless this run still holds the lock. Call it before publishing."""
        ...


@contextlib.contextmanager
def corpus_lock(corpus: Location) -> Iterator[Lock]:
    """Hold the corpus for this run, or raise `VorbaError` naming the run that holds it."""
    since = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
    holder = f"process {os.getpid()} on {socket.gethostname()}, since {since}"
    hold = _hold_file if corpus.is_local else hold_lease
    with hold(corpus, corpus / "work" / "lock", holder) as lock:
        yield lock


@dataclass(frozen=True)
class _FileLock:
    path: Path
    descriptor: int

    def is_in_place(self) -> bool:
        try:
            return os.path.samestat(self.path.stat(), os.fstat(self.descriptor))
        except FileNotFoundError:
            return False

    def check(self) -> None:
        if not self.is_in_place():
            raise VorbaError(f"{self.path} was removed during this run; run the command again")


@contextlib.contextmanager
def _hold_file(corpus: Location, file: Location, holder: str) -> Iterator[Lock]:
    """The kernel, or an NFS server, drops this kind of lock when its process ends."""
    path = Path(file.path)
    made = [folder for folder in path.parents[:2] if not folder.exists()]
    lock = _acquire(corpus, path)
    try:
        os.ftruncate(lock.descriptor, 0)
        os.write(lock.descriptor, holder.encode())
        if not made:  # an earlier run may have been killed in the middle of a file
            corpus.delete_partial_files()
        yield lock
    finally:
        with contextlib.suppress(OSError):
            if lock.is_in_place():
                path.unlink()
        os.close(lock.descriptor)
        with contextlib.suppress(OSError):  # a run that wrote nothing leaves nothing
            for folder in made:
                folder.rmdir()


def _acquire(corpus: Location, path: Path) -> _FileLock:
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = _FileLock(path, os.open(path, os.O_RDWR | os.O_CREAT, 0o666))
        try:
            fcntl.flock(lock.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            holder = os.read(lock.descriptor, 200).decode(errors="replace") or "just started"
            os.close(lock.descriptor)
            if error.errno in (errno.EAGAIN, errno.EACCES):
                raise VorbaError(f"{corpus} is in use by another run ({holder})") from None
            raise VorbaError(
                f"{corpus}: this file system gives no locks ({error.strerror}); "
                "mount it with locking on, or write to another disk or to S3"
            ) from None
        if lock.is_in_place():
            return lock
        os.close(lock.descriptor)  # its last holder removed it after we opened it
