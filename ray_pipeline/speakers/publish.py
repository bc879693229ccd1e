"""Give every clip its speaker at publish time, from stored embeddings and people's corrections."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pyarrow as pa

from ray_pipeline.records import Reason, Recording
from ray_pipeline.speakers.edits import FILE, parse_edits, read_sheet, write_sheet
from ray_pipeline.speakers.identities import load_identities, save_identities
from ray_pipeline.speakers.linking import Linked, link, numbered
from ray_pipeline.speakers.parts import Parts, find_parts, numbers
from ray_pipeline.speakers.profiles import (
    similarities,
)
from ray_pipeline.speakers.settings import SpeakerSettings
from ray_pipeline.speakers.vectors import heaviest
from ray_pipeline.speakers.verdicts import (
    Corrected,
    Speaker,
    apply_edits,
    judge_speakers,
    part_reasons,
)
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
    | {"nearest": pa.string(), "nearest_similarity": pa.float64()}
    | {"files": pa.int64(), "clips": pa.int64(), "seconds": pa.float64(), "reason": pa.string()}
)
_NAMES_IN_WARNING = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class SpeakerAssignment:
    clips: pa.Table  # for each clip: speaker, gender, speaker_similarity, reason
    speakers: pa.Table  # a row for each speaker, with the fields of Speaker
    warnings: tuple[str, ...] = ()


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
    corrected = apply_edits(parts, linked, edits)
    speakers = judge_speakers(parts, linked, corrected, edits, settings)
    reasons = part_reasons(corrected, speakers, edits)
    if speakers:
        save_identities(assignments, identities, parts, linked.ids, linked.by_name)
        write_sheet(sheet, _sheet_rows(parts, corrected, speakers, reasons))
    warnings = (*edits.warnings, *_gender_warning(speakers))
    for warning in warnings:
        log.warning("%s", warning)
    return SpeakerAssignment(
        _clip_table(clips, parts, linked, corrected, speakers, reasons, settings),
        pa.Table.from_pylist([vars(speaker) for speaker in speakers], _SPEAKERS),
        warnings,
    )


def _clip_table(
    clips: pa.Table,
    parts: Parts,
    linked: Linked,
    corrected: Corrected,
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
    corrected: Corrected,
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
