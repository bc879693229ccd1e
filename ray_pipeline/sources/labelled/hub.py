"""Fetch one configuration of a data set from the Hugging Face hub."""

import fnmatch
import glob
import logging
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.sources.labelled.layouts import label_files
from ray_pipeline.sources.labelled.settings import SourceSettings
from ray_pipeline.storage import Location

logger = logging.getLogger(__name__)

_CONVERTED = "refs/convert/parquet"  # the hub's own copy of a data set that is built by a script
_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".zip", ".arrow")  # their tables name no loose audio


@dataclass(frozen=True)
class Snapshot:
    folder: Location
    tables: dict[str, str | None]  # relative names, with their splits
    public_name: str  # of the folder


def fetch_dataset(name: str, settings: SourceSettings, share_in: Location | None) -> Snapshot:
    """Into the hub's cache and, for workers on other machines, on into `share_in`."""
    from huggingface_hub import errors, snapshot_download
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

    try:
        commit, tables, needed = _choose_files(name, settings)
        logger.info("Fetching %d files of %s at %s", len(needed), name, commit[:12])
        cached = snapshot_download(
            name, repo_type="dataset", revision=commit, allow_patterns=_patterns(tables)
        )
    except errors.GatedRepoError as error:
        raise VorbaError(
            f"data set {name} is gated: accept its terms on its hub page and set HF_TOKEN"
        ) from error
    except errors.RevisionNotFoundError as error:
        raise UsageError(f"data set {name} has no revision {settings.revision}") from error
    except errors.RepositoryNotFoundError as error:
        raise UsageError(
            f"{name}: no such file, folder or hub data set; set HF_TOKEN if it is private"
        ) from error
    except (OSError, httpx.HTTPError) as error:
        raise VorbaError(
            f"{name} is no file or folder here, and the hub did not provide it: {error}"
        ) from error
    folder = Location.of(cached)
    if share_in:
        source, folder = folder, share_in / commit
        for file in needed:
            if not (folder / file).exists():
                (source / file).copy_to(folder / file)
    return Snapshot(folder, tables, f"hf://datasets/{name}@{commit[:12]}")


def _choose_files(
    name: str, settings: SourceSettings
) -> tuple[str, dict[str, str | None], list[str]]:
    """The commit, its label files, and all the files that those need."""
    from huggingface_hub import dataset_info, errors, hf_hub_download

    for revision in [settings.revision] if settings.revision else [None, _CONVERTED]:
        try:
            info = dataset_info(name, revision=revision)
        except errors.RevisionNotFoundError:
            if revision == settings.revision:
                raise
            break
        files = [sibling.rfilename for sibling in info.siblings or ()]
        card = None
        if "README.md" in files:
            path = hf_hub_download(name, "README.md", repo_type="dataset", revision=info.sha)
            card = Path(path).read_bytes()
        is_packed = any(file.endswith(_ARCHIVES) for file in files)
        if is_packed and not any(file.endswith(".parquet") for file in files):
            continue
        names = [file for file in files if file.endswith(".parquet")] if is_packed else files
        tables = label_files(name, names, card, settings.config)
        configs = sorted({table.partition("/")[0] for table in tables})
        if revision == _CONVERTED and len(configs) > 1:
            raise UsageError(f"{name}: choose a configuration with --config: {', '.join(configs)}")
        if tables:
            needed = sorted({f for p in _patterns(tables) for f in fnmatch.filter(files, p)})
            return str(info.sha), tables, needed
    raise UsageError(f"data set {name} has neither Parquet files nor audio with a metadata table")


def _patterns(tables: Iterable[str]) -> list[str]:
    """Parquet files hold their audio; any other table's lies in the folders below it."""
    return sorted(
        {
            glob.escape(table)
            if table.endswith(".parquet") and not table.endswith("metadata.parquet")
            else posixpath.join(glob.escape(posixpath.dirname(table)), "*")
            for table in tables
        }
    )
