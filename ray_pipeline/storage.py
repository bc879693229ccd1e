"""A file or folder on a disk, a shared volume or S3."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import posixpath
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO
from urllib.parse import unquote, urlsplit

import pyarrow as pa
from pyarrow import fs

from ray_pipeline import s3
from ray_pipeline.errors import UsageError

_PARTIAL = ".partial"
_BUCKET = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
_IN_MEMORY_BYTES = 64 << 20  # a larger upload waits in a temporary file


@dataclass(frozen=True)
class Location:
    """Holds only the URI, so it pickles without credentials and each process connects itself."""

    uri: str

    @staticmethod
    def of(where: str | os.PathLike[str] | Location) -> Location:
        if isinstance(where, Location):
            return where
        text = os.fspath(where)
        scheme, separator, rest = text.partition("://")
        if not separator:
            return Location(os.path.abspath(text))
        if scheme.lower() == "file":
            return Location(os.path.abspath(unquote(urlsplit(text).path)))
        if scheme.lower() == "s3" and not _BUCKET.fullmatch(rest.partition("/")[0]):
            raise UsageError(  # without the URI itself, which may hold a secret
                "write an S3 location as s3://bucket/folder; credentials and the endpoint come "
                "from AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL"
            )
        return Location(f"{scheme.lower()}://{rest.rstrip('/')}")

    def __truediv__(self, name: str) -> Location:
        return Location(f"{self.uri.removesuffix('/')}/{name}")

    def __str__(self) -> str:
        return self.uri

    @property
    def is_local(self) -> bool:
        return "://" not in self.uri

    @property
    def name(self) -> str:
        return posixpath.basename(self.uri)

    @property
    def path(self) -> str:
        """The path as `filesystem` takes it."""
        return self.uri.split("://", 1)[-1]

    @property
    def filesystem(self) -> fs.FileSystem:
        if self.is_local:
            return fs.LocalFileSystem()
        return s3.connection(self.bucket_and_key[0]).filesystem

    @property
    def bucket_and_key(self) -> tuple[str, str]:
        scheme = self.uri.partition("://")[0]
        if scheme != "s3":
            raise UsageError(f"{scheme}:// cannot be used as storage: give a folder or s3://")
        bucket, _, key = self.path.partition("/")
        return bucket, key

    def exists(self) -> bool:
        if self.is_local:
            return os.path.exists(self.path)
        with s3.plain_errors(self.uri):
            return bool(self.filesystem.get_file_info(self.path).type != fs.FileType.NotFound)

    def open(self) -> pa.NativeFile:
        """A seekable file for reading. On S3 each read is a request, so read in large blocks."""
        if self.is_local:
            return pa.OSFile(os.fsencode(self.path))  # a name need not be valid UTF-8
        with s3.plain_errors(self.uri):
            return self.filesystem.open_input_file(self.path)

    def read(self) -> bytes:
        with self.open() as file:
            return bytes(file.read())

    @contextlib.contextmanager
    def create(self) -> Iterator[pa.NativeFile]:
        """A file that appears under its name whole or not at all."""
        if self.is_local:
            with self._partial() as partial, pa.OSFile(os.fsencode(partial), "wb") as file:
                yield file
            return
        with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as spool:
            with pa.PythonFile(_KeptOpen(spool), mode="w") as file:
                yield file
            spool.seek(0)
            self._upload(spool)

    def write(self, content: bytes) -> None:
        if self.is_local:
            with self.create() as file:
                file.write(content)
        else:
            self._upload(io.BytesIO(content))

    def copy_to(self, target: Location) -> None:
        """Copy this file, in constant memory."""
        with self.open() as source:
            if self.is_local and not target.is_local:
                target._upload(source)
                return
            with target.create() as file:
                shutil.copyfileobj(source, file, 16 << 20)

    def files(self) -> list[Location]:
        """Every whole file below this folder, sorted; none if the folder is missing."""
        start = len(self.path.removesuffix("/")) + 1
        below = sorted(path[start:] for path in self._paths_below() if not path.endswith(_PARTIAL))
        return [self / name for name in below]

    def delete(self) -> None:
        """Remove the file or the whole folder, if it is there."""
        if self.is_local:
            is_folder = os.path.isdir(self.path) and not os.path.islink(self.path)
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                (shutil.rmtree if is_folder else os.unlink)(self.path)
            return
        with contextlib.suppress(FileNotFoundError), s3.plain_errors(self.uri):
            kind = self.filesystem.get_file_info(self.path).type
            if kind == fs.FileType.Directory:
                self.filesystem.delete_dir(self.path)
            elif kind == fs.FileType.File:
                self.filesystem.delete_file(self.path)

    def delete_partial_files(self) -> None:
        """Remove what killed writers left below this folder. Nobody may be writing there."""
        for folder, _, names in os.walk(self.path) if self.is_local else ():
            for name in names:
                if re.fullmatch(rf"\.[0-9a-f]{{32}}\{_PARTIAL}", name):
                    Location(f"{folder}/{name}").delete()

    def _paths_below(self) -> list[str]:
        if self.is_local:
            return list(_walk(self.path))
        selector = fs.FileSelector(self.path, recursive=True, allow_not_found=True)
        with s3.plain_errors(self.uri):
            return [info.path for info in self.filesystem.get_file_info(selector) if info.is_file]

    @contextlib.contextmanager
    def _partial(self) -> Iterator[str]:
        """A path beside this one, which takes its name once it is safely on the disk."""
        folder = posixpath.dirname(self.path)
        os.makedirs(folder, exist_ok=True)
        partial = posixpath.join(folder, f".{uuid.uuid4().hex}{_PARTIAL}")
        try:
            yield partial
            with open(partial, "rb") as file:
                os.fsync(file.fileno())  # or a power cut could leave the name on an empty file
            os.replace(partial, self.path)
        except BaseException as error:
            with contextlib.suppress(OSError):
                os.unlink(partial)
            if isinstance(error, OSError) and error.errno in _CANNOT_WRITE:  # Arrow names no file
                raise OSError(error.errno, os.strerror(error.errno), self.path) from error
            raise

    def _upload(self, content: IO[bytes]) -> None:
        bucket, key = self.bucket_and_key
        client = s3.connection(bucket).client
        with s3.plain_errors(self.uri):
            client.upload_fileobj(content, bucket, key)


def _walk(folder: str) -> Iterator[str]:
    """Unlike `os.walk`, it does not pass over a folder that cannot be read."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir():
                yield from _walk(entry.path)
            elif entry.is_file():
                yield entry.path


class _KeptOpen(io.RawIOBase):
    """Lets a writer close its file while what it wrote is still to be uploaded."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def writable(self) -> bool:
        return True

    def write(self, content: bytes) -> int:  # type: ignore[override]
        return self._file.write(content)
