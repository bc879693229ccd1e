"""The audio of downloads, kept in the corpus's work folder under the hash of each URL."""

import json
import os
import shutil
import tempfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ray_pipeline.records import Reason, Recording, Span
from ray_pipeline.sources.folders import digest
from ray_pipeline.sources.inventory import inspect
from ray_pipeline.sources.remote.soundtrack import soundtrack
from ray_pipeline.sources.remote.transfer import fetch
from ray_pipeline.sources.remote.web import CHUNK_BYTES, Web
from ray_pipeline.sources.remote_settings import DownloadSettings
from ray_pipeline.sources.settings import InputSettings
from ray_pipeline.storage import Location

_VERSION = 1
_MEASURED = ("id", "size", "sha256", "duration", "sample_rate", "channels", "bit_rate", "detail")


@dataclass(frozen=True)
class DownloadStore:
    folder: Location
    inputs: InputSettings

    def recall(self, recording: Recording) -> list[Recording] | None:
        """The rows that `download` gave for this URL before, with what is declared today."""
        if not self._audio(recording).exists():
            return None
        try:
            facts = json.loads(self._facts(recording).read())
        except FileNotFoundError:
            return None
        stored = replace(recording, stored_at=self._audio(recording).uri)
        return [_with_facts(stored, row) for row in facts["rows"]]

    def download(self, recording: Recording, settings: DownloadSettings) -> list[Recording]:
        """Fetch a URL unless its audio is here, and inspect it. Raises FetchError."""
        audio = self._audio(recording)
        if audio.exists():
            rows = inspect(replace(recording, stored_at=audio.uri), self.inputs)
        else:
            scratch = self.scratch(recording)
            with Web(settings, found_on=recording.found_on) as web:
                sound = soundtrack(fetch(recording.uri, web, scratch))
            rows = inspect(replace(recording, stored_at=str(sound)), self.inputs)
            if rows[0].sample_rate is None:  # not audio; the link may be mended
                shutil.rmtree(scratch)
                return [replace(rows[0], stored_at=None)]
            _move(sound, audio)
            shutil.rmtree(scratch)
        facts = {"version": _VERSION, "rows": [_facts_of(row) for row in rows]}
        self._facts(recording).write(json.dumps(facts).encode())
        return [replace(row, stored_at=audio.uri) for row in rows]

    def scratch(self, recording: Recording) -> Path:
        """Where an unfinished download waits. A bucket cannot be appended to, so a node's disk."""
        if self.folder.is_local:
            return Path(self.folder.path, "unfinished", recording.id)
        own = Path(tempfile.gettempdir(), f"vorba-downloads-{os.getuid()}")
        own.mkdir(mode=0o700, exist_ok=True)
        if own.lstat().st_uid != os.getuid():
            raise PermissionError(f"{own} belongs to another user; set TMPDIR to your own folder")
        return own / digest(self.folder.uri, recording.id)

    def _audio(self, recording: Recording) -> Location:
        return self.folder / f"{recording.id}.audio"

    def _facts(self, recording: Recording) -> Location:
        key = digest(_VERSION, self.inputs.model_dump(), recording.text, bool(recording.reference))
        return self.folder / f"{recording.id}.{key[:16]}.json"


def _move(file: Path, target: Location) -> None:
    if target.is_local:
        file.rename(target.path)
        return
    with file.open("rb") as source, target.create() as copy:
        shutil.copyfileobj(source, copy, CHUNK_BYTES)


def _facts_of(row: Recording) -> dict[str, Any]:
    return {name: getattr(row, name) for name in (*_MEASURED, "reason", "warnings")} | {
        "chapter": row.chapter and asdict(row.chapter),
        "title": row.title,
    }


def _with_facts(recording: Recording, facts: dict[str, Any]) -> Recording:
    return replace(
        recording,
        **{name: facts[name] for name in _MEASURED},
        reason=facts["reason"] and Reason(facts["reason"]),
        warnings=tuple(facts["warnings"]),
        chapter=facts["chapter"] and Span(**facts["chapter"]),
        title=facts["title"] if facts["chapter"] else recording.title,
    )
