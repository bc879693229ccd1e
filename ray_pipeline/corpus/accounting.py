"""Account for every input, clip and second."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ray_pipeline.clips.filters import measurement
from ray_pipeline.corpus.privacy import without_secrets
from ray_pipeline.corpus.schema import RECORDINGS, SPLITS
from ray_pipeline.corpus.selection import Selection, recording_indices
from ray_pipeline.corpus.settings import SplitSettings
from ray_pipeline.corpus.splits import TRAIN, targets_s
from ray_pipeline.corpus.summary import Amount, Funnel, Leaks, SourceSummary, SplitSummary
from ray_pipeline.corpus.verdicts import NONE, REASONS, Floats, Indices, numbered, to_codes
from ray_pipeline.records import Ending, Reason, Recording

_CLIPS_FOR_EXACT_SHARES = 10_000


@dataclass(frozen=True)
class Inputs:
    listed: list[Recording]  # a row for each input, in order of path
    finished: list[Recording]  # those whose pieces are published
    endings: Mapping[str, Ending]


def sort_inputs(inventory: Sequence[Recording], endings: Mapping[str, Ending]) -> Inputs:
    """Downloads are known by URL until they arrive, so some duplicates show only here."""
    listed, first_of = [], dict[object, Recording]()
    for recording in sorted(inventory, key=lambda r: (r.uri, r.chapter.start if r.chapter else 0)):
        if recording.reason is None:
            content = (recording.sha256 or recording.id, recording.chapter)
            if first := first_of.get(content) or first_of.get(recording.id):
                detail = f"the same content as {first.uri}"
                recording = replace(recording, reason=Reason.DUPLICATE, detail=detail)
            else:
                first_of[content] = first_of[recording.id] = recording
        listed.append(recording)
    return Inputs(listed, [r for r in listed if r.reason is None and r.id in endings], endings)


def account(inputs: Inputs, pieces: pa.Table, selection: Selection) -> tuple[Funnel, pa.Table]:
    """The funnel, and the rows of recordings.parquet."""
    clips, count = selection.clips, len(inputs.finished)
    reasons, length_s = to_codes(clips["reason"], REASONS), measurement(clips, "length_s")
    kept = reasons == NONE
    of_piece = recording_indices(pieces, inputs.finished)
    outcomes = _outcomes(inputs, pieces, of_piece, selection)
    rows = [_row(recording, outcomes) for recording in inputs.listed]

    gave_clips = np.bincount(selection.recording, minlength=count) > 0
    used = gave_clips[of_piece]
    aside = used & pc.is_valid(pieces["reason"]).to_numpy()
    piece_s = measurement(pieces, "seconds")
    aside_s = float(piece_s[aside].sum())
    uncut_s = float(measurement(pieces, "uncut_speech_s")[used & ~aside].sum())
    unused = [row for row in rows if row["status"] == "rejected" and not row["clips"]]
    funnel = Funnel(
        inputs=_files(rows),
        rejected_inputs={
            reason: _files(row for row in unused if row["reason"] == reason)
            for reason, _ in Counter(row["reason"] for row in unused).most_common()
        },
        unfinished=_files(row for row in rows if row["status"] == "unfinished"),
        holes_s=_files(row for row in rows if row["clips"]).seconds - float(piece_s[used].sum()),
        set_aside=Amount(int(aside.sum()), aside_s),
        non_speech_s=float(piece_s[used].sum() - length_s.sum()) - aside_s - uncut_s,
        uncut_speech_s=uncut_s,
        cut=Amount(len(clips), float(length_s.sum())),
        rejected=amounts(reasons[~kept].astype(np.int64), REASONS, length_s[~kept]),
        kept=Amount(int(kept.sum()), float(length_s[kept].sum())),
    )
    return funnel, pa.Table.from_pylist(rows, RECORDINGS)


def amounts(group: Indices, names: Sequence[str], seconds: Floats) -> dict[str, Amount]:
    """The groups that have any clips, longest first."""
    counts, totals = np.bincount(group), np.bincount(group, seconds)
    order = np.argsort(-totals, kind="stable")
    return {names[i]: Amount(int(counts[i]), float(totals[i])) for i in order if counts[i]}


def summarise_splits(kept: pa.Table) -> tuple[dict[str, SplitSummary], Leaks]:
    """`kept` has `split`, `speaker`, `text_hash` and `duration`."""
    split, seconds = to_codes(kept["split"], SPLITS), measurement(kept, "duration")
    speaker, names = numbered(kept["speaker"])
    known = speaker != NONE
    distinct, text = np.unique(kept["text_hash"].to_numpy(), return_inverse=True)
    has_text = np.zeros((len(SPLITS), len(distinct)), bool)
    has_text[split, text] = True
    speaker_s = np.zeros((len(SPLITS), len(names)))
    np.add.at(speaker_s, (split[known], speaker[known]), seconds[known])

    summaries = {
        name: SplitSummary(
            clips=int((split == code).sum()),
            seconds=float(seconds[split == code].sum()),
            speakers=int(np.count_nonzero(speaker_s[code])),
            transcripts=int(has_text[code].sum()),
            seen_speaker_share=float(np.average(speaker_s[TRAIN] > 0, weights=speaker_s[code]))
            if code != TRAIN and speaker_s[code].any()
            else None,
        )
        for code, name in enumerate(SPLITS)
        if has_text[code].any()
    }
    divided = int((np.count_nonzero(speaker_s, axis=0) > 1).sum()) if names else None
    return summaries, Leaks(int((has_text.sum(axis=0) > 1).sum()), divided)


def share_warnings(splits: Mapping[str, SplitSummary], settings: SplitSettings) -> list[str]:
    """Published clips never move, so new thresholds can leave a split off its share."""
    total_s = sum(split.seconds for split in splits.values())
    large = sum(split.clips for split in splits.values()) > _CLIPS_FOR_EXACT_SHARES
    several = sum(split.transcripts for split in splits.values()) >= len(SPLITS)
    warnings = []
    for code, (target_s, _) in targets_s(total_s, settings).items():
        has_s = splits[SPLITS[code]].seconds if SPLITS[code] in splits else 0.0
        if (large and abs(has_s - target_s) > 0.02 * total_s) or (
            several and target_s and not has_s
        ):
            warnings.append(
                f"{SPLITS[code]} holds {has_s / total_s:.1%} of the audio, not "
                f"{target_s / total_s:.1%}, since published clips never move; to draw the splits "
                f"anew, run `vorba publish DIR --set split.seed={settings.seed + 1}`"
            )
    return warnings


def summarise_speakers(kept: pa.Table, speakers: pa.Table) -> list[dict[str, Any]]:
    speaker, names = numbered(kept["speaker"])
    known = speaker != NONE
    totals = amounts(speaker[known], names, measurement(kept, "duration")[known])
    rows = [
        row | {"kept_clips": total.count, "kept_s": total.seconds}
        for row in speakers.to_pylist()
        for total in [totals.get(row["speaker"], Amount(0, 0.0))]
    ]
    return sorted(rows, key=lambda row: -row["kept_s"])


def summarise_sources(recordings: pa.Table) -> list[SourceSummary]:
    kept_s = defaultdict(list)
    for row in recordings.select(["source", "licence", "kept_clips", "kept_s"]).to_pylist():
        if row["kept_clips"]:
            kept_s[row["source"], row["licence"]].append(row["kept_s"])
    sources = [SourceSummary(*key, len(each), sum(each)) for key, each in kept_s.items()]
    return sorted(sources, key=lambda source: -source.seconds)


def _files(rows: Iterable[Mapping[str, Any]]) -> Amount:
    durations = [row["duration"] or 0.0 for row in rows]
    return Amount(len(durations), sum(durations))


def _row(recording: Recording, outcomes: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    copied = ("duration", "detail", "source", "title", "licence", "sample_rate", "channels")
    row = {name: getattr(recording, name) for name in (*copied, "bit_rate", "sha256", "warnings")}
    row |= {"recording": recording.uri, "recording_id": recording.id}
    row |= {"clips": 0, "kept_clips": 0, "kept_s": 0.0}
    if recording.reason:
        row |= {"status": "rejected", "reason": recording.reason.value}
    else:
        row |= outcomes.get(recording.id, {"status": "unfinished"})
    texts = ("recording", "source", "title", "licence", "detail", "warnings")
    return row | {name: without_secrets(row[name]) for name in texts if row[name]}


def _outcomes(
    inputs: Inputs, pieces: pa.Table, of_piece: Indices, selection: Selection
) -> dict[str, dict[str, Any]]:
    """The columns that only a finished recording has, by its id."""
    clips, recording, count = selection.clips, selection.recording, len(inputs.finished)
    reasons = to_codes(clips["reason"], REASONS)
    by_reason = np.zeros((count, len(REASONS) + 1), np.int32)  # kept clips are NONE: the last
    np.add.at(by_reason, (recording, reasons), 1)
    kept_s = np.bincount(recording, measurement(clips, "length_s") * (reasons == NONE), count)
    widest_hz = np.full(count, np.nan)
    np.fmax.at(widest_hz, recording, measurement(clips, "bandwidth_hz"))
    uncut_s = np.bincount(of_piece, measurement(pieces, "uncut_speech_s"), count)

    notes, aside = defaultdict(list), {}
    failed = pc.is_valid(pieces["reason"]).to_numpy()
    for index, piece in zip(of_piece[failed], pieces.filter(failed).to_pylist(), strict=True):
        aside[index] = piece["reason"]
        why = piece["detail"] or piece["reason"]
        notes[index].append(f"piece {piece['piece']} ({piece['seconds']:.0f} s) set aside: {why}")
    for index, original in dict.fromkeys((c.recording, c.original) for c in selection.copies):
        notes[index].append(f"repeats audio of {inputs.finished[original].uri}")

    outcomes = {}
    for index, source in enumerate(inputs.finished):
        ending, counts = inputs.endings[source.id], by_reason[index].tolist()
        outcome = {
            "status": "kept",
            "duration": ending.duration,
            "warnings": (*source.warnings, *ending.warnings, *notes.get(index, ())),
            "detail": ending.detail,
            "clips": sum(counts),
            "kept_clips": counts[NONE],
            "kept_s": kept_s[index],
            "bandwidth_hz": None if np.isnan(widest_hz[index]) else widest_hz[index],
        }
        if not counts[NONE]:
            if sum(counts):
                reason, detail = REASONS[counts.index(max(counts))], "none of its clips was kept"
            else:
                silent = Reason.NO_TEXT if uncut_s[index] else Reason.NO_SPEECH
                reason, detail = aside.get(index, silent), "it gave no clip"
            outcome |= {"status": "rejected", "reason": str(ending.reason or reason)}
            outcome["detail"] = ending.detail or detail
        outcomes[source.id] = outcome
    return outcomes
