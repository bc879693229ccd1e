"""The nouns that every stage shares. Times are seconds on the source's own timeline."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 16_000

Seconds: TypeAlias = float
Samples: TypeAlias = NDArray[np.float32]  # mono, full scale at 1.0
Pcm: TypeAlias = NDArray[np.int16]  # mono, half the bytes of Samples


class Reason(StrEnum):
    """Why an input or a clip is not in the corpus."""

    # Inputs
    JUNK = "junk"
    DUPLICATE = "duplicate"
    EMPTY = "empty"
    NOT_AUDIO = "not_audio"
    UNREADABLE = "unreadable"
    MISSING = "missing"
    DOWNLOAD_FAILED = "download_failed"
    OVER_LIMIT = "over_limit"
    NO_SPEECH = "no_speech"
    POISON = "poison"
    # Inputs or clips
    TOO_SHORT = "too_short"
    TOO_LONG = "too_long"
    # Clips
    NO_TEXT = "no_text"
    TOO_FEW_WORDS = "too_few_words"
    CUT_MID_WORD = "cut_mid_word"
    INVENTED_TEXT = "invented_text"
    OTHER_LANGUAGE = "other_language"
    READERS_DISAGREE = "readers_disagree"
    SPEAKING_RATE = "speaking_rate"
    LOW_SNR = "low_snr"
    CLIPPED = "clipped"
    MOSTLY_SILENT = "mostly_silent"
    LOW_BANDWIDTH = "low_bandwidth"
    OVERLAPPED_SPEECH = "overlapped_speech"
    SPEAKER_OUTLIER = "speaker_outlier"
    WEAK_SPEAKER = "weak_speaker"
    ONE_FILE_SPEAKER = "one_file_speaker"
    SPEAKER_EXCLUDED = "speaker_excluded"
    SPEAKER_CAP = "speaker_cap"
    IN_TEST_SET = "in_test_set"


class LabelOrigin(StrEnum):
    """Whose wording a clip's text is."""

    TRANSCRIBER = "transcriber"
    VALIDATOR = "validator"
    REFERENCE = "reference"  # a stenogram or book, where the readers support it
    SOURCE = "source"  # the label that came with the audio


@dataclass(frozen=True, slots=True)
class Span:
    start: Seconds
    end: Seconds

    @property
    def duration(self) -> Seconds:
        return self.end - self.start


@dataclass(frozen=True, slots=True)
class Word:
    """A whole written word with its punctuation: "S-a" and "3,5" are one word each."""

    text: str
    start: Seconds
    end: Seconds


@dataclass(frozen=True, slots=True)
class Turn:
    """A stretch of one voice. Turns of different voices overlap where both speak."""

    start: Seconds
    end: Seconds
    voice: int  # index into Piece.voices
    similarity: float | None = None  # cosine of this stretch to the voice as a whole


@dataclass(frozen=True, slots=True)
class Voice:
    """A speaker as heard within one piece."""

    seconds: Seconds
    embeddings: tuple[tuple[float, ...], ...]  # one per embedding model
    f0_hz: float | None = None


@dataclass(frozen=True, slots=True)
class Speech:
    """One speech of a stenogram, with its offsets where they are given."""

    speaker: str | None
    text: str
    start: Seconds | None = None
    end: Seconds | None = None


@dataclass(frozen=True, slots=True)
class Recording:
    """One input, or one chapter of it."""

    id: str  # hex digest of the content (of the URL for a download), and of the chapter
    uri: str  # the path or URL that the user knows it by
    source: str  # the collection it came from
    stored_at: str | None = None  # where its bytes are, when that is not `uri`
    size: int | None = None
    modified_ns: int | None = None
    sha256: str | None = None
    duration: Seconds | None = None  # as declared; decoding gives the true one
    sample_rate: int | None = None
    channels: int | None = None
    bit_rate: int | None = None
    chapter: Span | None = None
    title: str | None = None
    found_on: str | None = None  # the page on which a crawl found this URL
    # What a manifest or a folder name declares
    speaker: str | None = None
    gender: str | None = None
    licence: str | None = None
    split: str | None = None
    text: str | None = None  # the transcript of a pre-segmented file
    reference: tuple[Speech, ...] = ()  # a stenogram, or a book as one speech
    # Outcome
    reason: Reason | None = None
    detail: str | None = None  # the reason in plain words
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Ending:
    """What is known of a recording once all of it has been decoded."""

    recording_id: str
    pieces: int
    duration: Seconds  # from the start of the timeline to the last sample, holes included
    warnings: tuple[str, ...] = ()
    reason: Reason | None = None
    detail: str | None = None


@dataclass(frozen=True, slots=True)
class Quality:
    """Measurements of a clip's audio. None means not measured."""

    snr_db: float | None = None
    clipping: float | None = None  # share of the source's samples
    silence: float | None = None  # share of frames
    flatness: float | None = None
    bandwidth_hz: float | None = None


@dataclass(frozen=True, slots=True)
class Clip:
    start: Seconds
    end: Seconds
    text: str  # the label, cased and punctuated
    words: tuple[Word, ...] = ()
    text_normalized: str = ""
    label_origin: LabelOrigin = LabelOrigin.TRANSCRIBER
    first_reading: str | None = None
    second_reading: str | None = None
    agreement: float | None = None  # 1 - edit distance / longer length, on normalised text
    unmatched_words: int | None = None  # whole words that only one reading has
    edge_db: float | None = None  # how far the louder edge lies under the clip's loud level
    voice: int | None = None  # index into Piece.voices
    voice_similarity: float | None = None
    overlap: float | None = None  # share of the clip in which two voices speak
    quality: Quality = Quality()
    reason: Reason | None = None  # a verdict that no threshold changes
    flac: bytes = field(default=b"", repr=False)
    duration: Seconds = 0.0  # of the stored audio, appended silence included


@dataclass(frozen=True, slots=True, eq=False)
class Sound:
    """A piece's decoded audio, which starts at the piece's start and has no hole."""

    pcm: Pcm  # at SAMPLE_RATE, loudness applied
    source_rate: int
    source_pcm: Pcm | None = None  # at source_rate, when the recipe keeps that
    clipped_per_frame: NDArray[np.float32] | None = None  # share of clipped samples per 10 ms
    bandwidth_hz: float | None = None


@dataclass(frozen=True, slots=True)
class Piece:
    """The unit of work: an unbroken stretch of one recording, filled in stage by stage."""

    recording_id: str
    index: int
    start: Seconds
    end: Seconds
    sound: Sound | None = field(default=None, repr=False)  # dropped once clips are encoded
    speech: tuple[Span, ...] = ()
    given_text: str | None = None  # Recording.text
    turns: tuple[Turn, ...] = ()
    voices: tuple[Voice, ...] = ()
    words: tuple[Word, ...] = ()
    foreign: tuple[Span, ...] = ()  # speech that the transcriber heard as another language
    clips: tuple[Clip, ...] = ()
    reason: Reason | None = None  # set when the piece was set aside
    detail: str | None = None

    @property
    def duration(self) -> Seconds:
        return self.end - self.start

    def samples(self, start: Seconds | None = None, end: Seconds | None = None) -> Samples:
        """The 16 kHz audio between two times; by default, all of it."""
        if self.sound is None:
            raise ValueError("this piece no longer holds its audio")
        first = 0 if start is None else max(0, round((start - self.start) * SAMPLE_RATE))
        last = None if end is None else max(0, round((end - self.start) * SAMPLE_RATE))
        return self.sound.pcm[first:last].astype(np.float32) / np.float32(32768)
