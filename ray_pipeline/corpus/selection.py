"""Decide every clip: kept in a split, or rejected for one reason. Metadata is all it sees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ray_pipeline.clips.filters import failures, measurement
from ray_pipeline.corpus.duplicates import Copy, copied_clips, find_copies
from ray_pipeline.corpus.metadata import Metadata
from ray_pipeline.corpus.privacy import without_secrets
from ray_pipeline.corpus.schema import SPLITS
from ray_pipeline.corpus.settings import PublishSettings
from ray_pipeline.corpus.splits import TEST, Candidates, Published, assign_splits
from ray_pipeline.corpus.verdicts import (
    NONE,
    REASONS,
    Codes,
    Hashes,
    Indices,
    Mask,
    group_starts,
    numbered,
    reject,
    to_codes,
    to_names,
)
from ray_pipeline.errors import UsageError
from ray_pipeline.records import Ending, LabelOrigin, Reason, Recording
from ray_pipeline.speakers.publish import assign_speakers
from ray_pipeline.storage import Location

_SPLIT_NAMES = {name: code for code, name in enumerate(SPLITS)} | {"dev": 1, "val": 1, "valid": 1}


@dataclass(frozen=True)
class Selection:
    clips: pa.Table  # with `speaker`, `gender`, `speaker_similarity`, `reason` and `split`
    recording: Indices  # each clip's place in the recordings
    speakers: pa.Table
    copies: list[Copy]
    published: Published  # these clips included
    warnings: tuple[str, ...]


def select(
    metadata: Metadata,
    recordings: Sequence[Recording],
    endings: Mapping[str, Ending],
    settings: PublishSettings,
    *,
    assignments: Location,
    published: Published,
    excluded_texts: Hashes,
) -> Selection:
    clips = metadata.clips
    recording = recording_indices(clips, recordings)
    declared = np.array([_declared_split(r) for r in recordings], np.int8)[recording]
    shown = [replace(r, uri=without_secrets(r.uri)) for r in recordings]  # speakers.csv names them
    spoken = assign_speakers(clips, metadata.voices, shown, settings.speakers, assignments)
    copies = _copies(metadata, recordings, endings, recording) if settings.drop_duplicates else []

    stored = to_codes(clips["reason"], REASONS)
    reasons = stored.copy()
    failed = np.array([_code(endings[r.id].reason) for r in recordings], np.int8)[recording]
    reasons = np.where(reasons == NONE, failed, reasons)
    times = measurement(clips, "start"), measurement(clips, "end")
    reject(reasons, copied_clips(copies, recording, *times), Reason.DUPLICATE)
    reasons = _filtered(clips, reasons, to_codes(spoken.clips["reason"], REASONS), settings)
    # Scores on a test set mean something only if it is the whole set that others score on.
    official = (declared == TEST) & pc.equal(clips["label_origin"], LabelOrigin.SOURCE).to_numpy()
    reasons[official] = stored[official]

    text_hash, id_hash = clips["text_hash"].to_numpy(), clips["id_hash"].to_numpy()
    speaker, names = numbered(spoken.clips["speaker"])
    excluded = np.isin(text_hash, excluded_texts)
    cappable = (reasons == NONE) & ~official & ~excluded
    over = _over_cap(clips, speaker, names, cappable, published, settings)
    reject(reasons, over, Reason.SPEAKER_CAP)

    rows = np.flatnonzero(reasons == NONE)
    party = np.where(speaker == NONE, len(names) + recording, speaker)
    seconds = measurement(clips, "duration")
    candidates = Candidates(
        text_hash[rows], id_hash[rows], seconds[rows], party[rows], declared[rows], excluded[rows]
    )
    split = np.full(len(clips), NONE, np.int8)
    split[rows] = assign_splits(candidates, published, settings.split)
    kept = split != NONE
    reject(reasons, ~kept, Reason.IN_TEST_SET)

    decided = {name: spoken.clips[name] for name in ("speaker", "gender", "speaker_similarity")}
    decided |= {"reason": to_names(reasons, REASONS), "split": to_names(split, SPLITS)}
    return Selection(
        pa.table(dict(zip(clips.column_names, clips.columns, strict=True)) | decided),
        recording,
        spoken.speakers,
        copies,
        published.extended(text_hash[kept], id_hash[kept], split[kept]),
        spoken.warnings,
    )


def recording_indices(table: pa.Table, recordings: Sequence[Recording]) -> Indices:
    ids = pa.array([recording.id for recording in recordings], pa.string())
    return np.array(pc.index_in(table["recording_id"], value_set=ids), np.int64)


def _code(reason: Reason | None) -> int:
    return NONE if reason is None else REASONS.index(reason)


def _declared_split(recording: Recording) -> int:
    if not recording.split:
        return NONE
    if recording.split.lower() not in _SPLIT_NAMES:
        raise UsageError(
            f"{recording.uri}: its split is {recording.split!r}, not one of {', '.join(SPLITS)}"
        )
    return _SPLIT_NAMES[recording.split.lower()]


def _filtered(
    clips: pa.Table, reasons: Codes, of_speaker: Codes, settings: PublishSettings
) -> Codes:
    """A verdict on a whole speaker comes first. An outlier's comes last: noise can cause one."""
    outlier = of_speaker == _code(Reason.SPEAKER_OUTLIER)
    reasons = np.where((reasons == NONE) & ~outlier, of_speaker, reasons)
    reject(reasons, measurement(clips, "word_count") == 0, Reason.NO_TEXT)
    for rule, failing in failures(clips, settings.filters.model_dump()).items():
        reject(reasons, failing, rule.reason)
    reject(reasons, outlier, Reason.SPEAKER_OUTLIER)
    return reasons


