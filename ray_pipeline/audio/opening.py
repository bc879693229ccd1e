"""A recording's bytes, wherever they are stored."""

import os
import urllib.parse
from typing import BinaryIO

from ray_pipeline.records import Recording
from ray_pipeline.storage import Location


def local_path(recording: Recording) -> str | None:
    """None if it is not on a disk. A name that is not UTF-8 is stored as a file:// URL."""
    where = recording.stored_at or recording.uri
    if where.startswith("file://"):
        return os.fsdecode(urllib.parse.unquote_to_bytes(where.removeprefix("file://")))
    return None if "://" in where else where


def open_recording(recording: Recording) -> BinaryIO:
    if path := local_path(recording):
        return open(path, "rb")
    file: BinaryIO = Location.of(recording.stored_at or recording.uri).open()
    return file
