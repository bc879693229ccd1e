"""speakers.csv: what people correct by ear. Publishing refreshes its other columns."""

import logging
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ray_pipeline.records import Recording
from ray_pipeline.sources.tables import Row, read_table, write_csv
from ray_pipeline.speakers.identities import ID
from ray_pipeline.storage import Location
from ray_pipeline.text.characters import name_key

FILE = "speakers.csv"
EDITABLE = ("name", "merge_into", "status", "gender", "recording")
MEASURED = ("published_as", "outcome", "minutes", "files", "score", "f0_hz", "f0_gender", "listen")
_CHOICES = {
    "status": {"exclude": "exclude", "excluded": "exclude", "keep": "keep", "restore": "keep"},
    "gender": {"male": "male", "m": "male", "female": "female", "f": "female"}
    | {"other": "other", "unknown": "unknown"},
}

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Sheet:
    where: Location
    content: bytes | None  # as it was read
    rows: list[Row]  # those on which someone wrote anything

    @property
    def edited_ids(self) -> set[str]:
        written = (row.text(column) for row in self.rows for column in ("speaker", "merge_into"))
        return {text.lower() for text in written if text}


@dataclass(frozen=True, slots=True)
class Edits:
    """By speaker: an id, or the name of a speaker that exists only through a reassignment."""

    name: dict[str, str] = field(default_factory=dict)
    merge_into: dict[str, str] = field(default_factory=dict)
    status: dict[str, str] = field(default_factory=dict)
    gender: dict[str, str] = field(default_factory=dict)
    # (recording id, the speaker to move or None for all of it) -> speaker
    moves: dict[tuple[str, str | None], str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def lineage(self, speaker: str) -> list[str]:
        """The speaker, and each one that it is merged into in turn."""
        line = [speaker]
        while line[-1] in self.merge_into:
            line.append(self.merge_into[line[-1]])
        return line


def read_sheet(folder: Location) -> Sheet:
    where = folder / FILE
    if not where.exists():
        return Sheet(where, None, [])
    content = where.read()
    rows = [row for row in read_table(where, required=["speaker"]) if _own_cells(row)]
    return Sheet(where, content, rows)


def _own_cells(row: Row) -> dict[str, str]:
    cells = {name: row.raw(name) for name in row.values if name not in ("speaker", *MEASURED)}
    return {name: value for name, value in cells.items() if value}


def parse_edits(
    sheet: Sheet, ids: Collection[str], by_name: Mapping[str, str], recordings: Sequence[Recording]
) -> Edits:
    """`ids` are those of earlier publishes, which alone can have been seen and edited."""
    speakers = _Speakers(sheet.rows, ids, by_name)
    edits = Edits(warnings=_unread_columns(sheet))
    paths = _Paths(recordings) if any(row.raw("recording") for row in sheet.rows) else None
    for row in sheet.rows:
        if not any(row.raw(column) for column in EDITABLE):
            continue
        speaker = speakers.find(row, "speaker")
        target = speakers.find(row, "merge_into") if row.text("merge_into") else None
        values = {"name": speakers.name_in(row)} | {name: _choice(row, name) for name in _CHOICES}
        if paths and row.raw("recording"):
            if any(values.values()):
                raise row.error("a row with a `recording` only moves it; edit the speaker's row")
            _move(edits, row, paths.find(row), speaker, target)
            continue
        if target and speaker in edits.lineage(target):
            raise row.error(f"merging {speaker} into {target} leads back to {speaker}")
        for column, value in (values | {"merge_into": target}).items():
            if value and getattr(edits, column).setdefault(speaker, value) != value:
                raise row.error(f"another row gives {speaker} a different `{column}`")
    return edits


def _unread_columns(sheet: Sheet) -> list[str]:
    """Where an edit's column is missing, another may be that one misspelt."""
    if not sheet.rows or sheet.rows[0].values.keys() >= set(EDITABLE):
        return []
    notes = {name for row in sheet.rows for name in _own_cells(row)} - set(EDITABLE)
    return [
        f"{sheet.where}: `{name}` is kept as a note; the edits are {', '.join(EDITABLE)}"
        for name in sorted(notes)
    ]


def _move(edits: Edits, row: Row, found: Sequence[str], speaker: str, target: str | None) -> None:
    if not found:  # not an error: the file may have left the corpus since
        edits.warnings.append(str(row.error(f"no recording is called {row.raw('recording')}")))
    for recording in found:
        key, value = ((recording, speaker), target) if target else ((recording, None), speaker)
        if edits.moves.setdefault(key, value) != value:
            raise row.error("another row moves this recording to a different speaker")


def _choice(row: Row, column: str) -> str | None:
    written = row.text(column)
    if written and written.lower() not in _CHOICES[column]:
        allowed = ", ".join(dict.fromkeys(_CHOICES[column].values()))
        raise row.error(f"`{column}` is {written!r}; write one of {allowed}, or leave it empty")
    return written and _CHOICES[column][written.lower()]


class _Speakers:
    """What a cell may call a speaker: its id, its declared name or the name that a row gives it."""

    def __init__(self, rows: Sequence[Row], ids: Collection[str], by_name: Mapping[str, str]):
        self._ids = set(ids)
        self._spellings = {name_key(name): name for name in by_name}
        self._names = {name_key(name): id for name, id in by_name.items()}
        for row in rows:
            if name := row.text("name"):
                own = row.text("speaker") or ""
                self._names.setdefault(name_key(name), self._known(own) or own)
        for row in rows:
            name = row.text("merge_into") or row.text("speaker")
            if row.raw("recording") and name and not name.lower().startswith("spk"):
                self._names.setdefault(name_key(name), name)

    def _known(self, text: str) -> str | None:
        return text.lower() if text.lower() in self._ids else self._names.get(name_key(text))

    def name_in(self, row: Row) -> str | None:
        """The row's `name`, spelt as it was first."""
        name = row.text("name")
        return name and self._spellings.setdefault(name_key(name), name)

    def find(self, row: Row, column: str) -> str:
        text = row.text(column)
        if text is None:
            raise row.error(f"`{column}` is empty")
        if (speaker := self._known(text)) is None:
            kind = "id" if ID.fullmatch(text.lower()) else "id or name"
            raise row.error(f"`{column}` is {text!r}, and no speaker has that {kind}")
        return speaker


class _Paths:
    """Recordings by id, by path, or by any ending of the path that only one file has."""

    def __init__(self, recordings: Iterable[Recording]) -> None:
        self._by_last_part: dict[str, list[tuple[str, str]]] = {}
        for recording in recordings:
            for path in (_plain(recording.uri), recording.id):
                entry = (f"/{path}", recording.id)
                self._by_last_part.setdefault(path.rpartition("/")[2], []).append(entry)

    def find(self, row: Row) -> list[str]:
        written = _plain(row.raw("recording") or "").replace("\\", "/").removeprefix("./")
        candidates = self._by_last_part.get(written.rpartition("/")[2], [])
        found = [(path, id) for path, id in candidates if path.endswith(f"/{written}")]
        if len(paths := sorted({path[1:] for path, _ in found})) > 1:
            raise row.error(f"{written} could be {paths[0]} or {paths[1]}: give more of the path")
        return [id for _, id in found]


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def write_sheet(sheet: Sheet, measured: Mapping[str, Mapping[str, object]]) -> None:
    """A row for each speaker, with every cell that someone wrote, in columns of their own too."""
    if (sheet.where.read() if sheet.where.exists() else None) != sheet.content:
        log.warning("%s changed meanwhile; publish again to apply it", sheet.where)
        return
    rows: dict[object, dict[str, object]] = {id: {"speaker": id, **measured[id]} for id in measured}
    written: set[str] = set()
    for row in sheet.rows:
        speaker = row.text("speaker") or ""
        id = speaker.lower() if speaker.lower() in measured else speaker
        if id in measured and id not in written and not row.raw("recording"):
            written.add(id)
            rows[id] |= _own_cells(row)
        else:
            rows[row.line] = {"speaker": speaker, **_own_cells(row)}
    own_columns = (name for row in sheet.rows for name in _own_cells(row))
    header = list(dict.fromkeys(("speaker", *EDITABLE, *MEASURED, *own_columns)))
    write_csv(sheet.where, header, ([row.get(name) for name in header] for row in rows.values()))
