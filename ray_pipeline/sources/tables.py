"""CSV, TSV and JSON Lines tables, read as people save them and written for spreadsheets."""

import contextlib
import csv
import io
import itertools
import json
import math
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TextIO

from ray_pipeline.errors import UsageError
from ray_pipeline.storage import Location

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (".csv", ".tsv", *JSON_SUFFIXES)

_DELIMITERS = ",;\t|"
_MAX_LINES_ABOVE_HEADER = 30
_MAX_CELL_CHARS = 64 << 20  # a cell may hold a whole book
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+")
_THOUSANDS_COMMA = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")

_Lines = Iterator[tuple[int, str]]


@dataclass(frozen=True, slots=True)
class Row:
    where: Location
    line: int
    values: Mapping[str, Any]  # by lower-cased header; strings, or any JSON value
    decimal_comma: bool = False  # true of tables with semicolons

    def error(self, problem: str) -> UsageError:
        return UsageError(f"{self.where}, line {self.line}: {problem}")

    def raw(self, name: str) -> str | None:
        """The value letter for letter, as a file name needs it; None if empty or absent."""
        value = self.values.get(name)
        if isinstance(value, list | dict):
            raise self.error(f"`{name}` must be one value, not a list or an object")
        return None if value is None else str(value).replace("\0", "").strip() or None

    def text(self, name: str) -> str | None:
        """The value with accents composed and plain spaces; None if empty or absent."""
        value = self.raw(name)
        return value and unicodedata.normalize("NFC", value).replace("\xa0", " ")

    def location(self, name: str) -> Location:
        """The file that a cell names, on disk or S3; a relative one lies beside the table."""
        path = self.raw(name)
        if path is None:
            raise self.error(f"`{name}` is empty")
        if "://" in path:
            if not path.startswith("s3://"):
                raise self.error(f"`{name}` is {path!r}; give a path or an s3:// URL")
            return Location.of(path)
        if path.startswith("/"):
            return Location.of(path)
        folder = posixpath.dirname(self.where.path)
        beside = posixpath.normpath(posixpath.join(folder, path.replace("\\", "/")))
        return Location(self.where.uri.removesuffix(self.where.path) + beside)

    def number(self, name: str) -> float | None:
        written = self.raw(name)
        if written is None:
            return None
        if _THOUSANDS_COMMA.fullmatch(written) and not self.decimal_comma:
            raise self.error(f"`{name}` is {written!r}, which is ambiguous: use a decimal point")
        with contextlib.suppress(ValueError):
            value = float(
                written.replace(",", ".") if _DECIMAL_COMMA.fullmatch(written) else written
            )
            if math.isfinite(value):
                return value
        raise self.error(f"`{name}` is {written!r}, not a number such as 1234.5")


@contextlib.contextmanager
def open_text(where: Location) -> Iterator[TextIO]:
    """A user's UTF-8 file as a stream of lines, with their ends kept."""
    try:
        file = where.open()
    except OSError as error:
        cause = "no such file" if isinstance(error, FileNotFoundError) else error
        raise UsageError(f"{where}: {cause}") from None
    with io.TextIOWrapper(file, encoding="utf-8-sig", newline="") as text:
        try:
            yield text
        except UnicodeDecodeError:
            raise UsageError(f"{where}: not UTF-8 text; save it again as UTF-8") from None


def read_table(
    where: Location,
    *,
    required: Sequence[str],
    aliases: Mapping[str, str] | None = None,
    quoting: bool | None = None,
) -> Iterator[Row]:
    """Stream the rows that are not empty. The header is the first line with the required columns.

    `aliases` maps other headers to the caller's names, the preferred ones first. Quotes enclose
    cells if `quoting` is true and are text if it is false. By default they enclose cells, except
    that a TSV's stray quotes, as in Common Voice, stay text.
    """
    aliases = aliases or {}
    with open_text(where) as file:
        lines = itertools.dropwhile(lambda line: _is_filler(line[1]), enumerate(file, 1))
        head = list(itertools.islice(lines, _MAX_LINES_ABOVE_HEADER))
        if not head:
            raise UsageError(f"{where}: the file is empty")
        if where.name.lower().endswith(JSON_SUFFIXES) or head[0][1].lstrip().startswith('{"'):
            yield from _json_rows(where, itertools.chain(head, lines), required, aliases)
            return
        at, delimiter, names = _find_header(where, head, required, aliases)
        body = itertools.chain(head[at + 1 :], lines)
        if quoting or (quoting is None and delimiter != "\t"):
            records = _quoted_records(where, body, delimiter)
        else:
            records = _line_records(where, body, delimiter, len(names), unquote=quoting is None)
        renames = _renames(names, aliases)
        for line, cells in records:
            if _is_filler("".join(cells)):
                continue
            values = dict(itertools.zip_longest(names, cells[: len(names)], fillvalue=""))
            row = Row(where, line, _renamed(values, renames), decimal_comma=delimiter == ";")
            if "".join(cells[len(names) :]).strip():
                raise row.error(
                    f"{len(cells)} cells under {len(names)} column names; "
                    f"put quotes around a value that contains {delimiter!r}"
                )
            yield row


