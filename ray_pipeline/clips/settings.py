"""Settings of cutting and labelling. Changing one means reading the audio again."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ray_pipeline.settings import Settings


class ClipSettings(Settings):
    cut: Literal["sentences", "turns", "whole"] = "sentences"
    """Cut at sentence ends; cut speaker turns at pauses; or pass each file through whole."""
    min_s: float = Field(1.0, ge=0)
    """Shorter sentences join a neighbour where they can."""
    max_s: float = Field(30.0, ge=2, le=600)
    """Longer stretches are cut at their best pause."""
    max_pause_s: float = Field(1.0, ge=0.2, le=10)
    """A pause of this length always ends a clip."""
    margin_s: float = Field(0.15, ge=0.02, le=1)
    """Real audio kept before the first word and after the last."""
    append_silence_s: float = Field(0.0, ge=0, le=5)
    """Silence added to the stored audio, after measuring."""
    wording: Literal["transcriber", "validator"] = "validator"
    """Whose wording becomes the label when there are two readers."""
    restore_letters: bool = False
    """Take from the other reading each ș or ț that a word of the label lacks. For Parakeet's
    wording, since it drops some."""

    @model_validator(mode="after")
    def _bounds_in_order(self) -> Self:
        if self.min_s >= self.max_s:
            raise ValueError("min_s must be less than max_s")
        return self
