"""`vorba fetch`: a recipe's models, and a recipe that names them, for a cluster with no hub."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ray_pipeline.asr.models import PYTHON_PREFIX, Family, is_hub_id, locate_model
from ray_pipeline.asr.settings import ReaderSettings
from ray_pipeline.errors import UsageError
from ray_pipeline.recipes.loading import commented_yaml
from ray_pipeline.recipes.recipe import Recipe
from ray_pipeline.settings import Settings
from ray_pipeline.speakers.models import locate_embedder, locate_pipeline
from ray_pipeline.speakers.pipeline import CONFIG, read_config
from ray_pipeline.speakers.settings import DiarizationSettings, EmbedderSettings
from ray_pipeline.storage import Location

S = TypeVar("S", bound=Settings)

RECIPE_FILE = "recipe.yaml"
_WEIGHTS = (".safetensors", ".bin", ".nemo")
_PIPELINE_PARTS = ("segmentation", "embedding", "plda")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Store:
    written: Location
    seen: Location  # the same folder, as the workers will find it

    def add(self, name: str, revision: str, root: Path, files: Sequence[Path]) -> Location:
        """Copy what is not there yet, weights last so that a half-copied model is no model."""
        stem = name if is_hub_id(name) else Location.of(name).name
        folder = f"{re.sub(r'[^A-Za-z0-9._-]+', '--', stem)}-{revision}"
        stored = set((self.written / folder).files())
        size_gb = sum(file.stat().st_size for file in files) / 1e9
        logger.info("%s: %.2f GB in %s", name, size_gb, self.written / folder)
        for file in sorted(files, key=lambda file: file.suffix in _WEIGHTS):
            target = self.written / folder / file.relative_to(root).as_posix()
            if target not in stored:  # a file is whole or absent, and the folder names its content
                Location.of(file).copy_to(target)
        return self.seen / folder


def fetch(
    recipe: Recipe, out: str | os.PathLike[str] | Location, *, mounted_at: str | None = None
) -> Location:
    """Store the recipe's models in `out`, and return the recipe file that names them there.

    `mounted_at` is where the workers will find that folder, if it is to be moved. Models that
    are already stored are not copied again.
    """
    if mounted_at and "://" not in mounted_at and not os.path.isabs(mounted_at):
        raise UsageError(f"--mounted-at {mounted_at}: give an absolute path, or s3://...")
    store = _Store(Location.of(out), Location.of(mounted_at or out))
    stored = recipe.model_copy(
        update={
            "diarization": _stored_speaker_models(recipe.diarization, store),
            "transcriber": _stored_reader(recipe.transcriber, store),
            "validator": recipe.validator and _stored_reader(recipe.validator, store),
        }
    )
    (store.written / RECIPE_FILE).write(commented_yaml(stored).encode())
    return store.seen / RECIPE_FILE


def _stored_reader(settings: ReaderSettings, store: _Store) -> ReaderSettings:
    if settings.model.startswith(PYTHON_PREFIX):
        return settings
    model = locate_model(settings.model, settings.revision)
    path, revision = model.path, model.revision
    uses_ctranslate = settings.beam > 1 or getattr(settings, "engine", "") == "faster-whisper"
    if model.family is Family.WHISPER and uses_ctranslate:
        from ray_pipeline.asr.ctranslate import converted

        path, revision = converted(model), f"{revision}-ctranslate2"
    if path.is_file():
        return _naming(
            settings, store.add(settings.model, revision, path.parent, [path]) / path.name
        )
    files = [file for file in path.iterdir() if file.is_file()]
    return _naming(settings, store.add(settings.model, revision, path, files))


def _stored_speaker_models(settings: DiarizationSettings, store: _Store) -> DiarizationSettings:
    if settings.model:
        pipeline = locate_pipeline(settings.model, settings.revision)
        _check_self_contained(pipeline.path, settings.model)
        files = [Path(file.path) for file in Location.of(pipeline.path).files()]
        folder = store.add(settings.model, pipeline.revision, pipeline.path, files)
        settings = _naming(settings, folder)
    embedders = tuple(_stored_embedder(each, store) for each in settings.embedders)
    return settings.model_copy(update={"embedders": embedders})


def _stored_embedder(settings: EmbedderSettings, store: _Store) -> EmbedderSettings:
    found = locate_embedder(settings)
    folder = store.add(settings.model, found.revision, found.path.parent, [found.path])
    return _naming(settings, folder).model_copy(update={"file": found.path.name})


def _check_self_contained(folder: Path, name: str) -> None:
    parameters = read_config(folder)["pipeline"]["params"]
    for part in _PIPELINE_PARTS:
        source = parameters.get(part)
        source = source.get("checkpoint") if isinstance(source, dict) else source
        if isinstance(source, str) and not source.startswith("$model"):
            raise UsageError(
                f"the pipeline {name} takes its {part} from {source}, so it would not work "
                f"offline; put that in its folder, and name it $model/NAME in {CONFIG}"
            )


def _naming(settings: S, model: Location) -> S:
    return settings.model_copy(update={"model": model.uri, "revision": None})
