"""The work of an import: decode, read again if asked, measure and commit."""

import pickle
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ray_pipeline.asr.readers import load_reader
from ray_pipeline.asr.settings import ReaderSettings
from ray_pipeline.cluster.metrics import record_stage
from ray_pipeline.cluster.session import configure_ray_data
from ray_pipeline.corpus.files import bounded_groups
from ray_pipeline.corpus.store import WorkStore
from ray_pipeline.errors import VorbaError
from ray_pipeline.records import Recording
from ray_pipeline.sources.labelled.clips import Decoded, decode_rows, finished, read_again
from ray_pipeline.sources.labelled.settings import ImportSettings

Job: TypeAlias = list[Recording]
Batch: TypeAlias = dict[str, Any]  # Ray Data's: one row, whose `item` is a pickle

_PACK_S = 600.0


@dataclass(frozen=True)
class Tally:
    rows: int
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
    return Tally(len(job), sum(tally.audio_s for tally in tallies), dict(busy_s))


def validated_jobs(
    jobs: Sequence[Job], store: WorkStore, settings: ImportSettings
) -> Iterator[Tally]:
    """The same with a pool of readers in between. Call inside `ray_session`."""
    import ray.data

    from ray_pipeline.flow.pools import plan_for_cluster, pool_options, task_options

    def decode(batch: Batch) -> Iterator[Batch]:
        for pack in _decode(settings, _unpacked(batch)):
            yield _packed(pack)

    def commit(batch: Batch) -> Batch:
        return _packed(_commit(store, settings.language, _unpacked(batch)))

    configure_ray_data()
    plan = plan_for_cluster(["validate"])
    reader = (settings.validator, settings.language, plan.pools[0].threads)
    graph = (
        ray.data.from_items([pickle.dumps(job) for job in jobs], override_num_blocks=len(jobs))
        .map_batches(decode, batch_size=1, **task_options(plan, plan.decoders))
        .map_batches(
            _Validator, batch_size=1, fn_constructor_args=reader, **pool_options(plan.pools[0])
        )
        .map_batches(commit, batch_size=1, **task_options(plan))
    )
    try:
        for row in graph.iter_rows():
            yield pickle.loads(row["item"])
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise VorbaError(f"the import stopped ({cause}); the same command continues it") from error


class _Validator:
    def __init__(self, settings: ReaderSettings, language: str, threads: int) -> None:
        self._reader = load_reader(settings, language, threads=threads)

    def __call__(self, batch: Batch) -> Batch:
        pack, since = _unpacked(batch), time.monotonic()
        pack.decoded = read_again(pack.decoded, self._reader)
        pack.note("validate", since)
        return _packed(pack)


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
    return Tally(len(pack.decoded), pack.audio_s, pack.busy_s)


def _packed(value: object) -> Batch:
    return {"item": [pickle.dumps(value)]}


def _unpacked(batch: Batch) -> Any:
    return pickle.loads(batch["item"][0])
