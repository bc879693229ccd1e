"""The settings of `vorba train`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ray_pipeline.recipes.loading import load_settings
from ray_pipeline.settings import Settings

BUILT_IN = Path(__file__).parent / "recipes"
MOST_PARTS = 4096

Share = Annotated[float, Field(ge=0, lt=1)]


class XlsrSettings(Settings):
    family: Literal["xlsr"] = "xlsr"
    """xlsr (any wav2vec 2.0 model) or fastconformer. The other settings here depend on it."""
    base: str = Field("facebook/wav2vec2-xls-r-300m", min_length=1)
    """The model to start from: a hub id or a folder."""
    revision: str | None = None
    """The hub commit to use. Null takes the newest, and the run keeps to that one."""
    frozen_layers: int = Field(0, ge=0)
    """How many of the lowest layers stay as they are. The feature encoder always does."""
    dropout: Share = 0.0
    """Dropout everywhere but on the attention weights."""
    attention_dropout: Share = 0.0
    """Above 0, attention runs on padded batches, which is slower."""
    layerdrop: Share = 0.0
    """The chance that a batch skips a layer."""
    time_mask: Share = 0.05
    """SpecAugment: the share of frames hidden."""
    feature_mask: Share = 0.0
    """SpecAugment: the share of channels hidden."""


class FastConformerSettings(Settings):
    family: Literal["fastconformer"] = "fastconformer"
    """xlsr (any wav2vec 2.0 model) or fastconformer. The other settings here depend on it."""
    base: str = Field("stt_multilingual_fastconformer_hybrid_large_pc", min_length=1)
    """The hybrid model to start from: a .nemo file, a hub id, or one of NeMo's pretrained names."""
    revision: str | None = None
    """The hub commit to use. Null takes the newest, and the run keeps to that one."""
    vocabulary_size: int = Field(1024, ge=8, le=32768)
    """The most subwords that the new tokenizer has; a small corpus gives fewer."""
    ctc_weight: float = Field(0.3, gt=0, le=1)
    """The CTC head's share of the loss. The transducer has the rest."""
    frozen_layers: int = Field(0, ge=0)
    """How many of the lowest encoder layers stay as they are."""
    freeze_batch_norm: bool = False
    """Keep the base model's BatchNorm statistics, which helps when batches are small."""
    dropout: Share | None = None
    """One dropout rate for the whole model. Null keeps the base model's own."""
    dither: float = Field(1e-5, ge=0, le=0.1)
    """Noise added to the waveform."""
    time_masks: int = Field(10, ge=0, le=100)
    """SpecAugment: masks of up to 5% of a clip's length."""
    frequency_masks: int = Field(2, ge=0, le=100)
    """SpecAugment: masks of up to 27 mel bands."""


ModelSettings = XlsrSettings | FastConformerSettings


class DataSettings(Settings):
    weights: tuple[Annotated[float, Field(gt=0, le=100)], ...] | None = None
    """Passes over each corpus in an epoch, in the order given: [1, 0.25] takes a new quarter of
    the second each time. Null is one pass over each."""
    step_s: float = Field(1920.0, gt=0, le=100_000)
    """The global batch: seconds of audio for one update, whatever the number of workers."""
    batch_s: float | None = Field(None, gt=0)
    """The most seconds that a worker holds at once; lower it if memory runs out. Null is 480 on a
    GPU and 32 on a CPU."""
    batches_per_step: int | None = Field(None, ge=1, le=MOST_PARTS)
    """The parts of a global batch, which is also the most workers that the run can ever use. Null
    is the fewest that fit batch_s and divide evenly among the first workers."""
    window_batches: int = Field(16, ge=1, le=1024)
    """How many batches' clips are sorted by length together. More means less padding and better
    mixing; each takes up to 100 kB of Ray's object store for every second of step_s."""
    max_clip_s: float = Field(90.0, gt=0)
    """Longer clips are left out, and counted."""
    validation_clips: int = Field(1000, ge=1, le=100_000)
    """The size of the fixed validation subset, shared equally among the corpora."""

    @model_validator(mode="after")
    def _batches_fit(self) -> Self:
        if self.batch_s and self.step_s / self.batch_s > (self.batches_per_step or MOST_PARTS):
            raise ValueError("step_s is more than batches_per_step batches of batch_s can hold")
        return self


class OptimizerSettings(Settings):
    learning_rate: float = Field(3e-4, gt=0)
    """AdamW's rate at the end of the warm-up."""
    warmup_share: Share = 0.1
    """The share of all steps over which the rate rises."""
    decay: Literal["linear", "cosine"] = "linear"
    """How the rate then falls towards zero."""
    betas: tuple[Share, Share] = (0.9, 0.999)
    """AdamW's decay rates."""
    weight_decay: float = Field(0.0, ge=0)
    """Applied to matrices, not to biases or gains."""
    max_gradient_norm: float = Field(1.0, gt=0)
    """Larger gradients are scaled down to this."""


class RunSettings(Settings):
    device: Literal["auto", "gpu", "cpu"] = "auto"
    """Auto uses GPUs if the cluster has any, or can grow to have them."""
    workers: int | None = Field(None, ge=1)
    """Null is one for each GPU, or one on CPUs."""
    min_workers: int | None = Field(None, ge=1)
    """Go on with as few as this while nodes are missing. Null is `workers` if set, or else 1."""
    threads: int | None = Field(None, ge=1)
    """Threads of a worker without a GPU. Null shares out the node's cores."""
    precision: Literal["auto", "bfloat16", "float16", "float32"] = "auto"
    """Auto is bfloat16 where the device has it, or else scaled float16 on a GPU."""
    compile: bool = True
    """Compile XLS-R's layers on a GPU. It takes half a minute and needs a C compiler."""
    gradient_checkpointing: bool = False
    """Recompute activations: far less memory, about a third more time."""
    max_hours: float | None = Field(None, gt=0)
    """Save and stop after this long. The same command continues from there."""
    checkpoint_minutes: float = Field(5.0, ge=0)
    """The time between checkpoints, which is the most work that a failure loses."""
    validate_every_steps: int | None = Field(None, ge=1)
    """Null validates 20 times in a run, at least 20 steps apart."""
    retries: int = Field(3, ge=0, le=100)
    """Restarts in a row without a new checkpoint, before the run gives up."""

    @model_validator(mode="after")
    def _bounds_in_order(self) -> Self:
        if self.workers and self.min_workers and self.min_workers > self.workers:
            raise ValueError("min_workers is more than workers")
        return self


class TrainRecipe(Settings):
    model: ModelSettings = Field(XlsrSettings(), discriminator="family")
    """What is trained."""
    epochs: int = Field(20, ge=1, le=100_000)
    """Passes over the data."""
    max_steps: int | None = Field(None, ge=1)
    """End after this many updates if the epochs have more. The learning rate decays to fit."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Decides the new weights, the batches, dropout and masks."""
    data: DataSettings = DataSettings()
    """How clips become batches."""
    optimizer: OptimizerSettings = OptimizerSettings()
    """AdamW and its schedule."""
    run: RunSettings = RunSettings()
    """Hardware and housekeeping. Only these may change when a run is continued."""


def load_train_recipe(name_or_file: str, overrides: Sequence[str] = ()) -> TrainRecipe:
    return load_settings(TrainRecipe, name_or_file, BUILT_IN, overrides)
