"""Choose the clips that the report plays, fetch them, and fit their audio into the page."""

import base64
import io
import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ray_pipeline.clips.filters import measurement
from ray_pipeline.corpus.files import read_each
from ray_pipeline.corpus.reading import Corpus
from ray_pipeline.corpus.report.histograms import RULES
from ray_pipeline.corpus.store import WorkStore, nested_rows
from ray_pipeline.corpus.verdicts import NONE, REASONS, Codes, Indices, numbered
from ray_pipeline.records import SAMPLE_RATE
from ray_pipeline.storage import Location

Row: TypeAlias = dict[str, Any]  # a clip's columns, and `flac` where its audio is to be had

KEPT_SAMPLES = 6
REJECTED_SAMPLES = 4
SPEAKERS_HEARD = 20
AUDIO_BYTES = 10_000_000  # before base64; with the chart library the page stays under 25 MB
_MP3_BYTES_PER_S = 4000
_MP3_LEVEL = 0.84  # libsndfile's name for 32 kbit/s at 16 kHz


def pick_by_outcome(
    clips: pa.Table, reasons: Codes, limits: Mapping[str, Any]
) -> dict[str, list[int]]:
    """Rows for "kept" and for each reason; a threshold's run from narrowest miss to widest."""
    picks = {"kept": _spread(np.flatnonzero(reasons == NONE), KEPT_SAMPLES)}
    for code in np.flatnonzero(np.bincount(reasons[reasons != NONE])):
        rows = np.flatnonzero(reasons == code)
        miss = np.zeros(len(rows))
        for rule in reversed([rule for rule in RULES if rule.reason == REASONS[code]]):
            values, limit = measurement(clips, rule.measurement)[rows], limits[rule.setting]
            failing = rule.fails(values, limit)
            miss[failing] = np.abs(values[failing] - (limit or 0))
        picks[REASONS[code]] = _spread(rows[np.argsort(miss, kind="stable")], REJECTED_SAMPLES)
    return picks


def pick_by_speaker(
    clips: pa.Table, reasons: Codes, wanted: Iterable[str]
) -> dict[str, tuple[int, int | None]]:
    """Each speaker's most and least typical clip; among the kept ones, if there are any."""
    speaker, names = numbered(clips["speaker"])
    similarity = measurement(clips, "speaker_similarity")
    picks: dict[str, tuple[int, int | None]] = {}
    for name in set(wanted) & set(names):
        rows = np.flatnonzero(speaker == names.index(name))
        kept = rows[reasons[rows] == NONE]
        rows = kept if len(kept) else rows
        known = rows[~np.isnan(similarity[rows])]
        if len(known) > 1:
            ranked = known[np.argsort(similarity[known], kind="stable")]
            picks[name] = int(ranked[-1]), int(ranked[0])
        else:
            picks[name] = int(rows[len(rows) // 2]), None
    return picks


def fetch_rows(
    corpus: Corpus, shards: Sequence[Location], counts: Sequence[int], rows: Iterable[int]
) -> dict[int, Row]:
    """Those rows of the shards, counted from the first shard's start."""
    firsts = np.cumsum([0, *counts])
    wanted: dict[Location, dict[int, int]] = defaultdict(dict)
    for row in sorted(set(rows)):
        shard = int(np.searchsorted(firsts, row, "right")) - 1
        wanted[shards[shard]][row] = row - int(firsts[shard])
    fetched: dict[int, Row] = {}
    for found in read_each(lambda shard: _read_rows(corpus, shard, wanted[shard]), list(wanted)):
        fetched |= found
    return fetched


def audio_sources(rows: Mapping[int, Row], uses: Sequence[Sequence[int]]) -> dict[int, str]:
    """Data URIs within AUDIO_BYTES. `uses` lists the rows of each group of players.

    Lossless audio costs no time, so it is kept while there is room. If even MP3 does not fit,
    each group's first clips come before any group's later ones.
    """
    turns = itertools.chain.from_iterable(itertools.zip_longest(*uses))
    times_used: dict[int, int] = defaultdict(int)
    for row in turns:
        if row is not None and rows[row]["flac"]:
            times_used[row] += 1
    room, small = float(AUDIO_BYTES), {}
    for row, times in times_used.items():
        size = times * (rows[row]["duration"] + 0.3) * _MP3_BYTES_PER_S
        if size <= room:
            small[row], room = size, room - size
    sources = {}
    extra = {row: times_used[row] * len(rows[row]["flac"]) - size for row, size in small.items()}
    for row in sorted(extra, key=extra.__getitem__):
        room -= extra[row]
        kind, audio = (
            ("flac", rows[row]["flac"]) if room >= 0 else ("mpeg", _mp3(rows[row]["flac"]))
        )
        sources[row] = f"data:audio/{kind};base64,{base64.b64encode(audio).decode()}"
    return sources


def _spread(rows: Indices, count: int) -> list[int]:
    places = np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)
    return [int(row) for row in rows[places]]


def _read_rows(corpus: Corpus, shard: Location, places: Mapping[int, int]) -> dict[int, Row]:
    found: dict[int, Row] = {}
    with shard.open() as stream:
        file = pq.ParquetFile(stream, pre_buffer=not shard.is_local)
        first = 0
        for index in range(file.num_row_groups):
            end = first + file.metadata.row_group(index).num_rows
            if inside := {row: at - first for row, at in places.items() if first <= at < end}:
                clips = file.read_row_group(index).drop_columns("words").take(list(inside.values()))
                found |= dict(zip(inside, clips.to_pylist(), strict=True))
            first = end
    for clip in found.values():
        clip["flac"] = clip.pop("audio")["bytes"] if "audio" in clip else _stored_flac(corpus, clip)
    return found


def _stored_flac(corpus: Corpus, clip: Row) -> bytes | None:
    """Only the work store has a rejected clip's audio, and it may have been deleted."""
    store = WorkStore(corpus.location, corpus.summary.build.key)
    try:
        pieces = pa.Table.from_batches(
            store.read_pieces([(clip["recording_id"], clip["piece"])], audio=True)
        )
    except FileNotFoundError:
        return None
    starts = nested_rows(pieces, "clips")["start"].to_pylist()
    if clip["start"] not in starts:
        return None
    return bytes(pieces["flac"][0][starts.index(clip["start"])].as_py())


def _mp3(flac: bytes) -> bytes:
    import soundfile

    from ray_pipeline.audio.decode import load_samples

    file = io.BytesIO()
    options = {"compression_level": _MP3_LEVEL, "bitrate_mode": "CONSTANT"}
    soundfile.write(file, load_samples(flac), SAMPLE_RATE, format="MP3", **options)
    return file.getvalue()
