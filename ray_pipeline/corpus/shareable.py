"""Copies of a corpus's or a model's files that say nothing of the machine they were made on."""

import io
import json
import tarfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from ray_pipeline.corpus import schema
from ray_pipeline.corpus.card import render_card
from ray_pipeline.corpus.files import write_json, write_parquet
from ray_pipeline.corpus.privacy import last_name, without_local_paths
from ray_pipeline.corpus.reading import Corpus, open_corpus, row_groups
from ray_pipeline.corpus.shards import shard_writer
from ray_pipeline.corpus.store import is_corpus
from ray_pipeline.corpus.summary import Summary
from ray_pipeline.errors import UsageError
from ray_pipeline.storage import Location

MODEL_MARKER = "training.json"
_MODEL_SUFFIXES = (".json", ".safetensors", ".nemo", ".model", ".txt", ".md")


@dataclass(frozen=True)
class Shareable:
    """Each file's path in the repository, and the function that writes its copy."""

    kind: Literal["dataset", "model"]
    shards: dict[str, Callable[[Location], object]]  # named by their content
    last: dict[str, Callable[[Location], object]]  # these make the new version current


def shareable(folder: Location) -> Shareable:
    if (folder / MODEL_MARKER).exists():
        return _model(folder)
    if not is_corpus(folder):
        raise UsageError(
            f"{folder} is neither a Vorba corpus nor a finished training run "
            f"(it has no summary.json or {MODEL_MARKER})"
        )
    return _corpus(open_corpus(folder))


def _corpus(corpus: Corpus) -> Shareable:
    if not corpus.splits:
        raise UsageError(f"{corpus.location} has no clips")
    summary = TypeAdapter(Summary).validate_python(without_local_paths(asdict(corpus.summary)))
    return Shareable(
        "dataset",
        {path: partial(_copy_shard, corpus.location / path) for path in summary.shards},
        {
            "recordings.parquet": lambda to: write_parquet(to, _shared_rows(corpus.recordings())),
            "summary.json": lambda to: write_json(to, asdict(summary), indent=1),
            "README.md": lambda to: to.write(render_card(summary).encode()),
        },
    )


def _copy_shard(shard: Location, to: Location) -> None:
    with shard.open() as file:
        kept = "audio" in pq.read_schema(file).names
    with shard_writer(to, schema.KEPT if kept else schema.REJECTED) as writer:
        for group in row_groups(shard):
            writer.write_table(_shared_rows(group).cast(writer.schema))


def _shared_rows(table: pa.Table) -> pa.Table:
    for index, field in enumerate(table.schema):
        if field.name in ("recording", "source", "licence", "detail", "warnings"):
            values = table[field.name].to_pylist()
            shared = [*map(last_name, values)] if field.name == "recording" else values
            table = table.set_column(
                index, field, pa.array(without_local_paths(shared), field.type)
            )
    return table


def _model(folder: Location) -> Shareable:
    """Only the top of the folder: checkpoints and logs lie below it."""
    names = (file.name for file in folder.files() if file == folder / file.name)
    wanted = (name for name in names if name.endswith(_MODEL_SUFFIXES) and name[0] != ".")
    return Shareable("model", {}, {n: partial(_copy_model_file, folder / n) for n in wanted})


def _copy_model_file(file: Location, to: Location) -> None:
    if file.name.endswith(".md"):
        to.write(without_local_paths(file.read().decode()).encode())
    elif file.name == MODEL_MARKER:
        to.write(json.dumps(without_local_paths(json.loads(file.read())), indent=1).encode())
    elif file.name.endswith("config.json"):  # a vocabulary's entries may look like anything
        config = json.loads(file.read())
        paths = {k: v for k, v in config.items() if k.endswith(("_path", "_file", "_dir"))}
        to.write(json.dumps(config | without_local_paths(paths), indent=2).encode())
    elif file.name.endswith(".nemo"):
        _copy_nemo(file, to)
    else:
        file.copy_to(to)


def _copy_nemo(file: Location, to: Location) -> None:
    """A tar archive, whose configuration names folders and whose headers name its owner."""
    with (
        file.open() as source,
        to.create() as target,
        tarfile.open(fileobj=source, mode="r|*", bufsize=8 << 20) as archive,
        tarfile.open(fileobj=target, mode="w|") as copy,
    ):
        for member in archive:
            content = archive.extractfile(member)
            if content and member.name.endswith(".yaml"):
                text = without_local_paths(content.read().decode()).encode()
                content, member.size = io.BytesIO(text), len(text)
            copy.addfile(member.replace(uid=0, gid=0, uname="", gname=""), content)
