"""The training loop, which every worker runs."""

import contextlib
import itertools
import logging
import math
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed

from ray_pipeline.asr.devices import pick_dtype
from ray_pipeline.errors import VorbaError
from ray_pipeline.records import Seconds
from ray_pipeline.storage import Location
from ray_pipeline.training.checkpoints import CheckpointWriter, read_checkpoint
from ray_pipeline.training.families import load_learner
from ray_pipeline.training.folder import BEST, LAST, Progress, Totals
from ray_pipeline.training.monitor import Monitor
from ray_pipeline.training.plan import plan_steps
from ray_pipeline.training.preparation import Run
from ray_pipeline.training.settings import OptimizerSettings
from ray_pipeline.training.step import Batch, Stepper
from ray_pipeline.training.stream import LoadedStep, Stream, open_stream
from ray_pipeline.training.validation import Validator

MOST_SKIPPED_IN_A_ROW = 20  # float16's loss scale may need a dozen halvings
GPU_DECODERS = 4
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Worker:
    rank: int
    count: int
    device: torch.device


def run_worker(run: Run, worker: Worker) -> Progress:
    """Train from the last checkpoint to the end or the time limit, and export the best model."""
    recipe, on_gpu = run.recipe, worker.device.type == "cuda"
    state, progress = (
        read_checkpoint(run.out / LAST) if (run.out / LAST).exists() else ({}, Progress())
    )
    planned = plan_steps(run.clips, run.batching, progress.epoch, progress.step_in_epoch)
    lanes = range(worker.rank, run.batching.lanes, worker.count)
    stream = Stream(run.clips, run.batching, lanes, decoders=GPU_DECODERS if on_gpu else 1)
    with contextlib.ExitStack() as stack:
        remaining = itertools.islice(planned, run.start.steps - progress.step)
        steps = stack.enter_context(open_stream(stream, remaining))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        torch.manual_seed(recipe.seed)
        stepper = Stepper(
            load_learner(recipe, run.vocabulary, scratch, on_gpu),
            worker.device,
            pick_dtype(worker.device, recipe.run.precision),
            betas=recipe.optimizer.betas,
            weight_decay=recipe.optimizer.weight_decay,
            max_gradient_norm=recipe.optimizer.max_gradient_norm,
        )
        if state:
            stepper.load_state(state)
            state.clear()
        monitor = None
        if worker.rank == 0:
            since = f", from step {progress.step:,}" if progress.step else ""
            logger.info(f"Training on {worker.count} {'GPU' if on_gpu else 'CPU'} worker(s){since}")
            monitor = Monitor(run.out, scratch, run.start, progress.step)
            stack.callback(monitor.close)
        _train(run, stepper, steps, lanes, progress, monitor)
        if worker.rank == 0:
            _export(run, stepper, progress, scratch / "model")
    return progress


def _train(
    run: Run,
    stepper: Stepper,
    steps: Iterator[LoadedStep],
    lanes: range,
    progress: Progress,
    monitor: Monitor | None,
) -> None:
    settings, total = run.recipe.run, run.start.steps
    validator = Validator(run.validation, stepper, run.batching.batch_s, run.start.language)
    validate_every = settings.validate_every_steps or max(20, total // 20)
    writer = CheckpointWriter(run.out)
    saved_at = began = time.monotonic()
    for planned, decoded in steps:
        waited_s = time.monotonic() - began
        batches = [
            Batch(clips, texts, seed=_seed(run.recipe.seed, progress.step, lane))
            for lane, (clips, texts) in zip(lanes, decoded, strict=True)
        ]
        characters = sum(int(run.clips.characters[batch.clips].sum()) for batch in planned.batches)
        rate = learning_rate(run.recipe.optimizer, progress.step, total)
        own_loss = stepper.accumulate(batches, characters)
        norm = stepper.update(rate)

        now = time.monotonic()
        due = (now >= saved_at + 60 * settings.checkpoint_minutes, time.time() >= run.stop_at)
        loss, took, save, out_of_time = _agree(
            stepper, own_loss, batches, now - began, waited_s, due
        )
        progress.step += 1
        progress.epoch, progress.step_in_epoch = planned.epoch, planned.number + 1
        progress.totals.add(took)
        _count_skipped(progress, math.isfinite(norm), total)
        if monitor:
            monitor.step(progress, took, loss, norm, rate)

        last, is_best = out_of_time or progress.step == total, False
        if len(run.validation) and (last or progress.step % validate_every == 0):
            progress.scores.append(validator.score(progress.step))
            is_best = progress.best is progress.scores[-1]
            if monitor:
                monitor.score(progress.scores[-1], is_best)
        if save or last or is_best:
            if monitor:
                writer.save(stepper.state(), progress, is_best=is_best)
                monitor.flush()
            saved_at = time.monotonic()
        if last:
            break
        began = time.monotonic()
    writer.wait()


def learning_rate(settings: OptimizerSettings, step: int, steps: int) -> float:
    """The rate for the update that follows `step` earlier ones. It is never quite zero."""
    warmup = round(settings.warmup_share * steps)
    if step < warmup:
        return settings.learning_rate * (step + 1) / warmup
    done = (step - warmup) / (steps - warmup)
    share = 1 - done if settings.decay == "linear" else (1 + math.cos(math.pi * done)) / 2
    return settings.learning_rate * share


def _seed(seed: int, step: int, lane: int) -> int:
    return int(np.random.SeedSequence([seed, step, lane]).generate_state(1)[0])


def _agree(
    stepper: Stepper,
    loss: Tensor,
    batches: list[Batch],
    took_s: Seconds,
    waited_s: Seconds,
    due: tuple[bool, bool],
) -> tuple[float, Totals, bool, bool]:
    """The step's figures over all workers. Their clocks differ, so they also pool what is due."""
    audio_s = sum(batch.seconds for batch in batches)
    computed_s = sum(map(stepper.learner.computed_seconds, batches))
    figures = torch.zeros(stepper.workers, 7, dtype=torch.float64)
    own = [loss.item(), audio_s, computed_s, took_s, waited_s, *due]
    figures[stepper.rank] = torch.tensor(own, dtype=torch.float64)
    if stepper.workers > 1:
        figures = figures.to(stepper.device)
        distributed.all_reduce(figures)
    sums, most = figures[:, :3].sum(0).tolist(), figures[:, 3:].amax(0).tolist()
    return sums[0], Totals(*sums[1:], *most[:2]), bool(most[2]), bool(most[3])


def _count_skipped(progress: Progress, finite: bool, total: int) -> None:
    progress.skipped_steps += not finite
    progress.skipped_in_a_row = 0 if finite else progress.skipped_in_a_row + 1
    if progress.skipped_in_a_row >= min(MOST_SKIPPED_IN_A_ROW, total):
        raise VorbaError(
            f"the loss or its gradient was not finite for {progress.skipped_in_a_row} steps in a "
            f"row, up to step {progress.step}: lower optimizer.learning_rate in a new --out, or "
            "continue with run.precision=float32"
        )


def _export(run: Run, stepper: Stepper, progress: Progress, folder: Path) -> None:
    if progress.best and progress.best.step != progress.step:
        state, then = read_checkpoint(run.out / BEST)
        stepper.learner.load_state_dict(state["model"])
        # A worker that died between the two checkpoints left a best one that the last lacks.
        progress.scores += [score for score in then.scores if score not in progress.scores]
    folder.mkdir()
    stepper.learner.export(folder)
    for file in Location.of(folder).files():
        file.copy_to(run.out / file.name)
