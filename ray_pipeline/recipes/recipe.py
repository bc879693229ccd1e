"""Every setting of a build, and which of them decide its stored results."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from ray_pipeline.asr.settings import ReaderSettings
from ray_pipeline.audio.settings import AudioSettings
from ray_pipeline.clips.settings import ClipSettings
from ray_pipeline.corpus.settings import PublishSettings
from ray_pipeline.recipes.loading import load_settings, with_overrides
from ray_pipeline.recipes.resources import ResourceSettings
from ray_pipeline.sources.remote_settings import DownloadSettings
from ray_pipeline.sources.settings import InputSettings
from ray_pipeline.speakers.settings import DiarizationSettings

BUILT_IN = Path(__file__).parent
_NOT_IN_RESULTS = {"model", "batch_size"}  # the revision names the model, wherever it is kept


class Recipe(PublishSettings):
    inputs: InputSettings = InputSettings()
    """Which files become recordings."""
    download: DownloadSettings = DownloadSettings()
    """Fetching remote sources."""
    audio: AudioSettings = AudioSettings()
    """Decoding, loudness and voice activity."""
    diarization: DiarizationSettings = DiarizationSettings()
    """Who speaks when."""
    transcriber: ReaderSettings = ReaderSettings(model="nvidia/parakeet-tdt-0.6b-v3")
    """The first reader, which gives the word times."""
    validator: ReaderSettings | None = ReaderSettings(model="openai/whisper-large-v3")
    """The second reader, which hears each finished clip by itself. Null reads once."""
    clips: ClipSettings = ClipSettings()
    """Cutting and labelling."""
    resources: ResourceSettings = ResourceSettings()
    """Hardware."""

    @property
    def cutting(self) -> ClipSettings:
        whole = self.inputs.presegmented
        return self.clips.model_copy(update={"cut": "whole"}) if whole else self.clips

    def results_key(self) -> str:
        """Names the work store's folder. Call it once the models' revisions are filled in."""
        readers = (self.transcriber, self.validator)
        deciding = [
            self.language,
            self.audio.model_dump(),
            self.cutting.model_dump(),
            self.diarization.model_dump(exclude=_NOT_IN_RESULTS),
            [reader and reader.model_dump(exclude=_NOT_IN_RESULTS) for reader in readers],
        ]
        return hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()[:16]


def load_recipe(recipe: Recipe | str = "default", overrides: Sequence[str] = ()) -> Recipe:
    """A built-in recipe, a YAML file or a loaded recipe, with `key=value` overrides."""
    if isinstance(recipe, Recipe):
        return with_overrides(recipe, overrides)
    return load_settings(Recipe, recipe, BUILT_IN, overrides)
