"""Settings of one reader."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ray_pipeline.settings import Settings


class ReaderSettings(Settings):
    model: str = Field(min_length=1)
    """A hub id, a model folder or a .nemo file."""
    revision: str | None = None
    """The hub commit to use. Null takes the newest, and the summary records which that was."""
    engine: Literal["auto", "torch", "faster-whisper"] = "auto"
    """What runs Whisper. Auto takes Vorba's torch engine for greedy reading on a GPU or on a CPU
    with AVX-512 VNNI, and faster-whisper otherwise."""
    beam: int = Field(1, ge=1, le=16)
    """Whisper's beam width; 1 is greedy."""
    pack: bool = True
    """Let short clips share Whisper's 30 s windows. False reads each clip alone."""
    check_language: bool = True
    """Give no words for speech that Whisper hears as another language."""
    window_s: float = Field(30.0, ge=5, le=30)
    """The most audio that a model hears at once."""
    precision: Literal["auto", "int8", "float16", "bfloat16", "float32"] = "auto"
    """Auto lets each worker choose for its own device."""
    batch_size: int | None = Field(None, ge=1)
    """Windows per model call. Null follows the hardware."""

    @model_validator(mode="after")
    def _engine_can_search(self) -> Self:
        if self.engine == "torch" and self.beam > 1:
            raise ValueError("the torch engine reads greedily; set beam to 1, or engine to auto")
        return self
