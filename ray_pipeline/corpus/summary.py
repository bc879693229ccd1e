"""What summary.json holds."""

from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ray_pipeline.corpus.files import read_json
from ray_pipeline.corpus.store import BuildInfo
from ray_pipeline.errors import VorbaError
from ray_pipeline.storage import Location


@dataclass(frozen=True)
class Amount:
    count: int
    seconds: float


@dataclass(frozen=True)
class Funnel:
    """Where the input went, in seconds of the sources. Every second is in exactly one of:

    rejected_inputs, unfinished, holes_s, set_aside, non_speech_s, uncut_speech_s, rejected, kept.
    """

    inputs: Amount  # files
    rejected_inputs: dict[str, Amount]  # files that gave no clip, by reason
    unfinished: Amount  # files that the next build takes up again
    holes_s: float  # damaged or missing stretches of the other files
    set_aside: Amount  # pieces on which a stage failed every time
    non_speech_s: float
    uncut_speech_s: float  # voice activity that is in no clip
    cut: Amount  # clips: those rejected and those kept
    rejected: dict[str, Amount]
    kept: Amount


@dataclass(frozen=True)
class SplitSummary:
    clips: int
    seconds: float  # of stored audio, appended silence included
    speakers: int
    transcripts: int
    seen_speaker_share: float | None  # of a held-out split's seconds: their speaker is in train


@dataclass(frozen=True)
class Leaks:
    """Counted on the published clips, apart from the code that split them."""

    transcripts: int  # in more than one split
    speakers: int | None  # in more than one split; None if no speaker is known


@dataclass(frozen=True)
class SourceSummary:
    source: str
    licence: str | None
    recordings: int
    seconds: float  # kept


@dataclass(frozen=True)
class Summary:
    generation: str
    funnel: Funnel
    splits: dict[str, SplitSummary]  # only those that have clips
    leaks: Leaks
    speakers: list[dict[str, Any]]  # most kept audio first
    sources: list[SourceSummary]
    label_origins: dict[str, Amount]  # of kept clips
    build: BuildInfo  # its recipe is the one in force, with remembered settings applied
    remembered: dict[str, Any]  # what `vorba publish --set` changed
    shards: list[str]  # paths within the corpus
    inputs_with_warnings: int
    warnings: list[str]

    @property
    def failure(self) -> str | None:
        """Why the job that published this should exit with status 1, if it should."""
        if self.funnel.unfinished.count:
            return f"{self.funnel.unfinished.count} input(s) are unfinished; run the build again"
        return None if self.funnel.kept.count else "no clip was kept"


def read_summary(file: Location) -> Summary:
    try:
        return TypeAdapter(Summary).validate_python(read_json(file))
    except ValidationError as error:
        raise VorbaError(f"{file} is damaged: {error.errors()[0]['msg']}") from None
