"""Fixing exactly which models a build uses, before it does any work."""

from collections.abc import Mapping
from typing import TypeVar

from ray_pipeline.asr.models import is_hub_id, model_revision, portable_name
from ray_pipeline.asr.settings import ReaderSettings
from ray_pipeline.recipes.recipe import Recipe
from ray_pipeline.speakers.settings import DiarizationSettings, EmbedderSettings
from ray_pipeline.speakers.stage import check_speaker_models

Named = TypeVar("Named", ReaderSettings, DiarizationSettings, EmbedderSettings)


def pinned(recipe: Recipe, earlier: Mapping[str, str | None]) -> Recipe:
    """The recipe with every revision filled in. A missing or gated model raises.

    A hub model keeps the revision that this corpus used `earlier`: a new commit on the hub must
    not start a week-long build again.
    """

    def remembered(named: Named) -> Named:
        if named.model is None:
            return named
        revision = (named.revision or earlier.get(named.model)) if is_hub_id(named.model) else None
        return named.model_copy(update={"model": portable_name(named.model), "revision": revision})

    def reader(settings: ReaderSettings) -> ReaderSettings:
        settings = remembered(settings)
        if settings.revision and settings.revision == earlier.get(settings.model):
            return settings
        return _with_revision(settings, model_revision(settings.model, settings.revision))

    transcriber = reader(recipe.transcriber)
    validator = recipe.validator and reader(recipe.validator)
    speakers = _with_embedders(
        remembered(recipe.diarization), [remembered(e) for e in recipe.diarization.embedders]
    )
    if any(not each.revision for each in (speakers, *speakers.embedders) if each.model):
        found = check_speaker_models(speakers)
        speakers = _with_embedders(
            _with_revision(speakers, found.get(speakers.model or "")),
            [_with_revision(each, found[each.model]) for each in speakers.embedders],
        )
    return recipe.model_copy(
        update={"transcriber": transcriber, "validator": validator, "diarization": speakers}
    )


def revisions(recipe: Recipe) -> dict[str, str | None]:
    speakers = recipe.diarization
    used = (speakers, *speakers.embedders, recipe.transcriber, recipe.validator)
    return {each.model: each.revision for each in used if each and each.model}


def _with_revision(named: Named, revision: str | None) -> Named:
    return named.model_copy(update={"revision": revision})


def _with_embedders(
    settings: DiarizationSettings, embedders: list[EmbedderSettings]
) -> DiarizationSettings:
    return settings.model_copy(update={"embedders": tuple(embedders)})
