"""Settings of one reader."""

from typing import Literal

from pydantic import Field

from ray_pipeline.settings import Settings


class ReaderSettings(Settings):
    model: str = Field(min_length=1)
    """A hub id, a model folder or a .nemo file."""
    revision: str | None = None
    """The hub commit to use. Null takes the newest, and the summary records which that was."""
    beam: int = Field(1, ge=1, le=16)
    """Whisper's beam width; 1 is greedy."""
    pack: bool = True
    """Let short clips share Whisper's 30 s windows. False reads each clip alone."""
    window_s: float = Field(30.0, ge=5, le=30)
    """The most audio that a model hears at once."""
    precision: Literal["auto", "int8", "float16", "bfloat16", "float32"] = "auto"
    """Auto lets each worker choose for its own device."""
    batch_size: int | None = Field(None, ge=1)
    """Windows per model call. Null follows the hardware."""
