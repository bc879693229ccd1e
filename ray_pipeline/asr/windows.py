"""Fitting speech into the windows that a model hears, and its words back onto their sources."""

import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from ray_pipeline.asr.levels import quietest_moment
from ray_pipeline.asr.protocol import Reading, Utterance
from ray_pipeline.records import SAMPLE_RATE, Samples, Seconds, Span, Word

PAD_S = 0.2  # real audio kept around speech
JOIN_S = 0.3  # silence between parts that were not neighbours
SHORTEST_PART_S = 0.1  # less holds no word, and has crashed Whisper's alignment
LEAST_FILL = 0.85  # of a window, before it may end at a good pause


@dataclass(frozen=True, slots=True)
class Part:
    """A stretch of one utterance."""

    utterance: int
    start: Seconds
    end: Seconds
    pause_after: Seconds = float("inf")

    @property
    def duration(self) -> Seconds:
        return self.end - self.start


Window: TypeAlias = tuple[Part, ...]


def parts_of(utterances: Sequence[Utterance], window_s: Seconds) -> list[Part]:
    """The audio worth hearing, in order, in parts that each fit a window."""
    return [
        fitting
        for index, utterance in enumerate(utterances)
        for part in _speech_parts(index, utterance)
        if part.duration >= SHORTEST_PART_S
        for fitting in _fitted(part, utterance.samples, window_s)
    ]


def _speech_parts(index: int, utterance: Utterance) -> Iterator[Part]:
    if utterance.speech is None:
        yield Part(index, 0.0, utterance.duration)
        return
    start = 0.0
    for span, following in zip(utterance.speech, (*utterance.speech[1:], None), strict=False):
        pause = following.start - span.end if following else float("inf")
        start = max(start, span.start - PAD_S)
        end = min(utterance.duration, span.end + min(PAD_S, pause / 2))
        yield Part(index, start, end, pause)
        start = end


def _fitted(part: Part, samples: Samples, window_s: Seconds) -> Iterator[Part]:
    while part.duration > window_s:
        latest = min(part.start + window_s, part.end - 1.0)
        head, part = split_part(part, samples, part.start + window_s * 0.6, latest)
        yield head
    yield part


def split_part(part: Part, samples: Samples, first: Seconds, last: Seconds) -> tuple[Part, Part]:
    cut = quietest_moment(samples, first, last)
    return replace(part, end=cut, pause_after=0.0), replace(part, start=cut)


def windows_in_order(parts: Sequence[Part], window_s: Seconds) -> list[Window]:
    """Fill windows with consecutive parts, ending each at the longest pause near its end."""
    windows = []
    first = 0
    while first < len(parts):
        lengths = [parts[first].duration]
        for following in range(first + 1, len(parts)):
            part = parts[following]
            length = lengths[-1] + _join_s(parts[following - 1], part) + part.duration
            if length > window_s:
                break
            lengths.append(length)
        last = len(lengths) - 1
        if first + len(lengths) < len(parts):
            full = [i for i, length in enumerate(lengths) if length >= LEAST_FILL * window_s]
            last = max(full, key=lambda i: (min(parts[first + i].pause_after, 1), i), default=last)
        windows.append(tuple(parts[first : first + last + 1]))
        first += last + 1
    return windows


def windows_apart(parts: Sequence[Part], window_s: Seconds) -> list[Window]:
    """Windows that each hold audio of one utterance."""
    by_utterance: dict[int, list[Part]] = {}
    for part in parts:
        by_utterance.setdefault(part.utterance, []).append(part)
    return [window for own in by_utterance.values() for window in windows_in_order(own, window_s)]


def windows_packed(parts: Sequence[Part], window_s: Seconds) -> list[Window]:
    """As few windows as best-fit packing finds. It also gives each part new neighbours."""
    windows: list[list[Part]] = []
    room: list[tuple[Seconds, int]] = []  # sorted
    for part in sorted(parts, key=lambda part: -part.duration):
        needed = part.duration + JOIN_S
        tightest = bisect.bisect_left(room, (needed, 0))
        if tightest < len(room):
            left, index = room.pop(tightest)
        else:
            left, index = window_s + JOIN_S, len(windows)
            windows.append([])
        windows[index].append(part)
        bisect.insort(room, (left - needed, index))
    return [tuple(window) for window in windows]


def _join_s(before: Part, after: Part) -> Seconds:
    touching = before.utterance == after.utterance and abs(after.start - before.end) < 1e-6
    return 0.0 if touching else JOIN_S


def offsets(window: Window) -> list[Seconds]:
    """Where each part starts in the window's audio."""
    starts = [0.0]
    for before, after in pairwise(window):
        starts.append(starts[-1] + before.duration + _join_s(before, after))
    return starts


def window_duration(window: Window) -> Seconds:
    return offsets(window)[-1] + window[-1].duration


def render(window: Window, utterances: Sequence[Utterance]) -> Samples:
    audio = np.zeros(int(window_duration(window) * SAMPLE_RATE), np.float32)
    for part, offset in zip(window, offsets(window), strict=True):
        source = utterances[part.utterance].samples
        heard = source[round(part.start * SAMPLE_RATE) : round(part.end * SAMPLE_RATE)]
        target = audio[round(offset * SAMPLE_RATE) :][: len(heard)]
        target[:] = heard[: len(target)]
    return audio


def words_by_part(window: Window, words: Sequence[Word]) -> dict[Part, list[Word]]:
    """Give each word, timed in the window, to its part, timed in that part's utterance."""
    starts = offsets(window)
    borders = [
        start - _join_s(before, after) / 2
        for start, (before, after) in zip(starts[1:], pairwise(window), strict=True)
    ]
    found: dict[Part, list[Word]] = {part: [] for part in window}
    index = 0
    for word in words:
        # A word's start swallows the pause before it, so its later half says where it is.
        moment = max((word.start + word.end) / 2, word.end - 0.15)
        index = max(index, bisect.bisect_right(borders, moment))
        part, shift = window[index], window[index].start - starts[index]
        earliest = found[part][-1].end if found[part] else part.start
        start = min(max(word.start + shift, earliest), part.end)
        found[part].append(Word(word.text, start, min(max(word.end + shift, start), part.end)))
    return found


def readings_of(
    count: int, words: dict[Part, list[Word]], foreign: Sequence[Part] = (), *, timed: bool
) -> list[Reading]:
    """Join what was heard in each part into one reading per utterance."""
    heard: list[list[Word]] = [[] for _ in range(count)]
    other: list[list[Span]] = [[] for _ in range(count)]
    for part in sorted(words, key=lambda part: part.start):
        heard[part.utterance] += words[part]
    for part in sorted(foreign, key=lambda part: part.start):
        other[part.utterance].append(Span(part.start, part.end))
    return [
        Reading(" ".join(word.text for word in own), tuple(own) if timed else (), tuple(spans))
        for own, spans in zip(heard, other, strict=True)
    ]
