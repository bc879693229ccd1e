"""A recording's timed words as text, JSON, SRT or WebVTT."""

import html
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from ray_pipeline.records import Seconds, Word
from ray_pipeline.text.sentences import sentence_ends

FORMAT, VERSION = "vorba-transcript", 1

LINE_CHARACTERS = 42  # a cue has at most two lines
LONGEST_CUE_S = 7.0
SHORTEST_CUE_S = 1.0  # where the next cue leaves room
PAUSE_S = 1.5  # ends a sentence, since some readers write no punctuation
_CLAUSE_ENDS = (",", ";", ":")


class Format(StrEnum):
    TXT = "txt"
    JSON = "json"
    SRT = "srt"
    VTT = "vtt"


@dataclass(frozen=True, slots=True)
class Transcript:
    audio: str
    model: str
    language: str
    duration: Seconds = 0.0
    words: tuple[Word, ...] = ()
    warnings: tuple[str, ...] = ()
    failure: str | None = None  # why the file could not be read


@dataclass(frozen=True, slots=True)
class Cue:
    start: Seconds
    end: Seconds
    lines: tuple[str, ...]


def render(transcript: Transcript, kind: Format) -> str:
    if kind is Format.TXT:
        return "".join(_text(sentence) + "\n" for sentence in sentences(transcript))
    if kind is Format.JSON:
        return _json(transcript)
    blocks = ["WEBVTT\n"] if kind is Format.VTT else []
    for number, cue in enumerate(cues(transcript), start=1):
        text = "\n".join(cue.lines)
        if kind is Format.VTT:
            times = f"{_clock(cue.start, '.')} --> {_clock(cue.end, '.')}"
            blocks.append(f"{times}\n{html.escape(text, quote=False)}\n")
        else:  # SRT has no escapes, and players obey tags
            times = f"{_clock(cue.start, ',')} --> {_clock(cue.end, ',')}"
            blocks.append(f"{number}\n{times}\n{text.replace('<', '‹').replace('>', '›')}\n")
    return "".join(block + "\n" for block in blocks)


def sentences(transcript: Transcript) -> list[Sequence[Word]]:
    words = transcript.words
    pauses = [i for i in range(1, len(words)) if words[i].start - words[i - 1].end >= PAUSE_S]
    ends = sentence_ends([word.text for word in words], transcript.language)
    return [words[a:b] for a, b in itertools.pairwise(sorted({0, *pauses, *ends, len(words)}))]


def cues(transcript: Transcript) -> list[Cue]:
    """In order, never overlapping, and never across a sentence's end."""
    parts = [part for sentence in sentences(transcript) for part in _fitting(sentence)]
    limits = [*(part[0].start for part in parts[1:]), transcript.duration]
    made: list[Cue] = []
    for part, limit in zip(parts, limits, strict=False):
        start = max(part[0].start, made[-1].end if made else 0.0)
        end = min(max(part[-1].end, start + SHORTEST_CUE_S), limit)
        made.append(Cue(start, max(end, start + 0.002), _lines(part)))
    return made


def _fitting(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """A sentence in parts that each fit a cue, cut near the middle at a comma or a pause."""
    fits = (
        len(_text(words)) <= 2 * LINE_CHARACTERS + 1
        and max(map(len, _lines(words))) <= LINE_CHARACTERS
        and words[-1].end - words[0].start <= LONGEST_CUE_S
    )
    if fits or len(words) == 1:
        yield words
        return

    def merit(cut: int) -> float:
        pause_s = min(1.0, max(0.0, words[cut].start - words[cut - 1].end))
        is_clause = words[cut - 1].text.endswith(_CLAUSE_ENDS)
        return 0.25 * is_clause + 0.25 * pause_s - abs(cut / len(words) - 0.5)

    best = max(range(1, len(words)), key=merit)
    yield from _fitting(words[:best])
    yield from _fitting(words[best:])


def _lines(words: Sequence[Word]) -> tuple[str, ...]:
    whole = _text(words)
    if len(whole) <= LINE_CHARACTERS or len(words) == 1:
        return (whole,)
    halves = ((_text(words[:cut]), _text(words[cut:])) for cut in range(1, len(words)))
    return min(halves, key=lambda lines: max(map(len, lines)))


def _text(words: Sequence[Word]) -> str:
    return " ".join(word.text for word in words)


def _clock(seconds: Seconds, mark: str) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    whole, fraction = divmod(milliseconds, 1000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{whole:02}{mark}{fraction:03}"


def _json(transcript: Transcript) -> str:
    """One line, so that several in a row are JSON Lines."""

    def timed(words: Sequence[Word]) -> dict[str, object]:
        return {
            "start": round(words[0].start, 3),
            "end": round(words[-1].end, 3),
            "text": _text(words),
        }

    content = {
        "format": FORMAT,
        "version": VERSION,
        "audio": transcript.audio,
        "model": transcript.model,
        "language": transcript.language,
        "duration": round(transcript.duration, 3),
        "warnings": transcript.warnings,
        "text": _text(transcript.words),
        "segments": [timed(sentence) for sentence in sentences(transcript)],
        "words": [timed([word]) for word in transcript.words],
    }
    return json.dumps(content, ensure_ascii=False) + "\n"
