"""Find audio that is present twice, re-encoded or trimmed, from its words and their timing.

An anchor is three consecutive words and the time at which they start. Two copies of a recording
share anchors at one constant offset. Two people reading the same text share anchors too, but their
offset wanders, so they are not duplicates.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ray_pipeline.corpus.verdicts import (
    Floats,
    Hashes,
    Indices,
    Mask,
    group_starts,
    hashed,
    numbered,
)

_ANCHOR_WORDS = 3
_ONE_IN = 8  # long recordings keep this share of their anchors, chosen by the words alone
_SHORT_WORDS = 2000  # a recording with fewer words keeps them all
_NEIGHBOURS = 3  # an anchor is compared with this many others of the same words
_MIN_ANCHORS = 10
_MIN_DENSITY = 0.2  # of a stretch's anchors: readers' mistakes differ between two encodings
_MIN_STEADY = 0.7  # share of the matches that must keep the offset
_WANDER_S = 30.0  # matches further from the offset are chance, or another part of an edited copy
# The offset must hold to within this. Over a few seconds two people can keep nearly the same pace.
_JITTER_PER_S, _MIN_JITTER_S, _MAX_JITTER_S = 0.005, 0.03, 0.2
_GRID_S = 0.04  # times on a reader's 80 ms grid are off by up to this, in runs
_ANCHOR_GAPS = 6  # a copy may run on for this many mean gaps after its last matching anchor


@dataclass(frozen=True)
class Copy:
    """A stretch of one recording that a better one also holds."""

    recording: int
    original: int
    start: float
    end: float


def anchors_of(clips: pa.Table) -> pa.Table:
    """`recording_id`, `hash`, `time` and `sampled`, of whole recordings' clips in order."""
    nested = clips["words"].combine_chunks()
    words = nested.flatten()
    clip_recording, recording_ids = numbered(clips["recording_id"])
    recording = clip_recording[pc.list_parent_indices(nested).to_numpy()]
    written = words.field("text").dictionary_encode()
    plain = pc.replace_substring_regex(pc.utf8_lower(written.dictionary), r"[^\pL\pN]", "")
    word_hashes = hashed(plain)[written.indices.to_numpy()]

    count = max(0, len(words) - _ANCHOR_WORDS + 1)
    hashes = np.zeros(count, np.uint64)
    for place in range(_ANCHOR_WORDS):
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + word_hashes[place : place + count]
    first = recording[:count]
    sampled = hashes < np.uint64(2**64 // _ONE_IN)
    short = np.bincount(recording)[first] < _SHORT_WORDS
    keep = (sampled | short) & (first == recording[_ANCHOR_WORDS - 1 :])
    names = pa.array(recording_ids, pa.string())
    return pa.table(
        {
            "recording_id": pa.DictionaryArray.from_arrays(first[keep].astype(np.int32), names),
            "hash": hashes[keep],
            "time": words.field("start").to_numpy()[:count][keep],
            "sampled": sampled[keep],
        }
    )


def find_copies(
    anchors: pa.Table, recording: Indices, rank: Indices, speakers: Sequence[str | None]
) -> list[Copy]:
    """`recording` numbers each anchor's recording. Of two, the one of lower `rank` is kept."""
    time, sampled = anchors["time"].to_numpy(), anchors["sampled"].to_numpy()
    starts = group_starts(recording)
    rows = np.zeros((len(rank), 2), np.int64)
    rows[recording[starts]] = np.column_stack([starts, np.append(starts, len(recording))[1:]])

    copies = []
    for kept, lesser in _matches(anchors["hash"].to_numpy(), recording, rank):
        original, copy = int(recording[kept[0]]), int(recording[lesser[0]])
        if None not in (speakers[original], speakers[copy]) and (
            speakers[original] != speakers[copy]
        ):
            continue
        own = slice(*rows[copy])
        comparable = time[own][sampled[own]] if sampled[lesser].all() else time[own]
        for start, end in _steady_stretches(time[lesser], time[kept], comparable):
            copies.append(Copy(copy, original, start, end))
    return copies


def copied_clips(copies: Sequence[Copy], recording: Indices, start: Floats, end: Floats) -> Mask:
    """The clips whose middle lies in a copy. Clips come in the order of their recordings."""
    middle = (start + end) / 2
    copied = np.zeros(len(recording), bool)
    for copy in copies:
        rows = slice(*np.searchsorted(recording, [copy.recording, copy.recording + 1]))
        copied[rows] |= (middle[rows] >= copy.start) & (middle[rows] <= copy.end)
    return copied


def _matches(
    hashes: Hashes, recording: Indices, rank: Indices
) -> Iterator[tuple[Indices, Indices]]:
    """For each two recordings with enough anchors in common: the better's rows, the lesser's."""
    order = np.argsort(hashes)
    starts = group_starts(hashes[order])
    sizes = np.diff(starts, append=len(order))
    order = order[np.repeat(sizes > 1, sizes)]
    # In order of rank, so however many copies there are, each meets the next better one.
    order = order[np.lexsort((order, rank[recording[order]], hashes[order]))]
    words, owner = hashes[order], recording[order]
    found = [
        (np.flatnonzero((words[:-step] == words[step:]) & (owner[:-step] != owner[step:])), step)
        for step in range(1, _NEIGHBOURS + 1)
    ]
    kept = np.concatenate([order[places] for places, _ in found])
    lesser = np.concatenate([order[places + step] for places, step in found])
    pairs = recording[kept] * len(rank) + recording[lesser]
    by_pair = np.argsort(pairs)
    starts = group_starts(pairs[by_pair])
    sizes = np.diff(starts, append=len(pairs))
    enough = sizes >= _MIN_ANCHORS
    for start, size in zip(starts[enough], sizes[enough], strict=True):
        rows = by_pair[start : start + size]
        yield kept[rows], lesser[rows]


def _steady_stretches(
    time: Floats, time_in_original: Floats, comparable: Floats
) -> Iterator[tuple[float, float]]:
    """Where the matches keep one offset. `comparable` is every anchor that could have matched."""
    offset = time_in_original - time
    order = np.argsort(offset)
    offset, time = offset[order], time[order]
    while len(offset) >= _MIN_ANCHORS:
        reach = np.searchsorted(offset, offset + 2 * _MAX_JITTER_S) - np.arange(len(offset))
        best = int(reach.argmax())
        if reach[best] < _MIN_ANCHORS:
            return
        error = offset - offset[best + reach[best] // 2]
        near = np.abs(error) <= _WANDER_S
        matched = _steady_anchors(time[near], error[near])
        if len(matched) >= _MIN_ANCHORS:
            possible = np.count_nonzero((comparable >= matched[0]) & (comparable <= matched[-1]))
            if len(matched) >= _MIN_DENSITY * possible:
                yield _widened(matched, comparable)
        offset, time = offset[~near], time[~near]


def _steady_anchors(time: Floats, error: Floats) -> Floats:
    """The times, in order, whose offset has almost no error; none if two people could do that."""
    order = np.lexsort((np.abs(error), time))
    best = order[group_starts(time[order])]  # words that are said again match more than once
    time, error = time[best], error[best]
    first, last = time[np.abs(error) <= _MAX_JITTER_S][[0, -1]]
    nearby = (time >= first - _WANDER_S) & (time <= last + _WANDER_S)
    time, error = time[nearby], error[nearby]
    steady = np.abs(error) <= np.clip(_JITTER_PER_S * (last - first), _MIN_JITTER_S, _MAX_JITTER_S)
    is_copy = steady.sum() >= max(_MIN_ANCHORS, _MIN_STEADY * len(time))
    return np.extract(steady & (is_copy and not _wanders(error, last - first)), time)


def _wanders(error: Floats, span_s: float) -> bool:
    """A reader's errors in timing are each on their own. Differences in pace add up."""
    error = np.clip(error, -_MAX_JITTER_S, _MAX_JITTER_S)
    steps = np.abs(np.diff(error))
    if span_s < _WANDER_S:  # two people may stay close this long, but not word by word
        return bool(np.median(steps) > _MIN_JITTER_S)
    # For independent errors this ratio is 0.7 or less; for a wandering offset it is well over 1.
    return bool(np.median(np.abs(error)) > _GRID_S and np.abs(error).mean() > 0.9 * steps.mean())


def _widened(matched: Floats, comparable: Floats) -> tuple[float, float]:
    """Anchors are a sample, so matches that end near the recording's edge mean that edge."""
    slack = _ANCHOR_GAPS * (matched[-1] - matched[0]) / len(matched)
    start = -np.inf if matched[0] - slack <= comparable[0] else matched[0]
    end = np.inf if matched[-1] + slack >= comparable[-1] else matched[-1]
    return float(start), float(end)
