"""Whisper as a reader: full windows, and a second try where a window went wrong."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ray_pipeline.asr.batching import Batcher
from ray_pipeline.asr.loops import has_loop
from ray_pipeline.asr.protocol import Reading, Utterance, WhisperEngine, WindowReading
from ray_pipeline.asr.windows import (
    Part,
    Window,
    parts_of,
    readings_of,
    render,
    split_part,
    window_duration,
    windows_apart,
    windows_in_order,
    windows_packed,
    words_by_part,
)
from ray_pipeline.records import Seconds, Word
from ray_pipeline.text.align import align_words

TRIES = 4  # a window, then its halves, quarters and eighths
SHORTEST_HALVED_S = 4.0
SURELY_OUR_LANGUAGE = 0.5
SURELY_FOREIGN = 0.02
SHORTEST_MISSED_S = 1.2  # a shorter part without words is likely a breath
FEWEST_LETTERS_PER_S = 3.0


@dataclass
class _Progress:
    """What one call of `read` has found so far."""

    utterances: Sequence[Utterance]
    drafts: dict[Part, str]
    words: dict[Part, list[Word]] = field(default_factory=dict)
    foreign: list[Part] = field(default_factory=list)
    missed_before: set[Part] = field(default_factory=set)


class WhisperReader:
    def __init__(
        self,
        engine: WhisperEngine,
        *,
        window_s: Seconds,
        batch_size: int,
        pack: bool,
        check_language: bool = True,
    ) -> None:
        self._engine = engine
        self._window_s = window_s
        self._pack = pack
        self._check_language = check_language
        self._batcher = Batcher(batch_size)

    def read(self, utterances: Sequence[Utterance], *, timed: bool) -> list[Reading]:
        parts = parts_of(utterances, self._window_s)
        progress = _Progress(utterances, _drafts(parts, utterances))
        windows = self._windows(parts, utterances)
        for tries_left in reversed(range(TRIES)):
            again: list[Window] = []
            missed: list[Part] = []
            for window, reading in self._read_windows(windows, progress, timed):
                halves = _halves(window, utterances) if tries_left else []
                if halves and _needs_halving(window, reading):
                    again += halves
                elif _is_foreign(reading):
                    progress.foreign += [part for part in window if part not in progress.words]
                else:
                    missed += _keep(window, reading, progress)
            # What was skipped gets new neighbours once, and then a window of its own.
            again += [(part,) for part in missed if part in progress.missed_before]
            missed = [part for part in missed if part not in progress.missed_before]
            progress.missed_before.update(missed)
            windows = again + self._windows(missed, utterances)
        return readings_of(len(utterances), progress.words, progress.foreign, timed=timed)

    def _windows(self, parts: list[Part], utterances: Sequence[Utterance]) -> list[Window]:
        if not self._pack:
            return windows_apart(parts, self._window_s)
        if all(utterance.speech is None for utterance in utterances):
            return windows_packed(parts, self._window_s)
        return windows_in_order(parts, self._window_s)

    def _read_windows(
        self, windows: list[Window], progress: _Progress, timed: bool
    ) -> list[tuple[Window, WindowReading]]:
        def run(batch: Sequence[Window]) -> list[WindowReading]:
            drafts = [_window_draft(window, progress.drafts) for window in batch]
            # Without a draft, only times can tell which part a word belongs to.
            shared = any(len(w) > 1 and d is None for w, d in zip(batch, drafts, strict=True))
            audio = [render(window, progress.utterances) for window in batch]
            readings = self._engine.read_windows(audio, drafts, timed=timed or shared)
            if self._check_language:
                return readings
            return [replace(reading, language_probability=None) for reading in readings]

        windows = sorted(windows, key=window_duration, reverse=True)
        return list(zip(windows, self._batcher.map(run, windows, lambda _: 1), strict=True))


def _drafts(parts: list[Part], utterances: Sequence[Utterance]) -> dict[Part, str]:
    """The drafts of utterances that are heard in one part."""
    counts = Counter(part.utterance for part in parts)
    return {
        part: draft
        for part in parts
        if counts[part.utterance] == 1 and (draft := utterances[part.utterance].draft)
    }


def _window_draft(window: Window, drafts: dict[Part, str]) -> str | None:
    known = all(part in drafts for part in window)
    return " ".join(drafts[part] for part in window) if known else None


def _is_foreign(reading: WindowReading) -> bool:
    probability = reading.language_probability
    return probability is not None and probability < SURELY_FOREIGN


def _needs_halving(window: Window, reading: WindowReading) -> bool:
    probability = reading.language_probability
    if len(window) > 1 and probability is not None and probability < SURELY_OUR_LANGUAGE:
        # One foreign recording is given up at once; in a mixed window the rest may be ours.
        return not _is_foreign(reading) or len({part.utterance for part in window}) > 1
    return not _is_foreign(reading) and (reading.hit_token_cap or has_loop(reading.text))


def _halves(window: Window, utterances: Sequence[Utterance]) -> list[Window]:
    if len(window) > 1:
        half_s = window_duration(window) / 2
        middle = min(range(1, len(window)), key=lambda i: abs(window_duration(window[:i]) - half_s))
        return [window[:middle], window[middle:]]
    (part,) = window
    if part.duration < SHORTEST_HALVED_S:
        return []
    quarter = part.duration / 4
    samples = utterances[part.utterance].samples
    return [(half,) for half in split_part(part, samples, part.start + quarter, part.end - quarter)]


def _keep(window: Window, reading: WindowReading, progress: _Progress) -> list[Part]:
    """Store each part's words, and return the parts whose speech Whisper skipped."""
    if reading.words:
        found = words_by_part(window, reading.words)
    else:
        found = _words_by_draft(window, reading.text, progress.drafts)
    for part, words in found.items():
        for earlier in [p for p in progress.missed_before if p != part and _holds(p, part)]:
            progress.words.pop(earlier, None)  # a missed part that has since been halved
        progress.words[part] = max(progress.words.get(part, []), words, key=_letters)
    if len(window) == 1:
        return []
    return [
        part
        for part, words in found.items()
        if part.duration >= SHORTEST_MISSED_S
        and _letters(words) < FEWEST_LETTERS_PER_S * part.duration
    ]


def _holds(outer: Part, inner: Part) -> bool:
    return outer.utterance == inner.utterance and outer.start <= inner.start < outer.end


def _letters(words: list[Word]) -> int:
    return sum(len(word.text) for word in words)


def _words_by_draft(window: Window, text: str, drafts: dict[Part, str]) -> dict[Part, list[Word]]:
    """Share an untimed reading among a window's parts by aligning it with their drafts."""
    heard = text.split()
    expected = [(part, word) for part in window for word in drafts.get(part, "").split()]
    pairs = align_words([_bare(word) for _, word in expected], [_bare(word) for word in heard])
    found: dict[Part, list[Word]] = {part: [] for part in window}
    owner, upcoming = window[0], 0
    for drafted, index in pairs:
        if drafted is not None:
            owner, upcoming = expected[drafted][0], drafted + 1
        elif index and heard[index - 1][-1] in ".?!" and upcoming < len(expected):
            owner = expected[upcoming][0]  # an extra word after a full stop opens the next part
        if index is not None:
            found[owner].append(Word(heard[index], owner.start, owner.end))
    return found


def _bare(word: str) -> str:
    return word.casefold().strip('.,;:?!"„”“«»…')
