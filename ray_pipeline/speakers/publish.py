"""Give every clip its speaker at publish time, from stored embeddings and people's corrections."""

import logging
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import timedelta

import numpy as np
import pyarrow as pa

from ray_pipeline.errors import UsageError
from ray_pipeline.records import Reason, Recording
from ray_pipeline.speakers.edits import FILE, Edits, parse_edits, read_sheet, write_sheet
from ray_pipeline.speakers.identities import load_identities, save_identities
from ray_pipeline.speakers.linking import Linked, link, numbered
from ray_pipeline.speakers.parts import Parts, find_parts, majority, numbers
from ray_pipeline.speakers.profiles import (
    cluster_scores,
    gender_by_pitch,
    median_pitches,
    similarities,
)
from ray_pipeline.speakers.settings import SpeakerSettings
from ray_pipeline.speakers.vectors import Labels, heaviest
from ray_pipeline.storage import Location

_CLIPS = pa.schema(
    {
        "speaker": pa.string(),
        "gender": pa.string(),
        "speaker_similarity": pa.float32(),
        "reason": pa.string(),
    }
)
_SPEAKERS = pa.schema(
    dict.fromkeys(("speaker", "id", "gender", "f0_gender", "declared_gender"), pa.string())
    | {"gender_conflict": pa.bool_(), "f0_hz": pa.float64(), "score": pa.float64()}
    | {"files": pa.int64(), "clips": pa.int64(), "seconds": pa.float64(), "reason": pa.string()}
)
_NAMES_IN_WARNING = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class SpeakerAssignment:
    clips: pa.Table  # for each clip: speaker, gender, speaker_similarity, reason
    speakers: pa.Table  # a row for each speaker, with the fields of Speaker
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Speaker:
    speaker: str  # its name, or else its id
    id: str
    gender: str | None
    f0_gender: str | None
    declared_gender: str | None
    gender_conflict: bool
    f0_hz: float | None
    score: float | None
    files: int
    clips: int
    seconds: float
    reason: Reason | None


@dataclass(frozen=True, slots=True)
class _Corrected:
    """For each part, once the edits are applied."""

    ids: list[str | None]  # reassigned, but not merged
    names: list[str]  # of the published speakers
    speaker: Labels  # index into names, or -1
    name_of: dict[str, str]  # for every id


def assign_speakers(
    clips: pa.Table,
    voices: pa.Table,
    recordings: Sequence[Recording],
    settings: SpeakerSettings,
    assignments: Location,
) -> SpeakerAssignment:
    """Link, name and judge speakers, keeping their ids and speakers.csv in `assignments`.

    `clips` has recording_id, piece, voice, voice_similarity, start, end and, if a stenogram gave
    names, reference_speaker. `voices` has recording_id, piece, voice, embeddings and f0_hz.
    """
    if not len(clips):
        return SpeakerAssignment(_CLIPS.empty_table(), _SPEAKERS.empty_table())
    sheet = read_sheet(assignments)
    parts = find_parts(clips, voices, recordings)
    identities = load_identities(assignments, parts)
    linked = link(parts, identities, sheet.edited_ids, settings)
    edits = parse_edits(sheet, identities.ids, linked.by_name, parts.recordings)
    corrected = _corrected(parts, linked, edits)
    speakers = _speakers(parts, linked, corrected, edits, settings)
    reasons = _reasons(corrected, speakers, edits)
    if speakers:
        save_identities(assignments, identities, parts, linked.ids, linked.by_name)
        write_sheet(sheet, _sheet_rows(parts, corrected, speakers, reasons))
    warnings = (*edits.warnings, *_gender_warning(speakers))
    for warning in warnings:
        log.warning("%s", warning)
    return SpeakerAssignment(
        _clip_table(clips, parts, linked, corrected, speakers, reasons, settings),
        pa.Table.from_pylist([asdict(speaker) for speaker in speakers], _SPEAKERS),
        warnings,
    )


def _corrected(parts: Parts, linked: Linked, edits: Edits) -> _Corrected:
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
    return _Corrected(ids, *numbered([id and name_of[id] for id in ids]), name_of)


