"""A file or folder on a disk, a shared volume or S3."""

from __future__ import annotations

import contextlib
import os
import posixpath
import uuid
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
from pyarrow import fs

_PARTIAL = ".partial"


@dataclass(frozen=True)
class Location:
    """Holds only the URI, so it pickles without credentials and each process connects itself."""

    uri: str

    @staticmethod
    def of(where: str | os.PathLike[str] | Location) -> Location:
        if isinstance(where, Location):
            return where
        text = os.fspath(where)
        return Location(text.rstrip("/") if "://" in text else os.path.abspath(text))

    def __truediv__(self, name: str) -> Location:
        return Location(f"{self.uri}/{name}")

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
        return fs.FileSystem.from_uri(self.uri)[0]

    def exists(self) -> bool:
        return bool(self.filesystem.get_file_info(self.path).type != fs.FileType.NotFound)

    def open(self) -> pa.NativeFile:
        """A seekable file for reading."""
        return self.filesystem.open_input_file(self.path)

    def read(self) -> bytes:
        with self.open() as file:
            return bytes(file.read())

    @contextlib.contextmanager
    def create(self) -> Iterator[pa.NativeFile]:
        """A file that appears under its name whole or not at all."""
        if self.is_local:
            os.makedirs(posixpath.dirname(self.path), exist_ok=True)
        partial = Location(f"{self.uri}.{uuid.uuid4().hex}{_PARTIAL}")
        try:
            with self.filesystem.open_output_stream(partial.path, compression=None) as file:
                yield file
            self.filesystem.move(partial.path, self.path)
        except BaseException:
            with contextlib.suppress(OSError):
                partial.delete()
            raise

    def write(self, content: bytes) -> None:
        with self.create() as file:
            file.write(content)

    def files(self) -> list[Location]:
        """Every whole file below this folder, sorted; none if the folder is missing."""
        selector = fs.FileSelector(self.path, recursive=True, allow_not_found=True)
        below = sorted(
            info.path[len(self.path) + 1 :]
            for info in self.filesystem.get_file_info(selector)
            if info.is_file and not info.path.endswith(_PARTIAL)
        )
        return [self / name for name in below]

    def delete(self) -> None:
        """Remove the file or the whole folder, if it is there."""
        kind = self.filesystem.get_file_info(self.path).type
        if kind == fs.FileType.Directory:
            self.filesystem.delete_dir(self.path)
        elif kind == fs.FileType.File:
            self.filesystem.delete_file(self.path)
