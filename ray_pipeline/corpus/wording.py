"""The words that the terminal, the dataset card and the report share."""

import re
from dataclasses import dataclass
from typing import Literal

from ray_pipeline.corpus.summary import Amount, Funnel, Summary
from ray_pipeline.records import Reason

MEANINGS: dict[str, str] = {
    Reason.JUNK: "Not a recording",
    Reason.DUPLICATE: "Duplicate",
    Reason.EMPTY: "Empty file",
    Reason.NOT_AUDIO: "No audio in the file",
    Reason.UNREADABLE: "Could not be decoded",
    Reason.MISSING: "File not found",
    Reason.DOWNLOAD_FAILED: "Download failed",
    Reason.OVER_LIMIT: "Over a size limit",
    Reason.NO_SPEECH: "No speech",
    Reason.POISON: "Failed on every try",
    Reason.TOO_SHORT: "Too short",
    Reason.TOO_LONG: "Too long",
    Reason.NO_TEXT: "No text",
    Reason.TOO_FEW_WORDS: "Too few words",
    Reason.CUT_MID_WORD: "Cut mid-word",
    Reason.INVENTED_TEXT: "Invented text",
    Reason.OTHER_LANGUAGE: "Another language",
    Reason.READERS_DISAGREE: "Readers disagree",
    Reason.SPEAKING_RATE: "Implausible speaking rate",
    Reason.LOW_SNR: "Too noisy",
    Reason.CLIPPED: "Clipped",
    Reason.MOSTLY_SILENT: "Mostly silent",
    Reason.LOW_BANDWIDTH: "Low bandwidth",
    Reason.OVERLAPPED_SPEECH: "Overlapped speech",
    Reason.SPEAKER_OUTLIER: "Unlike its speaker",
    Reason.WEAK_SPEAKER: "Uncertain speaker",
    Reason.ONE_FILE_SPEAKER: "Speaker in too few files",
    Reason.SPEAKER_EXCLUDED: "Speaker excluded",
    Reason.SPEAKER_CAP: "Over the speaker's cap",
    Reason.IN_TEST_SET: "Text is in a held-out set",
}
_NOTICEABLE_S = 0.05


@dataclass(frozen=True)
class Step:
    """A line of the funnel: a total, or a loss on the way to the next one."""

    kind: Literal["total", "file", "gap", "clip"]
    label: str
    count: str
    seconds: float
    reason: str | None = None


def meaning(reason: str) -> str:
    return MEANINGS.get(reason, reason.replace("_", " ").capitalize())


def span(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(part: float, whole: float = 1.0) -> str:
    return f"{part / whole:.1%}" if whole else "–"


def markdown_text(text: str) -> str:
    """A user's words, which must not become Markdown or HTML."""
    return re.sub(r"([\\`*_\[\]<>|&!~$])", r"\\\1", " ".join(text.split()))


def funnel_steps(funnel: Funnel) -> list[Step]:
    def step(
        kind: Literal["total", "file", "gap", "clip"],
        label: str,
        amount: Amount,
        noun: str,
        reason: str | None = None,
    ) -> list[Step]:
        shown = amount.count or kind == "total"
        return (
            [Step(kind, label, counted(amount.count, noun), amount.seconds, reason)]
            if shown
            else []
        )

    steps = step("total", "Input", funnel.inputs, "file")
    for reason, amount in funnel.rejected_inputs.items():
        steps += step("file", meaning(reason), amount, "file", reason)
    steps += step("file", "Unfinished", funnel.unfinished, "file")
    steps += step("gap", "Set aside after failures", funnel.set_aside, "piece")
    gaps = {
        "Damaged or missing audio": funnel.holes_s,
        "Silence and other non-speech": funnel.non_speech_s,
        "Speech in no clip": funnel.uncut_speech_s,
    }
    steps += [Step("gap", label, "", s) for label, s in gaps.items() if s >= _NOTICEABLE_S]
    steps += step("total", "Cut", funnel.cut, "clip")
    for reason, amount in funnel.rejected.items():
        steps += step("clip", meaning(reason), amount, "clip", reason)
    return steps + step("total", "Kept", funnel.kept, "clip")


def label_statement(summary: Summary) -> str:
    origins = set(summary.label_origins)
    if summary.build.labels == "source" or origins == {"source"}:
        return "The transcripts came with the audio, and are as their source gave them."
    statement = "The transcripts are machine-made, and no person has checked them."
    if "reference" in origins:
        statement += " Some take a reference text's wording, where the recognisers support it."
    if "source" in origins:
        statement += " The exceptions came with the audio: their label_origin is source."
    return statement


def leak_statement(summary: Summary) -> str:
    leaks = summary.leaks
    texts = f"{leaks.transcripts:,} transcripts are" if leaks.transcripts else "No transcript is"
    if leaks.speakers is None:
        return f"{texts} in two splits. Speakers are unknown, so their overlap is too."
    heard = sum(1 for speaker in summary.speakers if speaker["kept_clips"])
    if not leaks.speakers:
        return f"{texts} in two splits, and no speaker is."
    return f"{texts} in two splits. Speakers in more than one: {leaks.speakers:,} of {heard:,}."
