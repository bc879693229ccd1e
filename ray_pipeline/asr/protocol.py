"""What every speech recogniser looks like to the rest of Vorba."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ray_pipeline.records import SAMPLE_RATE, Samples, Seconds, Span, Word


@dataclass(frozen=True, slots=True, eq=False)
class Utterance:
    """16 kHz audio of any length. Times in it, and in its reading, count from its first sample."""

    samples: Samples
    speech: tuple[Span, ...] | None = None  # None: read all of it
    draft: str | None = None  # another reader's text: a shortcut, never a hint to the model

    @property
    def duration(self) -> Seconds:
        return len(self.samples) / SAMPLE_RATE


@dataclass(frozen=True, slots=True)
class Reading:
    text: str
    words: tuple[Word, ...] = ()  # only when times were asked for
    foreign: tuple[Span, ...] = ()  # speech heard as another language, which has no words here


class Reader(Protocol):
    def read(self, utterances: Sequence[Utterance], *, timed: bool) -> list[Reading]:
        """One reading per utterance, in order."""
        ...


class Engine(Protocol):
    """A model that reads one batch of short audio. `BatchedReader` makes a reader of it."""

    @property
    def batch_s(self) -> Seconds:
        """The padded audio per batch that suits this hardware."""
        ...

    def read_batch(self, batch: Sequence[Samples]) -> list[tuple[Word, ...]]:
        """The timed words of each item, in order."""
        ...


@dataclass(frozen=True, slots=True)
class WindowReading:
    text: str
    words: tuple[Word, ...] = ()  # only when times were asked for
    hit_token_cap: bool = False
    language_probability: float | None = None  # that the window is in the language asked for


class WhisperEngine(Protocol):
    """Whisper on one batch of windows of at most 30 s. `WhisperReader` makes a reader of it."""

    @property
    def batch_size(self) -> int:
        """The windows per batch that suit this hardware."""
        ...

    def read_windows(
        self, windows: Sequence[Samples], drafts: Sequence[str | None], *, timed: bool
    ) -> list[WindowReading]: ...
