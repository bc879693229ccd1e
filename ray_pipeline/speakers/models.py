"""Where the speaker models' files are: on the hub, in a folder or on S3."""

import fnmatch
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ray_pipeline.asr.models import hub_errors, is_hub_id, made_once
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.speakers.pipeline import CONFIG, read_config
from ray_pipeline.speakers.settings import DiarizationSettings, EmbedderSettings
from ray_pipeline.storage import Location

_PIPELINE_FILES = [CONFIG, "*.bin", "*.npz", "*.onnx"]
_EMBEDDER_FILES = {"torchscript": "*.pt", "onnx": "*.onnx", "pyannote": "pytorch_model.bin"}


@dataclass(frozen=True, slots=True)
class Located:
    path: Path  # a pipeline's folder, or an embedder's file
    revision: str  # the hub commit, or a digest of the files


def locate_pipeline(model: str, revision: str | None = None) -> Located:
    folder, names, found = _fetch(model, revision, _PIPELINE_FILES)
    if CONFIG not in names:
        raise VorbaError(
            f"no pyannote pipeline at {model}: give a folder with its {CONFIG} or a hub id, "
            "or turn speakers off with --set diarization.model=null"
        )
    read_config(folder)
    return Located(folder, found)


def locate_embedder(settings: EmbedderSettings) -> Located:
    model, pattern = settings.model, settings.file or _EMBEDDER_FILES[settings.kind]
    if not is_hub_id(model) and model.endswith((".pt", ".onnx", ".bin", ".ckpt", ".jit")):
        model, _, pattern = Location.of(model).uri.rpartition("/")
    folder, names, found = _fetch(model, settings.revision, [pattern])
    if not names:
        raise VorbaError(f"no embedder at {settings.model}: it has no file {pattern}")
    if len(names) > 1:
        raise UsageError(f"embedder {settings.model} has {' and '.join(names[:2])}: set its `file`")
    return Located(folder / names[0], found)


def locate_speaker_models(settings: DiarizationSettings) -> dict[str, Located]:
    """Every model that these settings name, on this machine's disk."""
    located = {}
    if settings.model:
        located[settings.model] = locate_pipeline(settings.model, settings.revision)
    return located | {each.model: locate_embedder(each) for each in settings.embedders}


def _fetch(
    model: str, revision: str | None, patterns: Sequence[str]
) -> tuple[Path, list[str], str]:
    """A local folder, the names of its files that match, and their revision."""
    if is_hub_id(model):
        from huggingface_hub import snapshot_download

        with hub_errors(model):
            folder = Path(snapshot_download(model, revision=revision, allow_patterns=[*patterns]))
        names = [path.relative_to(folder).as_posix() for path in folder.rglob("*")]
        return folder, _matching(names, patterns), folder.name
    where = Location.of(model)
    if len(patterns) == 1 and "*" not in patterns[0]:  # its folder may be a whole home
        names = [name for name in patterns if (where / name).exists()]
    else:
        names = _matching([file.uri[len(where.uri) + 1 :] for file in where.files()], patterns)
    digest = hashlib.sha256()
    for name in names:
        digest.update(name.encode() + hashlib.sha256((where / name).read()).digest())
    found = digest.hexdigest()[:40]

    def copy(folder: Path) -> None:
        for name in names:
            Location.of(folder / name).write((where / name).read())

    local = where.is_local or not names
    return Path(where.path) if local else made_once(f"copies/{found}", copy), names, found


def _matching(names: Sequence[str], patterns: Sequence[str]) -> list[str]:
    return sorted({name for pattern in patterns for name in fnmatch.filter(names, pattern)})
