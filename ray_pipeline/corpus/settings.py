"""Settings that `publish` applies. Changing one loads no model."""

from typing import Annotated, Literal, Self, TypeAlias, get_args

from pydantic import Field, model_validator

from ray_pipeline.reference.settings import ReferenceSettings
from ray_pipeline.settings import Settings
from ray_pipeline.speakers.settings import SpeakerSettings

Format: TypeAlias = Literal["nemo", "lhotse", "audiofolder", "ljspeech"]
FORMATS: tuple[Format, ...] = get_args(Format)


class FilterSettings(Settings):
    min_s: float | None = Field(default=1.0, ge=0)
    """Shortest clip, not counting appended silence."""
    max_s: float | None = Field(default=30.0, gt=0)
    """Longest clip, not counting appended silence."""
    min_words: int | None = Field(default=None, ge=1)
    """Fewest words in the normalised text."""
    min_edge_db: float | None = Field(default=20.0, ge=0, le=100)
    """Both edges must lie this far under the clip's loud level, or it was cut mid-word."""
    min_agreement: float | None = Field(default=0.96, ge=0, le=1)
    """Least similarity of the two readings: 1 - edit distance / longer length."""
    max_unmatched_words: int | None = Field(default=0, ge=0)
    """Most whole words that only one reader heard."""
    min_cps: float | None = Field(default=1.2, ge=0)
    """Slowest speech, in characters of normalised text a second."""
    max_cps: float | None = Field(default=35.5, gt=0)
    """Fastest speech, in characters of normalised text a second."""
    min_snr_db: float | None = Field(default=15.0, ge=-20, le=100)
    """Least signal-to-noise ratio."""
    max_clipping: float | None = Field(default=0.01, ge=0, le=1)
    """The share of clipped samples must be under this."""
    max_silence: float | None = Field(default=0.5, ge=0, le=1)
    """The share of silent frames must be under this."""
    max_overlap: float | None = Field(default=0.05, ge=0, le=1)
    """Largest share of a clip in which a second voice speaks."""
    min_bandwidth_hz: float | None = Field(default=None, ge=0)
    """Least real bandwidth, which upsampled and telephone audio lack."""

    @model_validator(mode="after")
    def _bounds_in_order(self) -> Self:
        for unit, low, high in (("s", self.min_s, self.max_s), ("cps", self.min_cps, self.max_cps)):
            if low is not None and high is not None and low > high:
                raise ValueError(f"min_{unit} must not exceed max_{unit}")
        return self


class SplitSettings(Settings):
    validation: float = Field(default=0.1, ge=0, lt=1)
    """Share of the kept duration that goes to validation."""
    test: float = Field(default=0.1, ge=0, lt=1)
    """Share of the kept duration that goes to test."""
    max_validation_hours: float | None = Field(default=None, gt=0)
    """Validation stops growing at this size."""
    max_test_hours: float | None = Field(default=None, gt=0)
    """Test stops growing at this size."""
    repeats: int = Field(default=3, ge=2)
    """A sentence said this often goes to train, unless the other splits would go short."""
    keep_declared: bool = False
    """Keep a clip in the split its source declares even when its transcript is in another."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Chooses among equally good splits."""

    @model_validator(mode="after")
    def _leaves_room_for_train(self) -> Self:
        if self.validation + self.test >= 1:
            raise ValueError("validation and test together must be less than 1")
        return self


class PublishSettings(Settings):
    language: str = Field(default="ro", pattern="^[a-z]{2,3}$")
    """The language spoken, as an ISO 639 code."""
    filters: FilterSettings = FilterSettings()
    """Thresholds on each clip. Null turns one off; what was not measured passes."""
    drop_duplicates: bool = True
    """Keep once a recording that is present again, re-encoded or trimmed."""
    speakers: SpeakerSettings = SpeakerSettings()
    """How voices are linked into speakers, and which speakers are left out."""
    max_speaker_hours: float | None = Field(default=None, gt=0)
    """The most audio kept of any one speaker."""
    speaker_hours: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    """Caps for single speakers, by name. They win over max_speaker_hours."""
    reference: ReferenceSettings = ReferenceSettings()
    """How a stenogram or a book corrects the labels."""
    split: SplitSettings = SplitSettings()
    """How kept clips are shared among train, validation and test."""
    exclude: tuple[str, ...] = ()
    """Other corpora. Their test transcripts are left out of train and validation."""
    shard_mb: float = Field(default=500.0, gt=0, le=1500)
    """The most audio in one Parquet file."""


class ExportSettings(Settings):
    format: Format
    """The layout to write."""
    splits: tuple[Literal["train", "validation", "test"], ...] = ()
    """The splits to export. An empty list means all."""
    speakers: tuple[str, ...] = ()
    """The speakers to export. An empty list means all."""
    sample_rate: int | None = Field(default=None, ge=8000, le=192_000)
    """Resample to this rate. Null keeps the stored one."""
    loudness_lufs: float | None = Field(default=None, ge=-70, le=0)
    """Bring each clip to this loudness, as far as it can go without clipping."""
    min_bandwidth_hz: float | None = Field(default=None, ge=0)
    """Leave out clips of less real bandwidth."""
    audio: Literal["wav", "flac"] | None = None
    """Null means WAV for NeMo and LJSpeech, and FLAC for the others."""
    text: Literal["written", "normalized"] = "written"
    """Which form of the transcript goes in the format's main text field."""

    @property
    def audio_suffix(self) -> str:
        return self.audio or ("wav" if self.format in ("nemo", "ljspeech") else "flac")

    @model_validator(mode="after")
    def _ljspeech_is_wav(self) -> Self:
        if self.format == "ljspeech" and self.audio_suffix != "wav":
            raise ValueError("LJSpeech's readers take only WAV files")
        return self
