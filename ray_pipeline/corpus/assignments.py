"""What outlasts a rebuild: the splits, and the settings that `vorba publish` was given."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import pyarrow as pa

from ray_pipeline.corpus.files import read_json, read_parquet, write_json, write_parquet
from ray_pipeline.corpus.settings import PublishSettings
from ray_pipeline.corpus.splits import Published
from ray_pipeline.errors import UsageError
from ray_pipeline.recipes.loading import validated, with_overrides
from ray_pipeline.storage import Location

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Choices:
    built: PublishSettings  # as the latest build had them
    changes: dict[str, Any] = field(default_factory=dict)  # by dotted key

    @property
    def settings(self) -> PublishSettings:
        tree = self.built.model_dump(mode="json")
        for key, value in self.changes.items():
            *groups, name = key.split(".", 1)
            reduce(dict.__getitem__, groups, tree)[name] = value
        return validated(PublishSettings, tree, "the settings remembered by `vorba publish`")


def publish_part(recipe: Mapping[str, Any]) -> PublishSettings:
    """The settings of a whole recipe that `publish` applies."""
    own = {key: value for key, value in recipe.items() if key in PublishSettings.model_fields}
    return validated(PublishSettings, own, "the corpus's recipe")


def load_choices(corpus: Location) -> Choices | None:
    file = corpus / "assignments" / "publish.json"
    if not file.exists():
        return None
    saved = read_json(file)
    return Choices(validated(PublishSettings, saved["built"], str(file)), saved["changes"])


def save_choices(corpus: Location, choices: Choices) -> None:
    content = {"changes": choices.changes, "built": choices.built.model_dump(mode="json")}
    write_json(corpus / "assignments" / "publish.json", content, indent=1)


def after_build(before: Choices | None, built: PublishSettings, given: Sequence[str]) -> Choices:
    """The latest word wins: a remembered change holds until a build itself changes that key."""
    if before is None:
        return Choices(built)
    old, new = _flat(before.built), _flat(built)
    changes = {}
    for key, value in before.changes.items():
        if old.get(key) != new.get(key) or _is_named(key, _keys(given)):
            logger.info("This build's %s replaces the one that `vorba publish` remembered.", key)
        else:
            changes[key] = value
    return Choices(built, changes)


def after_overrides(before: Choices, overrides: Sequence[str]) -> Choices:
    built = _flat(before.built)
    wanted = _flat(with_overrides(before.settings, overrides))
    if wanted["language"] != built["language"]:
        raise UsageError("--set language: the text depends on it, so it needs `vorba build`")
    wanted["exclude"] = absolute(wanted["exclude"])
    return Choices(
        before.built, {k: v for k, v in wanted.items() if k not in built or v != built[k]}
    )


def absolute(corpora: Sequence[str]) -> list[str]:
    """A remembered path must mean the same from any working directory."""
    return [Location.of(corpus).uri for corpus in corpora]


def load_published(corpus: Location) -> Published:
    file = corpus / "assignments" / "splits.parquet"
    if not file.exists():
        return Published()
    table = read_parquet(file)
    return Published(**{name: table[name].to_numpy() for name in table.column_names})


def save_published(corpus: Location, published: Published) -> None:
    write_parquet(corpus / "assignments" / "splits.parquet", pa.table(vars(published)))


def _flat(settings: PublishSettings) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in settings.model_dump(mode="json").items():
        if isinstance(value, dict):
            flat |= {f"{name}.{key}": item for key, item in value.items()}
        else:
            flat[name] = value
    return flat


def _keys(overrides: Sequence[str]) -> set[str]:
    return {override.partition("=")[0].strip() for override in overrides}


def _is_named(key: str, keys: Collection[str]) -> bool:
    return key in keys or key.partition(".")[0] in keys
