"""The work of an import: decode, read again if asked, measure and commit."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from ray_pipeline.asr.settings import ReaderSettings
from ray_pipeline.corpus.files import bounded_groups
from ray_pipeline.corpus.store import WorkStore
from ray_pipeline.flow.one_model import ModelJob
from ray_pipeline.flow.packs import Pack
from ray_pipeline.flow.plan import CPU_PACK_S
from ray_pipeline.flow.stages import reader_stage
from ray_pipeline.records import Piece, Recording, Seconds
from ray_pipeline.sources.labelled.clips import decode_rows, finished, read_again
from ray_pipeline.sources.labelled.settings import ImportSettings

Job: TypeAlias = list[Recording]


def import_job(store: WorkStore, settings: ImportSettings, job: Job) -> list[Pack]:
    return [_commit(store, settings.language, pack) for pack in _decode(settings, job, CPU_PACK_S)]


def validating(
    jobs: Sequence[Job], store: WorkStore, settings: ImportSettings, reader: ReaderSettings
) -> ModelJob:
    """The same with a reader in between."""
    return ModelJob(
        partial(reader_stage, read_again, reader, settings.language),
        [reader.model],
        [row for job in jobs for row in job],
        files=(),  # checked when they were listed
        seconds=sum(row.duration or 0 for job in jobs for row in job),
        group=lambda *_: jobs,
        decode=partial(_decode, settings),
        commit=partial(_commit, store, settings.language),
        stage="validate",
    )


def _decode(settings: ImportSettings, rows: Sequence[Recording], pack_s: Seconds) -> Iterator[Pack]:
    since = time.time()
    results = decode_rows(rows, settings.audio)
    for decoded in bounded_groups(results, lambda result: result[1].duration, pack_s):
        pieces = [piece for piece, _ in decoded if piece]
        endings = tuple(ending for _, ending in decoded)
        pack = Pack(endings=endings, decoded_s=sum(piece.duration for piece in pieces))
        yield pack.after("decode", since, pieces)
        since = time.time()


def _commit(store: WorkStore, language: str, pack: Pack) -> Pack:
    if pack.failure:
        return pack
    since = time.time()
    store.commit_many([finished(piece, language) for piece in pack.pieces], pack.endings)
    bare = [Piece(p.recording_id, p.index, p.start, p.end) for p in pack.pieces]
    return replace(pack, endings=()).after("commit", since, bare)
