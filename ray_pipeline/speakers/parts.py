"""The parts of a corpus that each get one speaker: a voice, or the rest of a recording."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ray_pipeline.errors import VorbaError
from ray_pipeline.records import Recording
from ray_pipeline.speakers.vectors import Labels, Vectors, heaviest, unit

NAMING_MAJORITY = 2 / 3  # of a voice's seconds that a stenogram gives to anyone

Numbers = NDArray[np.float64]  # NaN where unknown


@dataclass(frozen=True, slots=True)
class Parts:
    recordings: Sequence[Recording]
    # For each clip
    of_clip: Labels
    start: Numbers
    end: Numbers
    # For each part
    recording: Labels  # index into recordings
    seconds: Numbers  # of its clips
    example: Labels  # its longest clip
    f0_hz: Numbers
    stenogram_name: list[str | None]
    embedded: NDArray[np.bool_]
    # For each embedder, a row for each embedded part
    embeddings: list[Vectors]

    def __len__(self) -> int:
        return len(self.recording)


def numbers(table: pa.Table, name: str) -> Numbers:
    return np.asarray(table[name].cast(pa.float64()).to_numpy(), np.float64)


def positions(values: pa.ChunkedArray, among: Sequence[str]) -> Labels:
    """Where each value first is among those; -1 if it is not."""
    found = pc.index_in(values, pa.array(among, pa.string()))
    return np.asarray(found.fill_null(-1).to_numpy(), np.int64)


def find_parts(clips: pa.Table, voices: pa.Table, recordings: Sequence[Recording]) -> Parts:
    # A duplicate has its original's id, and must not lend it another name.
    recordings = sorted(recordings, key=lambda recording: recording.reason is not None)
    ids = [recording.id for recording in recordings]
    recording = positions(clips["recording_id"], ids)
    if (recording < 0).any():
        raise VorbaError("the work store has clips of a recording that its inventory lacks")
    start, end = numbers(clips, "start"), numbers(clips, "end")
    voice = _voice_rows(_voice_keys(clips, recording), voices, ids)
    names, name = _stenogram_names(clips)
    voice = np.where(_named_apart(voice, name, end - start, len(voices)), -1, voice)
    key = np.where(voice >= 0, voice, len(voices) + recording * (len(names) + 1) + name + 1)
    keys, first, of_clip = np.unique(key, return_index=True, return_inverse=True)
    voiced = voices.take(pa.array(keys[keys < len(voices)]))  # these parts come first
    f0_hz, embedded = np.full(len(keys), np.nan), np.zeros(len(keys), bool)
    embeddings: list[Vectors] = []
    if len(voiced):
        f0_hz[: len(voiced)] = numbers(voiced, "f0_hz")
        embedded[: len(voiced)], embeddings = _embeddings(voiced["embeddings"])
    return Parts(
        recordings,
        of_clip,
        start,
        end,
        recording=recording[first],
        seconds=np.bincount(of_clip, end - start, len(keys)).astype(np.float64),
        example=heaviest(of_clip, end - start),
        f0_hz=f0_hz,
        stenogram_name=[
            names[index] if index >= 0 else None
            for index in majority(of_clip, name, end - start, len(keys), NAMING_MAJORITY)
        ],
        embedded=embedded,
        embeddings=embeddings,
    )


def _named_apart(voice: Labels, name: Labels, seconds: Numbers, count: int) -> NDArray[np.bool_]:
    """Clips that a stenogram gives to someone other than their voice: diarization joined two."""
    named = (voice >= 0) & (name >= 0)
    of_voice = majority(voice[named], name[named], seconds[named], count, NAMING_MAJORITY)
    apart = np.zeros(len(voice), bool)
    apart[named] = of_voice[voice[named]] != name[named]
    return apart


def majority(groups: Labels, votes: Labels, weights: Numbers, count: int, share: float) -> Labels:
    """For each group, the vote that has at least this share of its weight, or -1. -1 abstains."""
    winners = np.full(count, -1)
    cast = votes >= 0
    if cast.any():
        kinds = int(votes.max()) + 1
        pairs, pair = np.unique(groups[cast] * kinds + votes[cast], return_inverse=True)
        totals = np.bincount(pair, weights[cast]).astype(np.float64)
        best = heaviest(pairs // kinds, totals)
        group, vote = np.divmod(pairs[best], kinds)
        clear = totals[best] >= share * np.bincount(groups[cast], weights[cast])[group]
        winners[group[clear]] = vote[clear]
    return winners


def _voice_keys(table: pa.Table, recording: Labels) -> Labels:
    piece, voice = (np.nan_to_num(numbers(table, name), nan=-1) for name in ("piece", "voice"))
    key = (recording << 32) + (piece.astype(np.int64) << 16) + voice.astype(np.int64)
    return np.where(voice < 0, -1, key)


def _voice_rows(wanted: Labels, voices: pa.Table, ids: Sequence[str]) -> Labels:
    if not len(voices):
        return np.full(len(wanted), -1)
    keys = _voice_keys(voices, positions(voices["recording_id"], ids))
    order = np.argsort(keys)
    rows = order[np.minimum(np.searchsorted(keys[order], wanted), len(keys) - 1)]
    return np.where((keys[rows] == wanted) & (wanted >= 0), rows, -1)


def _stenogram_names(clips: pa.Table) -> tuple[list[str], Labels]:
    if "reference_speaker" not in clips.column_names:
        return [], np.full(len(clips), -1)
    column = clips["reference_speaker"].cast(pa.string())
    names = sorted(column.unique().drop_null().to_pylist())
    return names, positions(column, names)


def _embeddings(column: pa.ChunkedArray) -> tuple[NDArray[np.bool_], list[Vectors]]:
    """Which voices have a usable embedding from every model, and those embeddings."""
    counts = pc.list_value_length(column).fill_null(0).to_numpy()
    complete = (counts == counts.max()) & (counts > 0)
    column = column.filter(pa.array(complete))
    by_model = []
    for model in range(counts.max()):
        flat = pc.list_flatten(pc.list_element(column, model)).to_numpy()
        by_model.append(unit(flat.astype(np.float32, copy=False).reshape(len(column), -1)))
    usable = np.ones(len(column), bool)
    for vectors in by_model:
        usable &= np.isfinite(vectors).all(1) & vectors.any(1)
    complete[complete] = usable
    return complete, by_model if usable.all() else [vectors[usable] for vectors in by_model]
