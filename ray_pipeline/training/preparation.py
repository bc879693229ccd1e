"""Everything that the workers need, worked out on the driver before any of them starts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ray_pipeline.corpus.reading import Corpus
from ray_pipeline.corpus.wording import label_statement
from ray_pipeline.errors import UsageError
from ray_pipeline.records import SAMPLE_RATE
from ray_pipeline.storage import Location
from ray_pipeline.training.families import Base, fits_ctc, make_vocabulary
from ray_pipeline.training.folder import CorpusUsed, Start
from ray_pipeline.training.plan import Batching, ClipIndex, count_steps
from ray_pipeline.training.selection import (
    Clips,
    LeftOut,
    describe_left_out,
    training_clips,
    validation_clips,
)
from ray_pipeline.training.settings import DataSettings, TrainRecipe

GPU_BATCH_S, CPU_BATCH_S = 480.0, 32.0


@dataclass(frozen=True, eq=False)
class Data:
    corpora: Sequence[Corpus]
    excluded: Sequence[Corpus]
    clips: Clips
    validation: ClipIndex
    vocabulary: bytes


@dataclass(frozen=True, eq=False)
class Run:
    out: Location
    start: Start
    recipe: TrainRecipe  # as it is now, with the base model's revision pinned
    clips: ClipIndex
    validation: ClipIndex
    vocabulary: bytes
    stop_at: float = math.inf  # on the wall clock, so that it outlasts a restart

    @property
    def batching(self) -> Batching:
        return _batching(self.recipe, self.start.batches_per_step, len(self.start.corpora))


def select_data(
    corpora: Sequence[Corpus],
    excluded: Sequence[Corpus],
    recipe: TrainRecipe,
    base: Base,
    vocabulary: bytes | None,
) -> Data:
    """`vocabulary` is that of the run being continued, if there is one."""
    clips = training_clips(corpora, excluded, recipe.data.max_clip_s)
    if len(clips.index):
        vocabulary = vocabulary or make_vocabulary(recipe.model, clips.texts, recipe.seed)
        # A millisecond less, since durations are rounded and so are resampled lengths.
        samples = ((clips.index.seconds - 0.001) * SAMPLE_RATE).astype(np.int64)
        fits = fits_ctc(recipe.model, vocabulary, clips.texts, base.frames(samples))
        clips = clips.without(~fits, LeftOut.LABEL_TOO_LONG)
    if not vocabulary or not len(clips.index):
        raise UsageError(
            f"no clip to train on in {', '.join(str(corpus.location) for corpus in corpora)}; "
            f"left out of the train split: {describe_left_out(clips.left_out)}"
        )
    validation = validation_clips(corpora, recipe.data.validation_clips, recipe.data.max_clip_s)
    return Data(corpora, excluded, clips, validation, vocabulary)


def batches_per_step(settings: DataSettings, workers: int, on_gpu: bool) -> int:
    if settings.batches_per_step:
        return settings.batches_per_step
    batch_s = settings.batch_s or (GPU_BATCH_S if on_gpu else CPU_BATCH_S)
    return math.ceil(settings.step_s / batch_s / workers) * workers


def plan_start(data: Data, recipe: TrainRecipe, base: Base, lanes: int) -> Start:
    index = data.clips.index
    used = [
        CorpusUsed(
            corpus.name,
            corpus.summary.generation,
            label_statement(corpus.summary),
            sorted({source.licence for source in corpus.summary.sources if source.licence}),
            int((index.corpus == number).sum()),
            float(index.seconds[index.corpus == number].sum(dtype=np.float64)),
        )
        for number, corpus in enumerate(data.corpora)
    ]
    steps = count_steps(index, _batching(recipe, lanes, len(used)), recipe.epochs, recipe.max_steps)
    return Start(
        recipe,
        base.files.revision,
        data.corpora[0].language,
        used,
        generations(data.excluded),
        data.clips.left_out,
        len(data.validation),
        lanes,
        steps,
    )


def generations(corpora: Sequence[Corpus]) -> list[str]:
    return sorted({corpus.summary.generation for corpus in corpora})


def _batching(recipe: TrainRecipe, lanes: int, corpora: int) -> Batching:
    data = recipe.data
    weights = data.weights or (1.0,) * corpora
    return Batching(data.step_s / lanes, lanes, data.window_batches, weights, recipe.seed)
