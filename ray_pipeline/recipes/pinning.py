"""Fixing exactly which models a build uses, before it does any work."""

from collections.abc import Mapping
from typing import TypeAlias, TypeVar

from ray_pipeline.asr.models import is_hub_id, model_revision, portable_name
from ray_pipeline.asr.settings import ReaderSettings
from ray_pipeline.recipes.recipe import Recipe
from ray_pipeline.speakers.settings import DiarizationSettings, EmbedderSettings
from ray_pipeline.speakers.stage import check_speaker_models

Revisions: TypeAlias = Mapping[str, str | None]  # by model
Named = TypeVar("Named", ReaderSettings, DiarizationSettings, EmbedderSettings)


def pinned(recipe: Recipe, earlier: Revisions) -> Recipe:
    """The recipe with every revision filled in. A missing or gated model raises.

    A hub model keeps the revision that this corpus used `earlier`: a new commit on the hub must
    not start a week-long build again.
    """
    changes = {
        "transcriber": _pinned_reader(recipe.transcriber, earlier),
        "validator": recipe.validator and _pinned_reader(recipe.validator, earlier),
        "diarization": pinned_speakers(recipe.diarization, earlier),
    }
    return recipe.model_copy(update=changes)


def pinned_speakers(settings: DiarizationSettings, earlier: Revisions) -> DiarizationSettings:
    settings = _with_embedders(
        _remembered(settings, earlier), [_remembered(each, earlier) for each in settings.embedders]
    )
    has_pipeline = settings.model is None or _is_known(settings, earlier)
    if has_pipeline and all(_is_known(each, earlier) for each in settings.embedders):
        return settings
    found = check_speaker_models(settings)
    return _with_embedders(
        _with_revision(settings, found.get(settings.model or "")),
        [_with_revision(each, found[each.model]) for each in settings.embedders],
    )


def revisions(recipe: Recipe) -> dict[str, str | None]:
    speakers = recipe.diarization
    used = (speakers, *speakers.embedders, recipe.transcriber, recipe.validator)
    return {each.model: each.revision for each in used if each and each.model}


def _pinned_reader(settings: ReaderSettings, earlier: Revisions) -> ReaderSettings:
    settings = _remembered(settings, earlier)
    if _is_known(settings, earlier):
        return settings
    return _with_revision(settings, model_revision(settings.model, settings.revision))


def _remembered(named: Named, earlier: Revisions) -> Named:
    """A folder's files may have changed since, so only a hub model has a revision to keep."""
    if named.model is None:
        return named
    revision = (named.revision or earlier.get(named.model)) if is_hub_id(named.model) else None
    return named.model_copy(update={"model": portable_name(named.model), "revision": revision})


def _is_known(
    named: ReaderSettings | DiarizationSettings | EmbedderSettings, earlier: Revisions
) -> bool:
    return named.revision is not None and named.revision == earlier.get(named.model or "")


def _with_revision(named: Named, revision: str | None) -> Named:
    return named.model_copy(update={"revision": revision})


def _with_embedders(
    settings: DiarizationSettings, embedders: list[EmbedderSettings]
) -> DiarizationSettings:
    return settings.model_copy(update={"embedders": tuple(embedders)})
