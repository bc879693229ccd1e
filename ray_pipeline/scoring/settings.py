"""Settings of scoring and of an evaluation."""

from typing import Any

from pydantic import Field

from ray_pipeline.recipes.resources import ResourceSettings
from ray_pipeline.settings import Settings


class ScoringSettings(Settings):
    language: str | None = Field(None, min_length=2)
    """Whose rules normalise the text. Null takes each corpus's own, and Romanian for text files."""
    strict: bool = False
    """Allow one form per number, and drop hyphens."""
    resamples: int = Field(1000, ge=100, le=100_000)
    """Draws behind each interval and each paired test."""
    seed: int = Field(0, ge=0)
    """Of those draws."""
    confusions: int = Field(10, ge=0, le=1000)
    """How many of the commonest confusions are listed for each kind of error."""


class EvaluationSettings(ScoringSettings):
    reader: dict[str, Any] = Field({"pack": False, "check_language": False})
    """A reader's settings, for every model. Each clip is read alone, so that its score does not
    depend on its neighbours, and none is skipped for sounding foreign."""
    resources: ResourceSettings = ResourceSettings()
