"""The published speakers: people's edits applied, and each one described and judged."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ray_pipeline.errors import UsageError
from ray_pipeline.records import Reason
from ray_pipeline.speakers.edits import FILE, Edits
from ray_pipeline.speakers.linking import Linked, numbered
from ray_pipeline.speakers.parts import Parts, majority
from ray_pipeline.speakers.profiles import (
    gender_by_pitch,
    pitch_quartiles,
    separation,
)
from ray_pipeline.speakers.settings import SpeakerSettings
from ray_pipeline.speakers.vectors import Labels, heaviest


@dataclass(frozen=True)
class Speaker:
    speaker: str  # its name, or else its id
    id: str
    gender: str | None
    f0_gender: str | None
    declared_gender: str | None
    gender_conflict: bool
    f0_hz: float | None
    score: float | None
    nearest: str | None  # the other speaker who sounds most alike
    nearest_similarity: float | None
    files: int
    clips: int
    seconds: float
    reason: Reason | None


@dataclass(frozen=True, slots=True)
class Corrected:
    """For each part, once the edits are applied."""

    ids: list[str | None]  # reassigned, but not merged
    names: list[str]  # of the published speakers
    speaker: Labels  # index into names, or -1
    name_of: dict[str, str]  # for every id


def apply_edits(parts: Parts, linked: Linked, edits: Edits) -> Corrected:
    ids = []
    for index, id in zip(parts.recording.tolist(), linked.ids, strict=True):
        recording = parts.recordings[index].id
        ids.append(edits.moves.get((recording, id)) or edits.moves.get((recording, None)) or id)
    given = {id: name for name, id in linked.by_name.items()} | edits.name
    name_of = {}
    for id in {*filter(None, ids), *edits.gender, *edits.status, *edits.merge_into.values()}:
        line = edits.lineage(id)
        name_of[id] = next((given[each] for each in reversed(line) if each in given), line[-1])
    # A name that only a merged speaker has goes to the one that it was merged into.
    for id, name in sorted(name_of.items()):
        if name_of[root := edits.lineage(id)[-1]] == root:
            name_of[root] = name
    name_of = {id: name_of[edits.lineage(id)[-1]] for id in name_of}
    return Corrected(ids, *numbered([id and name_of[id] for id in ids]), name_of)


def judge_speakers(
    parts: Parts, linked: Linked, corrected: Corrected, edits: Edits, settings: SpeakerSettings
) -> list[Speaker]:
    speaker, count = corrected.speaker, len(corrected.names)
    known = speaker >= 0
    apart = separation(parts, linked, speaker, count)
    pitches = pitch_quartiles(parts, speaker, count)
    genders, votes = numbered([parts.recordings[index].gender for index in parts.recording])
    declared = majority(speaker[known], votes[known], parts.seconds[known], count, 0.5)
    pairs = np.unique(speaker[known] * len(parts.recordings) + parts.recording[known])
    files = np.bincount(pairs // len(parts.recordings), minlength=count)
    clips = np.bincount(speaker[known], np.bincount(parts.of_clip)[known], count)
    seconds = np.bincount(speaker[known], parts.seconds[known], count)
    main_parts = np.flatnonzero(known)[heaviest(speaker[known], parts.seconds[known])]
    set_gender = _by_name(edits.gender, corrected, "gender")
    restored = {corrected.name_of[id] for id, status in edits.status.items() if status == "keep"}
    excluded = {
        corrected.name_of[id]
        for id, status in edits.status.items()
        if status == "exclude" and id not in edits.merge_into
    }
    # The score doubts the clustering, not what a source declares or a listener has joined.
    vouched = {*linked.by_name.values(), *edits.merge_into.values(), *edits.moves.values()}
    speakers = []
    for index, name in enumerate(corrected.names):
        id = edits.lineage(corrected.ids[main_parts[index]] or name)[-1]
        heard = gender_by_pitch(pitches[index], settings)
        stated = genders[declared[index]] if declared[index] >= 0 else None
        gender = set_gender.get(name) or stated or heard
        reason = None
        if name in excluded:
            reason = Reason.SPEAKER_EXCLUDED
        elif name not in restored:
            reason = _doubt(
                files[index], math.nan if id in vouched else apart.score[index], settings
            )
        speakers.append(
            Speaker(
                name,
                id,
                gender=None if gender == "unknown" else gender,
                f0_gender=heard,
                declared_gender=stated,
                gender_conflict={heard, stated} == {"male", "female"} and name not in set_gender,
                f0_hz=_rounded(pitches[index, 1]),
                score=_rounded(apart.score[index]),
                nearest=corrected.names[other] if (other := apart.nearest[index]) >= 0 else None,
                nearest_similarity=_rounded(apart.nearest_similarity[index], 3),
                files=int(files[index]),
                clips=int(clips[index]),
                seconds=float(seconds[index]),
                reason=reason,
            )
        )
    return speakers


def _by_name(values: dict[str, str], corrected: Corrected, column: str) -> dict[str, str]:
    by_name: dict[str, str] = {}
    for id, value in values.items():
        name = corrected.name_of[id]
        if by_name.setdefault(name, value) != value:
            raise UsageError(f"{FILE}: the rows that make up {name} differ in `{column}`")
    return by_name


def _doubt(files: int, score: float, settings: SpeakerSettings) -> Reason | None:
    if files < settings.min_files:
        return Reason.ONE_FILE_SPEAKER
    if settings.min_score is not None and score < settings.min_score:
        return Reason.WEAK_SPEAKER
    return None


def _rounded(value: float, digits: int = 1) -> float | None:
    return None if math.isnan(value) else round(float(value), digits)


def part_reasons(
    corrected: Corrected, speakers: Sequence[Speaker], edits: Edits
) -> list[Reason | None]:
    """For each part. An excluded speaker stays out even when it is merged into another."""
    excluded = {
        id
        for id in corrected.name_of
        if any(edits.status.get(each) == "exclude" for each in edits.lineage(id))
    }
    return [
        None if id is None else Reason.SPEAKER_EXCLUDED if id in excluded else speakers[at].reason
        for id, at in zip(corrected.ids, corrected.speaker.tolist(), strict=True)
    ]
