"""Settings of telling speakers apart: at build time, with models, and at publish time, without."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ray_pipeline.settings import Settings


class EmbedderSettings(Settings):
    model: str = Field(min_length=1)
    """A hub id, a model folder or a model file."""
    kind: Literal["torchscript", "onnx", "pyannote"]
    """TorchScript hears the waveform, as ECAPA2 does; ONNX gets WeSpeaker's filter banks."""
    file: str | None = None
    """The model's file within the repository or folder. Null takes the only one of its kind."""
    revision: str | None = None
    """The hub commit to use. Null takes the newest, and the summary records which that was."""


class DiarizationSettings(Settings):
    model: str | None = Field("pyannote/speaker-diarization-community-1", min_length=1)
    """A pyannote pipeline, by hub id or folder. Null takes each file to have one speaker."""
    revision: str | None = None
    """The hub commit to use. Null takes the newest, and the summary records which that was."""
    step_s: float = Field(2.0, ge=0.1, le=10)
    """How far the pipeline's window moves at a time. pyannote's own step is 1 s."""
    share_frames: bool = True
    """Let overlapping windows share the embedding network's frames. False is exact, and slower."""
    embedders: tuple[EmbedderSettings, ...] = ()
    """Models that link speakers across files; with no pipeline, the first also finds strangers.
    An empty list uses the pipeline's own. With no pipeline and no embedder, speakers are off."""
    sample_s: float = Field(60.0, ge=3, le=120)
    """The most speech, from the middle of a voice's speech, that the embedders hear."""
    precision: Literal["auto", "float16", "bfloat16", "float32"] = "auto"
    """Of the embedding networks. Auto lets each worker choose for its own device."""
    batch_size: int | None = Field(None, ge=1)
    """Windows per model call. Null follows the hardware."""

    @property
    def enabled(self) -> bool:
        return self.model is not None or bool(self.embedders)


class SpeakerSettings(Settings):
    max_distance: float = Field(0.5, gt=0, le=2)
    """Groups of voices whose mean cosine distance is greater are different speakers."""
    scaled_threshold: float | None = Field(None, ge=0, le=1)
    """If set, each embedder's distances are min-max scaled, averaged and cut here instead."""
    same_distance: float = Field(0.4, ge=0, le=2)
    """With scaling, groups this close are still one speaker, so a lone narrator stays whole."""
    min_similarity: float | None = Field(0.3, ge=-1, le=1)
    """A clip less similar to its speaker is rejected as an outlier."""
    min_score: float | None = Field(None, ge=0, le=100)
    """Speakers whose cluster scores less, out of 100, are left out."""
    min_files: int = Field(1, ge=1)
    """Speakers heard in fewer files are left out."""
    male_below_hz: float = Field(165.0, ge=50, le=500)
    """A speaker is taken as male if three quarters of its speech has a lower median pitch."""
    female_above_hz: float = Field(175.0, ge=50, le=500)
    """And as female if three quarters has a higher one. Otherwise its gender is null."""

    @model_validator(mode="after")
    def _bounds_in_order(self) -> Self:
        if self.male_below_hz > self.female_above_hz:
            raise ValueError("male_below_hz must not exceed female_above_hz")
        if self.scaled_threshold is not None and self.same_distance > self.max_distance:
            raise ValueError("same_distance must not exceed max_distance")
        return self
