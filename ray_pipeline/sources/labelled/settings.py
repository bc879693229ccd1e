"""Settings of `vorba import`."""

from typing import Literal

from pydantic import Field

from ray_pipeline.asr.settings import ReaderSettings
from ray_pipeline.audio.settings import AudioSettings
from ray_pipeline.corpus.settings import FilterSettings, PublishSettings
from ray_pipeline.recipes.resources import ResourceSettings
from ray_pipeline.settings import Settings

DEFAULT_VALIDATOR = "nvidia/parakeet-tdt-0.6b-v3"

Column = Literal["audio", "text", "speaker", "gender", "split", "start", "end", "licence"]


class SourceSettings(Settings):
    columns: dict[Column, str] = Field(default_factory=dict)
    """The table's own header for any column whose name is not a usual one."""
    audio_folder: str | None = None
    """What a table's relative paths start from. Null: the table's own folder."""
    config: str | None = None
    """Which configuration of a Hugging Face data set to take, such as ro_ro."""
    revision: str | None = None
    """The hub commit or branch to take. Null takes the newest."""
    split: Literal["train", "validation", "test"] | None = None
    """Put every clip in this split, whatever the source says."""
    speaker_from_folder: bool = False
    """The folder that holds a file names its speaker, unless a table does."""
    name: str | None = None
    """The corpus's `source` column. Null takes the name of the folder or data set."""
    licence: str | None = None
    """The licence to state in the card, unless a table gives one."""


class ImportSettings(PublishSettings):
    source: SourceSettings = SourceSettings()
    """How to read the labelled corpus."""
    audio: AudioSettings = AudioSettings(loudness_lufs=None, piece_max_s=1800)
    """How its audio is decoded. A clip is never trimmed, and keeps its level."""
    validator: ReaderSettings | None = None
    """A reader whose text is compared with each label."""
    filters: FilterSettings = FilterSettings.model_validate(
        dict.fromkeys(FilterSettings.model_fields)
        | {"min_s": 1, "max_s": 80, "min_cps": 1.2, "max_cps": 35.5, "min_agreement": 0.7}
    )
    """Duration and speaking rate, and agreement if there is a validator. Never applied to test."""
    resources: ResourceSettings = ResourceSettings()
    """Hardware for the validator."""
