"""`vorba fetch`: a recipe's models, and a recipe that names them, for a cluster with no hub."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ray_pipeline.asr.models import PYTHON_PREFIX, Family, LocalModel, is_hub_id, locate_model
from ray_pipeline.asr.readers import needs_conversion
from ray_pipeline.asr.settings import ReaderSettings
from ray_pipeline.errors import UsageError
from ray_pipeline.recipes.loading import commented_yaml
from ray_pipeline.recipes.recipe import Recipe
from ray_pipeline.settings import Settings
from ray_pipeline.speakers.models import locate_embedder, locate_pipeline
from ray_pipeline.speakers.pipeline import CONFIG, read_config
from ray_pipeline.speakers.settings import DiarizationSettings, EmbedderSettings
from ray_pipeline.storage import Location
from ray_pipeline.training.families import find_base
from ray_pipeline.training.settings import TrainRecipe

S = TypeVar("S", bound=Settings)

_HEADING = "# Written by `vorba fetch`, which replaces it. Put changes in a file that extends it.\n"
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

    def add_model(self, name: str, model: LocalModel) -> Location:
        if model.path.is_file():
            return self.add(name, model.revision, model.path.parent, [model.path]) / model.path.name
        files = [file for file in model.path.iterdir() if file.is_file()]
        return self.add(name, model.revision, model.path, files)


def fetch(
    recipe: Recipe | TrainRecipe,
    out: str | os.PathLike[str] | Location,
    *,
    mounted_at: str | None = None,
) -> Location:
    """Store the recipe's models in `out`, and return the recipe file that names them there.

    `mounted_at` is where the workers will find that folder, if it is to be moved. Models that
    are already stored are not copied again.
    """
    if mounted_at and "://" not in mounted_at and not os.path.isabs(mounted_at):
        raise UsageError(f"--mounted-at {mounted_at}: give an absolute path, or s3://...")
    store = _Store(Location.of(out), Location.of(mounted_at or out))
    models: dict[str, Settings | None]
    if isinstance(recipe, TrainRecipe):
        base = store.add_model(recipe.model.base, find_base(recipe.model).files)
        models = {"model": recipe.model.model_copy(update={"base": base.uri, "revision": None})}
        name: str = recipe.model.family
    else:
        models = {
            "diarization": _stored_speaker_models(recipe.diarization, store),
            "transcriber": _stored_reader(recipe.transcriber, store),
            "validator": recipe.validator and _stored_reader(recipe.validator, store),
        }
        name = "recipe"
    file = store.written / f"{name}.yaml"
    text = _HEADING + commented_yaml(recipe.model_copy(update=models))
    if file.exists() and not file.read().startswith(_HEADING.encode()):
        raise UsageError(f"{file} was not written by `vorba fetch`; move it, or give another --out")
    file.write(text.encode())
    return store.seen / file.name


def _stored_reader(settings: ReaderSettings, store: _Store) -> ReaderSettings:
    if settings.model.startswith(PYTHON_PREFIX):
        return settings
    model = locate_model(settings.model, settings.revision)
    if model.family is Family.WHISPER and needs_conversion(settings):
        from ray_pipeline.asr.ctranslate import converted

        revision = f"{model.revision}-ctranslate2"
        model = LocalModel(converted(model), revision, Family.CTRANSLATE2_WHISPER)
    return _naming(settings, store.add_model(settings.model, model))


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