def _speakers(
    parts: Parts, linked: Linked, corrected: _Corrected, edits: Edits, settings: SpeakerSettings
) -> list[Speaker]:
    speaker, count = corrected.speaker, len(corrected.names)
    known = speaker >= 0
    scores = cluster_scores(parts, linked, speaker, count)
    pitches = median_pitches(parts, speaker, count)
    genders, votes = numbered([parts.recordings[index].gender for index in parts.recording])
    declared = majority(speaker[known], votes[known], parts.seconds[known], count, 0.5)
    pairs = np.unique(speaker[known] * len(parts.recordings) + parts.recording[known])
    files = np.bincount(pairs // len(parts.recordings), minlength=count)
    clips = np.bincount(speaker[known], np.bincount(parts.of_clip)[known], count)
    seconds = np.bincount(speaker[known], parts.seconds[known], count)
    main_parts = np.flatnonzero(known)[heaviest(speaker[known], parts.seconds[known])]
    set_gender = _by_name(edits.gender, corrected, "gender")
    restored = {corrected.name_of[id] for id, status in edits.status.items() if status == "keep"}
    # The score doubts the clustering, not what a source declares or a listener has joined.
    vouched = {*linked.by_name.values(), *edits.merge_into.values(), *edits.moves.values()}
    speakers = []
    for index, name in enumerate(corrected.names):
        id = edits.lineage(corrected.ids[main_parts[index]] or name)[-1]
        heard = gender_by_pitch(pitches[index], settings)
        stated = genders[declared[index]] if declared[index] >= 0 else None
        gender = set_gender.get(name) or stated or heard
        reason = None
        if edits.status.get(id) == "exclude":
            reason = Reason.SPEAKER_EXCLUDED
        elif name not in restored:
            reason = _doubt(files[index], math.nan if id in vouched else scores[index], settings)
        speakers.append(
            Speaker(
                name,
                id,
                gender=None if gender == "unknown" else gender,
                f0_gender=heard,
                declared_gender=stated,
                gender_conflict={heard, stated} == {"male", "female"} and name not in set_gender,
                f0_hz=_rounded(pitches[index]),
                score=_rounded(scores[index]),
                files=int(files[index]),
                clips=int(clips[index]),
                seconds=float(seconds[index]),
                reason=reason,
            )
        )
    return speakers


def _by_name(values: dict[str, str], corrected: _Corrected, column: str) -> dict[str, str]:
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


def _rounded(value: float) -> float | None:
    return None if math.isnan(value) else round(float(value), 1)


def _reasons(
    corrected: _Corrected, speakers: Sequence[Speaker], edits: Edits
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


def _clip_table(
    clips: pa.Table,
    parts: Parts,
    linked: Linked,
    corrected: _Corrected,
    speakers: Sequence[Speaker],
    reasons: Sequence[Reason | None],
    settings: SpeakerSettings,
) -> pa.Table:
    # A merge by ear must not turn its voices into outliers, so the better of the two counts.
    to_speaker = np.fmax(
        similarities(parts, linked, numbered(linked.ids)[1]),
        similarities(parts, linked, corrected.speaker),
    )[parts.of_clip]
    to_voice = numbers(clips, "voice_similarity")
    similarity = to_speaker * np.nan_to_num(to_voice, nan=1.0)
    own = [speakers[at] if at >= 0 else None for at in corrected.speaker.tolist()]
    genders = [
        speaker.gender if speaker else parts.recordings[index].gender
        for speaker, index in zip(own, parts.recording.tolist(), strict=True)
    ]
    floor = -math.inf if settings.min_similarity is None else settings.min_similarity
    passed = np.array([reason is None for reason in reasons])[parts.of_clip]
    reason_rows = np.where(passed & (similarity < floor), len(parts), parts.of_clip)
    columns = [
        pa.array([speaker and speaker.speaker for speaker in own], pa.string()).take(parts.of_clip),
        pa.array(genders, pa.string()).take(parts.of_clip),
        pa.array(similarity.astype(np.float32), from_pandas=True),
        pa.array([*reasons, Reason.SPEAKER_OUTLIER], pa.string()).take(reason_rows),
    ]
    return pa.table(columns, schema=_CLIPS)


def _sheet_rows(
    parts: Parts,
    corrected: _Corrected,
    speakers: Sequence[Speaker],
    reasons: Sequence[Reason | None],
) -> dict[str, dict[str, object]]:
    """A row for each id, those that speak most first. Merged ids share their measurements."""
    ids, of_part = numbered(corrected.ids)
    known = np.flatnonzero(of_part >= 0)
    seconds = np.bincount(of_part[known], parts.seconds[known], len(ids))
    main_parts = known[heaviest(of_part[known], parts.seconds[known])]
    rows: dict[str, dict[str, object]] = {}
    for index in np.argsort(-seconds, stable=True).tolist():
        part = main_parts[index]
        speaker = speakers[corrected.speaker[part]]
        moment = timedelta(seconds=int(parts.start[parts.example[part]]))
        conflict = f" (declared {speaker.declared_gender})" if speaker.gender_conflict else ""
        rows[ids[index]] = {
            "published_as": speaker.speaker,
            "outcome": reasons[part] or "kept",
            "minutes": round(float(seconds[index]) / 60, 1),
            "files": speaker.files,
            "score": speaker.score,
            "f0_hz": speaker.f0_hz,
            "f0_gender": (speaker.f0_gender or "") + conflict,
            "listen": f"{parts.recordings[parts.recording[part]].uri} at {moment}",
        }
    return rows


def _gender_warning(speakers: Sequence[Speaker]) -> list[str]:
    names = [speaker.speaker for speaker in speakers if speaker.gender_conflict]
    if not names:
        return []
    more = ", …" if len(names) > _NAMES_IN_WARNING else ""
    return [
        f"pitch disagrees with the declared gender of {', '.join(names[:_NAMES_IN_WARNING])}{more};"
        f" the declared one is kept, and {FILE} can settle it"
    ]
