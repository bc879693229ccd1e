"""Which files of a folder or a hub repository hold the labels, and for which split."""

import fnmatch
import logging
import posixpath
import re
from collections.abc import Sequence
from typing import Any

import yaml

from ray_pipeline.errors import UsageError
from ray_pipeline.sources.declared import SPLITS

logger = logging.getLogger(__name__)

# In order of preference; each pattern is matched against a whole lower-cased relative path.
_LAYOUTS = (
    r"(.*/)?(train|dev|test)\.tsv",  # Common Voice's own splits
    r"(.*/)?validated\.tsv",
    r"(.*/)?metadata\.(csv|jsonl|parquet)",  # audiofolder
    r".*\.parquet",
    rf"(.*/)?([^/]*[-_.])?(manifest|{'|'.join(SPLITS)})([-_.][^/]*)?\.(jsonl|[ct]sv)",  # NeMo
    rf"([^/]*[-_.])?(manifest|{'|'.join(SPLITS)})([-_.][^/]*)?\.json",
)
_ANY_TABLE = r"[^/]*\.(jsonl|[ct]sv)"
_HIDDEN = re.compile(r"(^|/)(\.|@eaDir|__MACOSX)")


def label_files(
    where: str, names: Sequence[str], card: bytes | None, config: str | None
) -> dict[str, str | None]:
    """Those of the relative `names` that hold labels, each with its split. Empty if none does."""
    names = [name for name in names if not _HIDDEN.search(name)]
    declared = _card_files(where, names, card, config)
    if declared is None and config:
        declared = dict.fromkeys(name for name in names if config in name.split("/")[:-1])
        if not declared:
            raise UsageError(f"{where} has no configuration or folder named {config}")
    names = names if declared is None else list(declared)
    for layout in _LAYOUTS:
        if tables := [name for name in names if re.fullmatch(layout, name.lower())]:
            splits = {name: (declared or {}).get(name) or name for name in tables}
            return _in_known_splits({name: split_named_in(of) for name, of in splits.items()})
    return {}


def loose_tables(names: Sequence[str]) -> list[str]:
    """Tables of any name at the top of a folder."""
    return [n for n in names if re.fullmatch(_ANY_TABLE, n.lower()) and not _HIDDEN.search(n)]


def split_named_in(path: str) -> str | None:
    """train-00000.parquet, dev/metadata.csv and test_manifest.json each name their split."""
    words = re.split(r"[^a-z]+", posixpath.splitext(path.lower())[0])
    return next((SPLITS[word] for word in reversed(words) if word in SPLITS), None)


def _in_known_splits(tables: dict[str, str | None]) -> dict[str, str | None]:
    """Beside train and test, files such as `other` and `invalidated` are not the corpus."""
    others = [name for name, split in tables.items() if split is None]
    if len(others) in (0, len(tables)):
        return tables
    logger.warning(
        "Left out, as they belong to no train, validation or test split: %s. "
        "To import one, name it as a source.",
        ", ".join(others[:5]) + (f" and {len(others) - 5} more" if others[5:] else ""),
    )
    return {name: split for name, split in tables.items() if split}


def _card_files(
    where: str, names: Sequence[str], card: bytes | None, config: str | None
) -> dict[str, str | None] | None:
    """The files of one configuration, as a data set's README.md declares them."""
    configs = _configs(card or b"")
    if not configs:
        return None
    defaults = [name for name, entry in configs.items() if entry.get("default")]
    chosen = config or next(iter(defaults or (configs if len(configs) == 1 else ["default"])))
    if chosen not in configs:
        raise UsageError(f"{where}: choose a configuration with --config: {', '.join(configs)}")
    entries = configs[chosen].get("data_files") or "*"
    folder = configs[chosen].get("data_dir") or ""
    files: dict[str, str | None] = {}
    for entry in _listed(entries):
        split, paths = (
            (entry.get("split"), entry.get("path")) if isinstance(entry, dict) else (None, entry)
        )
        for path in _listed(paths):
            pattern = posixpath.normpath(posixpath.join(str(folder), str(path))).replace("**/", "*")
            files |= dict.fromkeys(fnmatch.filter(names, pattern), split and str(split))
    return files


def _configs(card: bytes) -> dict[str, dict[str, Any]]:
    front = re.match(rb"(?:\xef\xbb\xbf)?\s*---\r?\n(.*?)\n---", card, re.DOTALL)
    try:
        entries = yaml.safe_load(front[1])["configs"] if front else []
        return {str(entry["config_name"]): entry for entry in entries}
    except (yaml.YAMLError, LookupError, TypeError):
        return {}  # an ordinary README


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
