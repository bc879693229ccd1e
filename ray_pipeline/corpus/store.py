"""The work store: every clip with its audio and measurements, before any threshold applies.

work/inventory.json             the inputs of the latest build
work/build.json                 its recipe, key, models and timings
work/KEY/pieces/ID.INDEX.arrow  a committed piece
work/KEY/endings/ID.json        a recording's end marker
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, Literal, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from ray_pipeline.corpus import schema
from ray_pipeline.corpus.files import (
    REQUESTS_AT_ONCE,
    is_written_by_vorba,
    read_each,
    read_json,
    write_json,
)
from ray_pipeline.corpus.privacy import without_secrets
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.records import Clip, Ending, Piece, Reason, Recording, Span, Speech
from ray_pipeline.storage import Location

PieceKey: TypeAlias = tuple[str, int]  # recording id, piece index

_CLAIM = "work/corpus.json"
_SIGNS_OF_A_CORPUS = (_CLAIM, "summary.json", "assignments/publish.json")
_FILE_SYSTEM_LITTER = {".DS_Store", "lost+found"}
_WITHOUT_AUDIO = pa.ipc.IpcReadOptions(
    included_fields=list(range(schema.STORED_PIECE.get_field_index("flac"))), use_threads=False
)


@dataclass(frozen=True)
class StageTime:
    audio_s: float
    busy_s: float  # summed over the stage's workers
    workers: int = 1


@dataclass(frozen=True)
class BuildInfo:
    recipe: dict[str, Any]  # model_dump(mode="json")
    key: str
    models: dict[str, str | None] = field(default_factory=dict)  # name -> revision
    stages: dict[str, StageTime] = field(default_factory=dict)  # in the order they run
    wall_s: float | None = None
    labels: Literal["machine", "source"] = "machine"  # "source": they came with the audio
    models_busy_s: float | None = None  # clock time in which any model worked


@dataclass(frozen=True)
class WorkStore:
    corpus: Location
    key: str  # a hash of the settings that affect a piece

    def commit(self, piece: Piece) -> None:
        if piece.reason:  # its clips are half made, and all its seconds count as set aside
            piece = replace(piece, clips=(), voices=())
        batch = pa.RecordBatch.from_struct_array(
            pa.array([_piece_row(piece)], pa.struct(schema.STORED_PIECE))
        )
        with (
            self._piece_file((piece.recording_id, piece.index)).create() as file,
            pa.ipc.new_file(file, schema.STORED_PIECE) as writer,
        ):
            writer.write_batch(batch)

    def commit_ending(self, ending: Ending) -> None:
        write_json(self._folder / "endings" / f"{ending.recording_id}.json", asdict(ending))

    def commit_many(self, pieces: Sequence[Piece], endings: Sequence[Ending] = ()) -> None:
        """Overlaps the waits for the disk or the bucket, which are most of a short file's cost."""
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            list(pool.map(self.commit, pieces))
            list(pool.map(self.commit_ending, endings))

    def committed(self) -> dict[str, set[int]]:
        """The indices of each recording's committed pieces."""
        indices = defaultdict(set)
        for file in _files(self._folder / "pieces", ".arrow"):
            recording_id, index, _ = file.name.rsplit(".", 2)
            indices[recording_id].add(int(index))
        return dict(indices)

    def endings(self) -> dict[str, Ending]:
        rows = read_each(read_json, _files(self._folder / "endings", ".json"))
        return {row["recording_id"]: Ending(**row | _outcome(row)) for row in rows}

    def finished(self) -> dict[str, Ending]:
        """The endings of the recordings whose every piece is committed."""
        committed = self.committed()
        return {
            recording_id: ending
            for recording_id, ending in self.endings().items()
            if committed.get(recording_id, set()).issuperset(range(ending.pieces))
        }

    def read_pieces(self, keys: Sequence[PieceKey], *, audio: bool) -> Iterator[pa.RecordBatch]:
        """A row of `schema.STORED_PIECE` for each key, in order."""
        files = [self._piece_file(key) for key in keys]
        return read_each(partial(_read_piece, audio=audio), files)

    def save_inventory(self, recordings: Sequence[Recording]) -> None:
        rows = [_recording_row(recording) for recording in recordings]
        write_json(self.corpus / "work" / "inventory.json", {"recordings": rows})

    def load_inventory(self) -> list[Recording]:
        file = self.corpus / "work" / "inventory.json"
        return [_recording(row) for row in read_json(file)["recordings"]] if file.exists() else []

    def save_build(self, info: BuildInfo) -> None:
        """A run that timed no stage keeps the timings of the run that did the work."""
        before = None if info.stages else load_build(self.corpus)
        if before and before.key == info.key:
            info = replace(
                info, stages=before.stages, wall_s=before.wall_s, models_busy_s=before.models_busy_s
            )
        write_json(self.corpus / "work" / "build.json", asdict(info), indent=1)

    @property
    def _folder(self) -> Location:
        return self.corpus / "work" / self.key

    def _piece_file(self, key: PieceKey) -> Location:
        return self._folder / "pieces" / f"{key[0]}.{key[1]:05d}.arrow"


