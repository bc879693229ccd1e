"""Settings from a YAML recipe and `key=value` overrides, and back to commented YAML."""

import difflib
import posixpath
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from ray_pipeline.errors import UsageError
from ray_pipeline.storage import Location

S = TypeVar("S", bound=BaseModel)
Tree = dict[str, Any]


class _UniqueKeys(yaml.SafeLoader):
    """PyYAML lets a repeated key silently replace the first, with all the settings under it."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"{key.value} is given twice", key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def load_settings(kind: type[S], recipe: str, built_in: Path, overrides: Sequence[str] = ()) -> S:
    """Read the recipe of that name in `built_in`, or that file, which may name one it `extends`."""
    tree = _merged(_default_groups(kind), _read_recipe(recipe, built_in, seen=()))
    return with_overrides(validated(kind, tree, recipe), overrides)


def with_overrides(settings: S, overrides: Sequence[str]) -> S:
    """A copy with each `a.b=value` applied. Values are read as YAML."""
    tree = settings.model_dump(mode="json")
    for override in overrides:
        key, equals, text = override.partition("=")
        if not (equals and key.strip() and text.strip()):  # an unset shell variable is not null
            raise UsageError(f"--set {override}: write it as key=value, or key=null for none")
        change = _parse(text, f"--set {key}")
        for name in reversed(key.strip().split(".")):
            change = {name: change}
        tree = _merged(tree, change)
    return validated(type(settings), tree, "--set")


def validated(kind: type[S], tree: Mapping[str, Any], origin: str) -> S:
    try:
        return kind.model_validate(tree)
    except ValidationError as invalid:
        problems = "; ".join(_problem(kind, error) for error in invalid.errors())
        raise UsageError(f"{origin}: {problems}") from None


def commented_yaml(settings: BaseModel) -> str:
    """Every setting under its description. Loading the text gives the same settings."""
    return "\n".join(_lines(settings, indent="")).lstrip() + "\n"


def recipe_names(built_in: Path) -> list[str]:
    return sorted(path.stem for path in built_in.glob("*.yaml"))


def _default_groups(kind: type[BaseModel]) -> Tree:
    """Pydantic would forget a group's default, such as a reader's model, once one key is given."""
    return {
        name: field.default.model_dump(mode="json")
        for name, field in kind.model_fields.items()
        if isinstance(field.default, BaseModel) and not field.discriminator
    }


def _read_recipe(recipe: str, built_in: Path, seen: tuple[Location, ...]) -> Tree:
    names = recipe_names(built_in)
    if recipe in names:
        path = Location.of(built_in / f"{recipe}.yaml")
    else:
        beside = posixpath.dirname(seen[-1].uri) if seen and "://" not in recipe else ""
        path = Location.of(posixpath.join(beside, recipe))
    if not path.filesystem.get_file_info(path.path).is_file:
        raise UsageError(f"no recipe {recipe!r}: give a YAML file or one of {', '.join(names)}")
    if path in seen:
        raise UsageError(f"{path}: the recipe extends itself")
    tree = _parse(path.read(), str(path)) or {}
    if not isinstance(tree, dict):
        raise UsageError(f"{path}: a recipe is a mapping of settings, as `vorba recipe` prints")
    if "extends" in tree and not tree["extends"]:
        raise UsageError(f"{path}: extends is empty; name a recipe, or remove the line")
    base = tree.pop("extends", None)
    return _merged(_read_recipe(str(base), built_in, (*seen, path)), tree) if base else tree


def _parse(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.load(text, _UniqueKeys)
    except (yaml.YAMLError, ValueError) as error:  # the second for an impossible date
        raise UsageError(f"{origin}: not valid YAML: {' '.join(str(error).split())}") from None


def _merged(base: Any, change: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(change, dict)):
        return change
    return base | {key: _merged(base.get(key), value) for key, value in change.items()}


def _problem(kind: type[BaseModel], error: Mapping[str, Any]) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        close = difflib.get_close_matches(key, list(_keys(kind)), n=1)
        return f"unknown setting {key}" + (f" (did you mean {close[0]}?)" if close else "")
    message = error["msg"].removeprefix("Value error, ")
    given = "" if isinstance(error["input"], dict) else f" (got {error['input']!r})"
    return f"{key}: {message}{given}" if key else message


def _keys(kind: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in kind.model_fields.items():
        yield prefix + name
        for option in (field.annotation, *get_args(field.annotation)):
            if isinstance(option, type) and issubclass(option, BaseModel):
                yield from _keys(option, f"{prefix}{name}.")


def _lines(settings: BaseModel, indent: str) -> Iterator[str]:
    values = settings.model_dump(mode="json")
    for name, field in type(settings).model_fields.items():
        group = getattr(settings, name)
        if not indent:
            yield ""
        for line in textwrap.wrap(field.description or "", 96 - len(indent)):
            yield f"{indent}# {line}"
        if isinstance(group, BaseModel):
            yield f"{indent}{name}:"
            yield from _lines(group, indent + "  ")
        else:
            text = yaml.safe_dump({name: values[name]}, allow_unicode=True, sort_keys=False)
            yield textwrap.indent(text.rstrip(), indent)
