"""Finding a model's files: on the hub, in a folder or on S3. Each node fetches them once."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from filelock import FileLock

from ray_pipeline.errors import VorbaError
from ray_pipeline.storage import Location

PYTHON_PREFIX = "python:"  # names a function that returns a Reader, instead of a model
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_SMALL_FILES = ["*.json", "*.txt", "*.model"]
_WEIGHTS_BY_PREFERENCE = [
    r"model(-\d+-of-\d+)?\.safetensors",
    r"model\.bin",
    r"pytorch_model(-\d+-of-\d+)?\.bin",
    r"[^/]+\.nemo",
]
_FINGERPRINT_BYTES = 1 << 20


class Family(StrEnum):
    WHISPER = "whisper"
    CTRANSLATE2_WHISPER = "ctranslate2_whisper"
    PARAKEET = "parakeet"
    CTC = "ctc"
    NEMO = "nemo"


@dataclass(frozen=True)
class LocalModel:
    path: Path  # a folder, or a .nemo file
    revision: str  # the hub commit, or a fingerprint of the files
    family: Family


def is_hub_id(name: str) -> bool:
    return bool(_HUB_ID.fullmatch(name)) and not name.endswith(".nemo") and not Path(name).exists()


def is_folder(name: str) -> bool:
    """Whether the model is files of the user's own, which every worker must see."""
    return not (is_hub_id(name) or name.startswith(PYTHON_PREFIX))


def portable_name(name: str) -> str:
    """The name as a worker in another directory needs it."""
    return Location.of(name).uri if is_folder(name) else name


def model_revision(name: str, revision: str | None = None) -> str:
    """Which exact model a name means now. Raises if it is missing or gated; fetches no weights."""
    if name.startswith(PYTHON_PREFIX):
        return name
    if not is_hub_id(name):
        return _fingerprint(Location.of(name))
    from huggingface_hub import hf_hub_download

    with hub_errors(name):
        cached = _cached_snapshot(name, revision) if revision else None
        if cached:
            return cached.name
        from huggingface_hub.errors import RemoteEntryNotFoundError

        try:
            return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
        except RemoteEntryNotFoundError:  # a NeMo repository
            return Path(hf_hub_download(name, "README.md", revision=revision)).parent.name


def locate_model(name: str, revision: str | None = None) -> LocalModel:
    """The model on this node's disk, fetched if need be."""
    found = model_revision(name, revision)
    if is_hub_id(name):
        with hub_errors(name):
            path = _cached_snapshot(name, found) or _download(name, found)
    elif (where := Location.of(name)).is_local:
        path = Path(where.path)
    else:
        path = made_once(f"copies/{found}", lambda folder: _copy(where, folder))
    if path.is_dir() and not (path / "config.json").exists():
        path = next(path.glob("*.nemo"), path)
    return LocalModel(path, found, _family(name, path))


def made_once(name: str, make: Callable[[Path], None]) -> Path:
    """A cache folder that one process fills while others wait. It appears whole or not at all."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vorba"
    folder = Path(os.environ.get("VORBA_CACHE") or default) / name
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                    unfinished = Path(scratch) / "model"
                    make(unfinished)
                    unfinished.rename(folder)
    return folder


def _cached_snapshot(name: str, revision: str) -> Path | None:
    """The snapshot of an exact commit, if its weights are all here. Needs no network."""
    from huggingface_hub import constants

    repository = Path(constants.HF_HUB_CACHE) / f"models--{name.replace('/', '--')}"
    folder = repository / "snapshots" / revision
    weights = _weights([path.name for path in folder.glob("*")])
    shards = re.search(r"-of-(\d+)\.", weights[0]) if weights else None
    return folder if len(weights) == (int(shards[1]) if shards else 1) else None


def _download(name: str, revision: str) -> Path:
    from huggingface_hub import list_repo_files, snapshot_download

    weights = _weights(list_repo_files(name, revision=revision))
    # Weights come last, so that having them means having everything.
    snapshot_download(name, revision=revision, allow_patterns=_SMALL_FILES)
    return Path(snapshot_download(name, revision=revision, allow_patterns=weights))


def _weights(names: list[str]) -> list[str]:
    for pattern in _WEIGHTS_BY_PREFERENCE:
        if matching := [name for name in names if re.fullmatch(pattern, name)]:
            return matching
    return []


@contextlib.contextmanager
def hub_errors(name: str) -> Iterator[None]:
    from huggingface_hub import errors

    offline = "or give a folder that `vorba fetch` wrote"
    try:
        yield
    except errors.GatedRepoError as error:
        raise VorbaError(
            f"model {name} is gated: accept its terms at https://huggingface.co/{name} and set "
            f"HF_TOKEN, {offline}"
        ) from error
    except errors.RevisionNotFoundError as error:
        raise VorbaError(f"model {name} has no such revision: check its `revision`") from error
    except errors.RepositoryNotFoundError as error:
        raise VorbaError(
            f"model {name} is neither a folder nor on the hub: check the name, and set HF_TOKEN "
            "if it is private"
        ) from error
    except (
        errors.HfHubHTTPError,
        errors.LocalEntryNotFoundError,
        errors.OfflineModeIsEnabled,
    ) as error:
        raise VorbaError(
            f"model {name} is not in the cache and the hub did not provide it: check the name, "
            f"the network and HF_TOKEN, {offline}"
        ) from error


def _model_files(where: Location) -> list[Location]:
    if where.name.endswith(".nemo"):
        files = [where] if where.exists() else []
    else:
        files = [file for file in where.files() if where / file.name == file]
    if not _weights([file.name for file in files]):
        raise VorbaError(
            f"no model at {where}: give a folder with its weights, a .nemo file, or a hub id "
            "such as openai/whisper-small"
        )
    return files


def _fingerprint(where: Location) -> str:
    """Changes when the model is trained again, without reading gigabytes to find out."""
    digest = hashlib.sha256()
    for location in _model_files(where):
        with location.open() as file:
            size = file.size()
            digest.update(f"{location.name}:{size}".encode())
            for offset in range(0, size, max(_FINGERPRINT_BYTES, size // 8)):
                digest.update(file.read_at(min(_FINGERPRINT_BYTES, size - offset), offset))
    return digest.hexdigest()[:40]


def _copy(where: Location, folder: Path) -> None:
    folder.mkdir()
    for location in _model_files(where):
        with location.open() as source, open(folder / location.name, "wb") as target:
            shutil.copyfileobj(source, target, 16 << 20)


def _family(name: str, path: Path) -> Family:
    if path.suffix == ".nemo":
        return Family.NEMO
    if (path / "model.bin").exists():
        return Family.CTRANSLATE2_WHISPER
    try:
        config = json.loads((path / "config.json").read_bytes())
    except (OSError, ValueError) as error:
        raise VorbaError(f"model {name} has no readable config.json") from error
    families = {
        "whisper": Family.WHISPER,
        "parakeet_tdt": Family.PARAKEET,
        "wav2vec2": Family.CTC,
    }
    if config.get("model_type") not in families:
        raise VorbaError(
            f"model {name} is a {config.get('model_type')} model; readers are Whisper, "
            "Parakeet TDT, wav2vec 2.0 and .nemo files"
        )
    return families[config["model_type"]]
