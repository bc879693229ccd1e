"""Settings for taking labels from a stenogram or a book."""

from pydantic import Field

from ray_pipeline.settings import Settings


class ReferenceSettings(Settings):
    """How reference text is used, for the recordings that have some."""

    enabled: bool = True
    """Adopt the reference's wording where the readers support it."""
    names: bool = True
    """Give a stenogram's names to the voices that speak its speeches."""
    min_match: float = Field(default=0.7, ge=0.5, le=1)
    """A clip is placed only where the reference is this similar to one of its readings."""
