"""Upload a corpus or a trained model to the Hugging Face hub."""

import logging
import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence

from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from ray_pipeline.corpus.files import bounded_groups
from ray_pipeline.corpus.privacy import without_secrets
from ray_pipeline.corpus.shareable import MODEL_MARKER, Shareable, shareable
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.storage import Location

logger = logging.getLogger(__name__)

# The hub limits commits by the hour and prefers under 100 files in each.
_COMMIT_BYTES = 5e9
_COMMIT_FILES = 50
_SHARD = re.compile(r"(data|rejected)/[0-9a-f]{16}/.*\.parquet")
_WEIGHTS = re.compile(r"[^/]*\.(safetensors|nemo)|model\.safetensors\.index\.json|config\.json")


def push(
    folder: str | os.PathLike[str] | Location,
    repository: str,
    *,
    public: bool = False,
    endpoint: str | None = None,
) -> str:
    """The repository's address. After a failure, the same call sends only what is missing."""
    try:
        validate_repo_id(repository)
    except HFValidationError as error:
        raise UsageError(f"{repository!r} is not a repository name: {error}") from None
    source = Location.of(folder)
    content = shareable(source)
    try:
        return _push(HfApi(endpoint), source, content, repository, public)
    except VorbaError:
        raise
    except Exception as error:  # the library raises its HTTP client's, Xet's and built-in errors
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403):
            raise VorbaError(
                f"the hub refused access to {repository}; run `hf auth login`, or set HF_TOKEN, "
                "with a token that may write there"
            ) from None
        cause = without_secrets(" ".join(f"{error} {error.__cause__ or ''}".split()))
        raise VorbaError(f"the upload stopped ({cause}); run it again to resume") from None


def _push(api: HfApi, source: Location, content: Shareable, name: str, public: bool) -> str:
    address = api.create_repo(name, repo_type=content.kind, private=not public, exist_ok=True)
    name = address.repo_id
    private = api.repo_info(name, repo_type=content.kind).private
    if not public and not private:
        raise UsageError(f"{name} exists and is public; add --public to upload there anyway")
    if public and private:
        logger.warning("%s exists and stays private; its settings page can change that.", name)
    there = set(api.list_repo_files(name, repo_type=content.kind))
    ours = MODEL_MARKER in there or any(map(_SHARD.fullmatch, there))
    if not ours and (others := there - {".gitattributes", "README.md", "LICENSE"}):
        raise UsageError(
            f"{name} already holds other files, such as {min(others)}; choose a new name"
        )

    def commit(
        files: Mapping[str, Callable[[Location], object]], message: str, gone: Sequence[str] = ()
    ) -> None:
        with tempfile.TemporaryDirectory(prefix="vorba-push-") as copies:
            for path, write in files.items():
                write(Location.of(copies) / path)
            added = [CommitOperationAdd(path, f"{copies}/{path}") for path in files]
            operations: list[CommitOperation] = [*added, *map(CommitOperationDelete, gone)]
            api.create_commit(name, operations, commit_message=message, repo_type=content.kind)

    left = [path for path in content.shards if path not in there]
    done = len(content.shards) - len(left)
    for paths in bounded_groups(left, lambda path: _weight(source / path), _COMMIT_BYTES):
        commit({path: content.shards[path] for path in paths}, "Add data files")
        done += len(paths)
        logger.info("Uploaded %d of %d data files.", done, len(content.shards))
    # Until this commit, readers get the version before.
    replaced = _SHARD if content.kind == "dataset" else _WEIGHTS
    older = sorted(filter(replaced.fullmatch, there - {*content.shards, *content.last}))
    commit(content.last, f"Publish the {'corpus' if content.shards else 'model'}", older)
    return str(address)


def _weight(file: Location) -> float:
    return float(
        max(file.filesystem.get_file_info(file.path).size or 0, _COMMIT_BYTES / _COMMIT_FILES)
    )