def load_build(corpus: Location) -> BuildInfo | None:
    """What the latest build saved, or None if there is no work store."""
    file = corpus / "work" / "build.json"
    if not file.exists():
        return None
    saved = read_json(file)
    saved["stages"] = {name: StageTime(**times) for name, times in saved["stages"].items()}
    return BuildInfo(**saved)


def is_corpus(folder: Location) -> bool:
    return any(is_written_by_vorba(folder / name) for name in _SIGNS_OF_A_CORPUS)


def claim_folder(corpus: Location) -> None:
    """Mark a new or empty folder as a corpus. Refuse one that holds anything but a corpus."""
    if corpus.filesystem.get_file_info(corpus.path).is_file:
        raise UsageError(f"{corpus} is a file; a corpus needs a folder")
    if not is_corpus(corpus):
        for file in corpus.files():
            name = file.uri[len(corpus.uri) + 1 :]
            if not name.startswith("work/lock") and name.split("/")[0] not in _FILE_SYSTEM_LITTER:
                raise UsageError(
                    f"{corpus} is not a Vorba corpus and is not empty (it holds {name}); "
                    "choose a new or empty folder"
                )
    if not (corpus / _CLAIM).exists():
        write_json(corpus / _CLAIM, {})


def nested_rows(pieces: pa.Table, column: str) -> pa.Table:
    """The clips or voices of stored pieces, a row each, beside their recording id and piece."""
    nested = pieces[column].combine_chunks()
    owners = pieces.select(["recording_id", "piece"]).take(pc.list_parent_indices(nested))
    rows = nested.flatten()
    return pa.Table.from_arrays(
        [*owners.columns, *rows.flatten()], [*owners.column_names, *rows.type.names]
    )


def _files(folder: Location, suffix: str) -> list[Location]:
    """A file manager's own files, such as .DS_Store and ._NAME, are not results."""
    return [f for f in folder.files() if f.name.endswith(suffix) and not f.name.startswith(".")]


def _read_piece(file: Location, audio: bool) -> pa.RecordBatch:
    try:
        with file.open() as stream:
            reader = pa.ipc.open_file(stream, options=None if audio else _WITHOUT_AUDIO)
            piece = reader.get_batch(0)
    except pa.ArrowInvalid as error:
        raise VorbaError(f"{file} is damaged ({error}); delete it and build again") from None
    schema.check_version(int(piece.schema.metadata[b"version"]), file)
    return piece


def _piece_row(piece: Piece) -> dict[str, Any]:
    return {
        "recording_id": piece.recording_id,
        "piece": piece.index,
        "seconds": piece.duration,
        "uncut_speech_s": _uncut_speech_s(piece),
        "reason": piece.reason,
        "detail": without_secrets(piece.detail),
        "voices": [
            (index, voice.seconds, voice.embeddings, voice.f0_hz)
            for index, voice in enumerate(piece.voices)
        ],
        "clips": [_clip_row(clip) for clip in piece.clips],
        "flac": [clip.flac for clip in piece.clips],
    }


def _clip_row(clip: Clip) -> dict[str, Any]:
    row = {
        name: getattr(clip.quality if name in schema.QUALITY else clip, name)
        for name in schema.STORED_CLIP.names
        if name != "flac_bytes"
    }
    row = {name: None if value != value else value for name, value in row.items()}  # NaN
    words = [(word.text, word.start, word.end) for word in clip.words]
    return row | {"words": words, "flac_bytes": len(clip.flac)}


def _uncut_speech_s(piece: Piece) -> float:
    inside_clips = sum(
        max(0.0, min(span.end, clip.end) - max(span.start, clip.start))
        for span in piece.speech
        for clip in piece.clips
    )
    return max(0.0, sum(span.duration for span in piece.speech) - inside_clips)


def _outcome(row: dict[str, Any]) -> dict[str, Any]:
    return {"reason": row["reason"] and Reason(row["reason"]), "warnings": tuple(row["warnings"])}


def _recording_row(recording: Recording) -> dict[str, Any]:
    """`asdict` would copy every value, which is slow over a million imported rows."""
    return {name: getattr(recording, name) for name in Recording.__dataclass_fields__} | {
        "chapter": recording.chapter and asdict(recording.chapter),
        "reference": [asdict(speech) for speech in recording.reference],
    }


def _recording(row: dict[str, Any]) -> Recording:
    nested: dict[str, Any] = {
        "chapter": row["chapter"] and Span(**row["chapter"]),
        "reference": tuple(Speech(**speech) for speech in row["reference"]),
    }
    return Recording(**row | nested | _outcome(row))
