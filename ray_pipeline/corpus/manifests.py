"""The lists of clips that NeMo, Lhotse, `datasets` and LJSpeech's readers expect."""

import contextlib
import difflib
import gzip
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from ray_pipeline.corpus import schema
from ray_pipeline.storage import Location
from ray_pipeline.text.normalize import normalize


@dataclass(frozen=True)
class Exported:
    clip: dict[str, Any]  # the corpus's columns
    file: Location
    rate: int
    samples: int
    language: str

    @property
    def duration(self) -> float:
        return self.samples / self.rate


Append: TypeAlias = Callable[[Sequence[Exported]], object]

_AUDIOFOLDER = pa.schema(
    [pa.field("file_name", pa.string()), *(f for f in schema.KEPT if f.name != "audio")]
)
# A spreadsheet may split a line at any of these, and runs a cell that starts like a formula.
_FORMULA_START = re.compile(r'([|,;]"?)(?=[=+@-])')


def audio_file(format: str, out: Location, split: str, name: str) -> Location:
    if format == "ljspeech":
        return out / "wavs" / name
    return out / split / name[:2] / name  # in 256 folders, since a split may have millions


@contextlib.contextmanager
def open_manifest(format: str, out: Location, split: str) -> Iterator[Append]:
    """It appears under its name only once it is whole."""
    with (out / manifest_name(format, split)).create() as file, contextlib.ExitStack() as stack:
        if format == "audiofolder":  # Parquet, because CSV and JSON leave types to be guessed
            writer = stack.enter_context(pq.ParquetWriter(file, _AUDIOFOLDER))
            yield lambda clips: writer.write_table(_audiofolder_rows(clips, out / split))
            return
        if format == "lhotse":
            file = stack.enter_context(gzip.GzipFile("", "wb", fileobj=file, mtime=0))
        line = {"nemo": _nemo_line, "lhotse": _lhotse_line, "ljspeech": _ljspeech_line}[format]
        yield lambda clips: file.write("".join(f"{line(clip)}\n" for clip in clips).encode())


def manifest_name(format: str, split: str) -> str:
    return {
        "nemo": f"{split}_manifest.json",
        "lhotse": f"cuts_{split}.jsonl.gz",
        "audiofolder": f"{split}/metadata.parquet",
        "ljspeech": f"metadata_{split}.csv",
    }[format]


def spelt_out(text: str, normalized: str, language: str) -> str:
    """The text with its numbers in words, but its case and punctuation, which synthesis needs."""
    if not any(character.isdigit() for character in text):
        return text
    written, spoken = text.split(), normalized.split()
    plain = [word if re.search(r"\d", word) else normalize(word, language) for word in written]
    words = []
    for kind, start, end, first, last in difflib.SequenceMatcher(None, plain, spoken).get_opcodes():
        if kind == "equal" or (kind == "delete" and not any(plain[start:end])):
            words += written[start:end]
        elif last > first:
            ending = re.search(r"[.,;:!?…]*$", written[end - 1] if end > start else "")
            words.append(" ".join(spoken[first:last]) + (ending[0] if ending else ""))
    return " ".join(words)


def _words_in_clip(clip: dict[str, Any]) -> list[dict[str, Any]]:
    length_s = clip["end"] - clip["start"]
    return [
        word
        | {t: round(min(max(word[t] - clip["start"], 0), length_s), 3) for t in ("start", "end")}
        for word in clip["words"]
    ]


def _nemo_line(exported: Exported) -> str:
    clip = exported.clip
    entry = {
        "audio_filepath": exported.file.uri,
        "duration": exported.duration,
        "text": clip["text"],
        "normalized_text": clip["text_normalized"],
        "lang": exported.language,
        "speaker": clip["speaker"],
        "gender": clip["gender"],
    }
    return _json(entry)


def _lhotse_line(exported: Exported) -> str:
    clip = exported.clip
    whole = {"id": clip["id"], "start": 0, "duration": exported.duration, "channel": 0}
    words = [
        [w["text"], w["start"], round(w["end"] - w["start"], 3), None] for w in _words_in_clip(clip)
    ]
    supervision = whole | {name: clip[name] for name in ("text", "speaker", "gender")}
    supervision |= {"recording_id": clip["id"], "language": exported.language}
    supervision |= {"custom": {"normalized_text": clip["text_normalized"]}}
    kind = "file" if exported.file.is_local else "url"
    recording = {
        "id": clip["id"],
        "sources": [{"type": kind, "channels": [0], "source": exported.file.uri}],
        "sampling_rate": exported.rate,
        "num_samples": exported.samples,
        "duration": exported.duration,
    }
    supervisions = [supervision | ({"alignment": {"word": words}} if words else {})]
    return _json(whole | {"supervisions": supervisions, "recording": recording, "type": "MonoCut"})


def _ljspeech_line(exported: Exported) -> str:
    """The format has no quoting, so a text must not hold its separators."""
    clip = exported.clip
    texts = clip["text"], spelt_out(clip["text"], clip["text_normalized"], exported.language)
    line = "|".join([clip["id"], *(" ".join(text.replace("|", " ").split()) for text in texts)])
    return _FORMULA_START.sub(r"\1 ", line)


def _audiofolder_rows(clips: Sequence[Exported], folder: Location) -> pa.Table:
    rows = [
        exported.clip | {"file_name": exported.file.uri.removeprefix(f"{folder}/")}
        for exported in clips
    ]
    return pa.Table.from_pylist(rows, _AUDIOFOLDER)


def _json(entry: dict[str, Any]) -> str:
    """Escaped to ASCII: NeMo and Lhotse open manifests in the locale's encoding."""
    return json.dumps({key: value for key, value in entry.items() if value is not None})
