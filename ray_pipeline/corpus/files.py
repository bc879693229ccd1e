"""Versioned JSON and Parquet files, and reading many small objects without waiting on each."""

import itertools
import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from ray_pipeline.corpus.schema import FORMAT, VERSION, check_version
from ray_pipeline.errors import VorbaError
from ray_pipeline.storage import Location

T = TypeVar("T")
R = TypeVar("R")

# Like the built-in `map`, and in order. Functions and jobs pickle, so it may run them anywhere.
Map: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]

REQUESTS_AT_ONCE = 16


def write_json(where: Location, content: Mapping[str, Any], indent: int | None = None) -> None:
    versioned = {"format": FORMAT, "version": VERSION, **content}
    where.write(json.dumps(versioned, indent=indent).encode())


def is_written_by_vorba(json_file: Location) -> bool:
    try:
        return json_file.exists() and json.loads(json_file.read())["format"] == FORMAT
    except (ValueError, LookupError, TypeError):
        return False


def read_json(where: Location) -> dict[str, Any]:
    try:
        content = json.loads(where.read())
    except ValueError as error:
        raise VorbaError(f"{where} is damaged: {error}") from None
    if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
        raise VorbaError(f"{where} was not written by Vorba")
    check_version(content.pop("version", None), where)
    return content


def write_parquet(where: Location, table: pa.Table) -> None:
    with where.create() as file:
        versioned = table.replace_schema_metadata({"version": str(VERSION)})
        pq.write_table(versioned, file, compression="zstd")


def read_parquet(where: Location, columns: Sequence[str] | None = None) -> pa.Table:
    try:
        with where.open() as file:
            table = pq.ParquetFile(file, pre_buffer=not where.is_local).read(columns)
    except pa.ArrowInvalid as error:
        raise VorbaError(f"{where} is damaged: {error}") from None
    check_version(int((table.schema.metadata or {}).get(b"version", VERSION)), where)
    return table


def read_each(read: Callable[[Location], R], files: Sequence[Location]) -> Iterator[R]:
    """`read` of each file, in order. Remote reads overlap, as each is mostly a wait."""
    if not files or files[0].is_local:
        yield from map(read, files)
        return
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        for future in started_ahead(lambda file: pool.submit(read, file), files, REQUESTS_AT_ONCE):
            yield future.result()


def started_ahead(start: Callable[[T], R], items: Iterable[T], ahead: int) -> Iterator[R]:
    """The handles that `start` returns, in order, with `ahead` more always under way."""
    handles = map(start, items)
    waiting = deque(itertools.islice(handles, ahead))
    while waiting:
        waiting.extend(itertools.islice(handles, 1))
        yield waiting.popleft()


def bounded_groups(
    items: Iterable[T], size: Callable[[T], float], limit: float
) -> Iterator[list[T]]:
    """Consecutive items whose sizes add up to no more than `limit`, or one item that is larger."""
    group: list[T] = []
    total = 0.0
    for item in items:
        weight = size(item)
        if group and total + weight > limit:
            yield group
            group, total = [], 0.0
        group.append(item)
        total += weight
    if group:
        yield group
