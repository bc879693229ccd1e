"""`vorba train`."""

import logging
import math
import os
import time
from collections.abc import Sequence
from typing import TypeAlias

from ray_pipeline.asr.models import is_hub_id, portable_name
from ray_pipeline.cluster.session import ray_session
from ray_pipeline.cluster.visibility import check_visible
from ray_pipeline.corpus.lock import corpus_lock
from ray_pipeline.corpus.reading import Corpus, open_corpus
from ray_pipeline.corpus.wording import counted, span
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.recipes.loading import with_overrides
from ray_pipeline.storage import Location
from ray_pipeline.training import folder
from ray_pipeline.training.card import model_card
from ray_pipeline.training.families import find_base, is_nemo_name
from ray_pipeline.training.folder import Start, Trained
from ray_pipeline.training.preparation import (
    Run,
    batches_per_step,
    generations,
    plan_start,
    select_data,
)
from ray_pipeline.training.selection import describe_left_out
from ray_pipeline.training.settings import TrainRecipe, load_train_recipe

FEW_STEPS = 500
logger = logging.getLogger(__name__)

Where: TypeAlias = str | os.PathLike[str] | Location


def train(
    corpora: Sequence[Where],
    out: Where,
    recipe: TrainRecipe | str = "xlsr",
    *,
    exclude: Sequence[Where] = (),
    overrides: Sequence[str] = (),
) -> Trained:
    """Fine-tune a model on the corpora's train splits, or continue the run that `out` holds."""
    recipe = with_overrides(
        load_train_recipe(recipe) if isinstance(recipe, str) else recipe, overrides
    )
    recipe = _with_model(recipe, base=_portable(recipe.model.base))
    used, excluded = [open_corpus(c) for c in corpora], [open_corpus(c) for c in exclude]
    _check_call(used, recipe)
    where = Location.of(out)
    folder.earlier_start(where)  # refuses a stranger's folder before the lock touches it
    with corpus_lock(where) as lock:
        start = folder.earlier_start(where)
        result = where / folder.RESULT
        earlier = folder.read_record(result, Trained) if result.exists() else None
        if start:
            contents = [corpus.summary.generation for corpus in used]
            folder.check_same_run(where, start, recipe, contents, generations(excluded))
        if earlier and earlier.finished:
            logger.info("%s is finished already", where)
            return earlier
        if earlier and not (where / folder.LAST).exists():
            raise VorbaError(f"{where / folder.LAST} is gone, so this run cannot be continued")
        trained = _run(used, excluded, where, recipe, start)
        lock.check()
        (where / "README.md").write(model_card(trained, where.name).encode())
        folder.write_record(result, trained)
    return trained


def _run(
    corpora: list[Corpus],
    excluded: list[Corpus],
    out: Location,
    recipe: TrainRecipe,
    start: Start | None,
) -> Trained:
    base = find_base((_pinned(recipe, start) if start else recipe).model)
    vocabulary = (out / folder.VOCABULARY).read() if start else None
    data = select_data(corpora, excluded, recipe, base, vocabulary)
    with ray_session():
        from ray_pipeline.training.launch import choose_workers, launch

        workers = choose_workers(recipe.run)
        name = recipe.model.base
        on_disk = [] if is_hub_id(name) or is_nemo_name(name) else [name]
        check_visible([*(corpus.location for corpus in corpora), *on_disk], outputs=[out])
        if start is None:
            lanes = batches_per_step(recipe.data, workers.most, workers.on_gpu)
            start = plan_start(data, recipe, base, lanes)
            folder.write_record(out / folder.START, start)
            (out / folder.VOCABULARY).write(data.vocabulary)
        _describe(start)
        if workers.most > start.batches_per_step:
            logger.warning(
                "A step of this run has %s, so only that many of %d workers are used",
                counted(start.batches_per_step, "part"),
                workers.most,
            )
        stop_at = time.time() + 3600 * (recipe.run.max_hours or math.inf)
        pinned, clips = _pinned(recipe, start), data.clips.index
        run = Run(out, start, pinned, clips, data.validation, data.vocabulary, stop_at)
        return Trained(start, launch(run, workers.at_most(start.batches_per_step)))


def _check_call(corpora: list[Corpus], recipe: TrainRecipe) -> None:
    if not corpora:
        raise UsageError("give at least one corpus")
    if len(generations(corpora)) < len(corpora):
        raise UsageError("a corpus is given twice; use data.weights to see it more often")
    weights = recipe.data.weights
    if weights is not None and len(weights) != len(corpora):
        raise UsageError(f"data.weights needs {len(corpora)} value(s), one for each corpus")


def _describe(start: Start) -> None:
    for corpus in start.corpora:
        tell = logger.info if corpus.clips else logger.warning
        tell(f"{corpus.name}: {counted(corpus.clips, 'clip')} to train on, {span(corpus.seconds)}")
    logger.info(f"Clips left out: {describe_left_out(start.left_out)}")
    step_s = start.recipe.data.step_s
    logger.info(
        f"{counted(start.steps, 'step')} of up to {step_s:g} s of audio, "
        f"in {counted(start.batches_per_step, 'part')}"
    )
    if start.steps < FEW_STEPS and start.steps != start.recipe.max_steps:
        logger.warning(
            "That is few updates for a new output layer: lower data.step_s or add epochs"
        )
    if not start.validation_clips:
        logger.warning("No corpus has a validation split, so the last step's model is the result")


def _portable(base: str) -> str:
    return base if is_nemo_name(base) else portable_name(base)


def _pinned(recipe: TrainRecipe, start: Start) -> TrainRecipe:
    return _with_model(recipe, revision=start.base_revision)


def _with_model(recipe: TrainRecipe, **changes: str) -> TrainRecipe:
    return recipe.model_copy(update={"model": recipe.model.model_copy(update=changes)})