def _copies(
    metadata: Metadata,
    recordings: Sequence[Recording],
    endings: Mapping[str, Ending],
    recording: Indices,
) -> list[Copy]:
    """The longer recording is the one to keep; of two as long, the one of wider bandwidth."""
    widest_hz = np.zeros(len(recordings))
    np.fmax.at(widest_hz, recording, measurement(metadata.clips, "bandwidth_hz"))
    length_s = np.array([endings[r.id].duration for r in recordings])
    # Encoders pad by some milliseconds, so lengths less than a second apart count as equal.
    by_length = np.argsort(-length_s)
    length_class = np.empty(len(recordings), np.int64)
    length_class[by_length] = np.cumsum(np.diff(length_s[by_length], prepend=np.inf) < -1)
    bit_rate = np.array([r.bit_rate or 0 for r in recordings])
    best_first = np.lexsort((-length_s, -bit_rate, -(widest_hz // 500), length_class))
    return find_copies(
        metadata.anchors,
        recording_indices(metadata.anchors, recordings),
        np.argsort(best_first),
        [r.speaker for r in recordings],
    )


def _over_cap(
    clips: pa.Table,
    speaker: Indices,
    names: Sequence[str],
    cappable: Mask,
    published: Published,
    settings: PublishSettings,
) -> Mask:
    """Clips that were published stay first; the rest are an even sample of the speaker's."""
    everyone = np.inf if settings.max_speaker_hours is None else settings.max_speaker_hours
    caps_s = 3600 * np.array([*(settings.speaker_hours.get(n, everyone) for n in names), np.inf])
    rows = np.flatnonzero(cappable & np.isfinite(caps_s)[speaker])
    over = np.zeros(len(clips), bool)
    if len(rows):
        id_hash = clips["id_hash"].to_numpy()[rows]
        rows = rows[np.lexsort((id_hash, published.of_clips(id_hash) == NONE, speaker[rows]))]
        seconds = measurement(clips, "duration")[rows]
        running = np.cumsum(seconds)
        starts = group_starts(speaker[rows])
        before = np.repeat((running - seconds)[starts], np.diff(starts, append=len(rows)))
        over[rows] = running - before > caps_s[speaker[rows]] + 1e-6
    return over
