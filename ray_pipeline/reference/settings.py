"""Settings for taking labels from a stenogram or a book."""

from pydantic import Field

from ray_pipeline.settings import Settings


class ReferenceSettings(Settings):
    """How reference text is used, for the recordings that have some."""

    enabled: bool = True
    """Adopt the reference's wording where the readers support it."""
    names: bool = True
    """Give a stenogram's names to the voices that speak its speeches."""
    min_support: float = Field(default=0.5, ge=0.25, le=1)
    """A clip keeps its machine label unless the reference supports this share of its letters."""