def write_csv(where: Location, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A CSV in which a spreadsheet shows accents and runs no formula. `read_table` undoes both."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in itertools.chain([header], rows)
    )
    where.write(text.getvalue().encode("utf-8-sig"))


def _is_filler(line: str) -> bool:
    line = line.strip()
    return not line or line.startswith("```")


def column_name(header: str) -> str:
    return "_".join(header.lower().split())


def _renames(names: Iterable[str], aliases: Mapping[str, str]) -> list[tuple[str, str]]:
    present = set(names)
    return [(other, name) for other, name in aliases.items() if other in present]


def _renamed(values: dict[str, Any], renames: Iterable[tuple[str, str]]) -> dict[str, Any]:
    for other, name in renames:
        if values.get(name) in (None, ""):
            values[name] = values[other]
    return values


def _lacking(names: Iterable[str], required: Sequence[str], aliases: Mapping[str, str]) -> str:
    """The required columns that are not among `names`, in words; empty if there are none."""
    present = {known for name in names for known in (name, aliases.get(name))}
    return "; ".join(
        " or ".join(f"`{n}`" for n in (name, *(a for a in aliases if aliases[a] == name)))
        for name in required
        if name not in present
    )


def _find_header(
    where: Location,
    head: Sequence[tuple[int, str]],
    required: Sequence[str],
    aliases: Mapping[str, str],
) -> tuple[int, str, list[str]]:
    """The header's index in `head`, its delimiter and its names."""
    csv.field_size_limit(_MAX_CELL_CHARS)
    usual_first = sorted(_DELIMITERS, key=lambda d: d != "\t" or not where.name.endswith(".tsv"))
    widest: list[str] = []
    for at, (line, text) in enumerate(head):
        splits = {
            d: next(csv.reader([text], delimiter=d, skipinitialspace=True)) for d in usual_first
        }
        delimiter = max(splits, key=lambda d: len(splits[d]))
        names = [column_name(cell) for cell in splits[delimiter]]
        named = [name for name in names if name]
        widest = max(widest, named, key=len)
        if not named or text.lower().startswith("sep=") or _lacking(named, required, aliases):
            continue
        if len(set(named)) < len(named):
            twice = max(named, key=named.count)
            raise UsageError(f"{where}, line {line}: two columns are named `{twice}`")
        return at, delimiter, names
    raise UsageError(
        f"{where}: no header with the column {_lacking(widest, required, aliases)}; "
        f"found {', '.join(widest)[:200]!r}"
    )


def _quoted_records(
    where: Location, lines: _Lines, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    first = next(lines, None)
    if first is None:
        return
    texts = (text for _, text in itertools.chain([first], lines))
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first[0]
    try:
        for cells in reader:
            yield line, [c[1:] if c[:1] == "'" and _FORMULA.match(c) else c for c in cells]
            line = first[0] + reader.line_num
    except csv.Error as error:
        raise UsageError(
            f"{where}, line {line}: a quote is not closed at the end of its cell ({error}); "
            'enclose the cell in quotes and write the ones inside as ""'
        ) from None


def _line_records(
    where: Location, lines: _Lines, delimiter: str, width: int, *, unquote: bool
) -> Iterator[tuple[int, list[str]]]:
    """One record a line, so that a stray quote cannot swallow the rows below it."""
    open_quote_at = None
    for line, text in lines:
        cells = text.rstrip("\r\n").split(delimiter)
        stray = False
        if unquote and '"' in text:
            try:
                unquoted = next(csv.reader([text], delimiter=delimiter, strict=True))
                cells = unquoted if len(unquoted) >= min(width, len(cells)) else cells
            except csv.Error:
                stray = cells[-1].startswith('"') and cells[-1].count('"') % 2 == 1
        if len(cells) < width and text.strip() and (stray or open_quote_at):
            raise UsageError(
                f"{where}, line {open_quote_at or line}: a quoted cell has a line break; "
                "remove it, or save the table as CSV"
            )
        open_quote_at = line if stray else None
        yield line, cells


def _json_rows(
    where: Location, lines: _Lines, required: Sequence[str], aliases: Mapping[str, str]
) -> Iterator[Row]:
    for line, text in lines:
        if _is_filler(text):
            continue
        try:
            record = json.loads(text)
        except (ValueError, RecursionError) as error:
            record = getattr(error, "msg", "unreadable")
        if not isinstance(record, dict):
            cause = f" ({record})" if isinstance(record, str) else ""
            raise UsageError(
                f"{where}, line {line}: not a JSON object{cause}; "
                "JSON Lines has one whole object on each line, with no array around them"
            )
        values = {column_name(key): value for key, value in record.items()}
        row = Row(where, line, _renamed(values, _renames(values, aliases)))
        if not all(name in values for name in required):
            raise row.error(f"no key {_lacking(values, required, aliases)}")
        yield row
