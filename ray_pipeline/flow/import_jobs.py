"""The work of an import: decode, read again if asked, measure and commit."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import pyarrow as pa

from ray_pipeline.asr.readers import load_reader
from ray_pipeline.asr.settings import ReaderSettings
from ray_pipeline.cluster.metrics import record_stage
from ray_pipeline.cluster.session import configure_ray_data
from ray_pipeline.corpus.files import bounded_groups
from ray_pipeline.corpus.store import WorkStore
from ray_pipeline.errors import VorbaError
from ray_pipeline.flow.packs import from_block, to_block
from ray_pipeline.records import Recording
from ray_pipeline.sources.labelled.clips import Decoded, decode_rows, finished, read_again
from ray_pipeline.sources.labelled.settings import ImportSettings

Job: TypeAlias = list[Recording]

_PACK_S = 600.0
_ONE_ROW = {"batch_size": 1, "batch_format": "pyarrow"}


@dataclass(frozen=True)
class Tally:
    audio_s: float
    busy_s: dict[str, float]  # by stage


@dataclass
class _Pack:
    decoded: list[Decoded]
    busy_s: dict[str, float] = field(default_factory=dict)

    @property
    def audio_s(self) -> float:
        return sum(piece.duration for piece, _ in self.decoded if piece)

    def note(self, stage: str, since: float) -> None:
        self.busy_s[stage] = time.monotonic() - since
        record_stage(stage, self.audio_s, self.busy_s[stage])


def import_job(store: WorkStore, settings: ImportSettings, job: Job) -> Tally:
    tallies = [_commit(store, settings.language, pack) for pack in _decode(settings, job)]
    busy_s = sum((Counter(tally.busy_s) for tally in tallies), Counter[str]())
    return Tally(sum(tally.audio_s for tally in tallies), dict(busy_s))


def validated_jobs(
    jobs: Sequence[Job], store: WorkStore, settings: ImportSettings
) -> Iterator[Tally]:
    """The same with a pool of readers in between. Call inside `ray_session`."""
    import ray.data

    from ray_pipeline.flow.pools import plan_for_cluster, pool_options, task_options

    def decode(block: pa.Table) -> Iterator[pa.Table]:
        yield from map(to_block, _decode(settings, from_block(block)))

    def commit(block: pa.Table) -> pa.Table:
        return to_block(_commit(store, settings.language, from_block(block)))

    configure_ray_data()
    plan = plan_for_cluster(["validate"], settings.resources)
    (pool,) = plan.pools
    reader = (settings.validator, settings.language, pool.threads)
    graph = ray.data.from_arrow([to_block(job) for job in jobs])
    graph.context.target_max_block_size = 1  # or Ray would merge packs
    graph = (
        graph.map_batches(decode, **_ONE_ROW, **task_options(plan, plan.decoders))
        .map_batches(_Validator, fn_constructor_args=reader, **_ONE_ROW, **pool_options(pool))
        .map_batches(commit, **_ONE_ROW, **task_options(plan))
    )
    try:
        yield from map(from_block, graph.iter_batches(**_ONE_ROW))
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise VorbaError(f"the import stopped ({cause}); the same command continues it") from error


class _Validator:
    def __init__(self, settings: ReaderSettings, language: str, threads: int) -> None:
        self._reader = load_reader(settings, language, threads=threads)

    def __call__(self, block: pa.Table) -> pa.Table:
        pack, since = from_block(block), time.monotonic()
        pack.decoded = read_again(pack.decoded, self._reader)
        pack.note("validate", since)
        return to_block(pack)


def _decode(settings: ImportSettings, job: Job) -> Iterator[_Pack]:
    since = time.monotonic()
    results = decode_rows(job, settings.audio)
    for decoded in bounded_groups(results, lambda result: result[1].duration, _PACK_S):
        pack = _Pack(decoded)
        pack.note("decode", since)
        yield pack
        since = time.monotonic()


def _commit(store: WorkStore, language: str, pack: _Pack) -> Tally:
    since = time.monotonic()
    pieces = [finished(piece, language) for piece, _ in pack.decoded if piece]
    store.commit_many(pieces, [ending for _, ending in pack.decoded])
    pack.note("commit", since)
    return Tally(pack.audio_s, pack.busy_s)
