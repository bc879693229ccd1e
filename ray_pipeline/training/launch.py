"""The loop under Ray Train: how many workers, their restarts, and their messages to the user."""

import contextlib
import logging
import logging.handlers
import os
import signal
import threading
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import ray
import ray.train
from ray.train.torch import TorchTrainer
from ray.util.queue import Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.flow.pools import cluster_capacity, live_nodes
from ray_pipeline.recipes.resources import ResourceSettings
from ray_pipeline.training.folder import Progress, saved_step
from ray_pipeline.training.preparation import Run
from ray_pipeline.training.settings import RunSettings
from ray_pipeline.training.stream import TASK_CPUS

WORKER_CPUS = 0.5  # reserved from Ray: little enough that decoding fits beside it on one core
START_ATTEMPTS = 15  # of a minute each, while nodes come up
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workers:
    least: int
    most: int
    on_gpu: bool

    def at_most(self, count: int) -> "Workers":
        return Workers(min(self.least, count), min(self.most, count), self.on_gpu)


def choose_workers(settings: RunSettings) -> Workers:
    """Call inside `ray_session`."""
    nodes = cluster_capacity(
        ResourceSettings(gpus={"cpu": 0, "gpu": settings.workers}.get(settings.device))
    )
    gpus = 0 if settings.device == "cpu" else sum(node.gpus for node in nodes)
    if settings.device == "gpu" and not gpus:
        raise UsageError("run.device is gpu, but there is none")
    most = settings.workers or max(gpus, settings.min_workers or 1)
    cpus = sum(node.cpus for node in nodes)
    least = settings.min_workers or settings.workers or 1
    fitting = int((cpus - TASK_CPUS) / WORKER_CPUS)
    if least > min(gpus or fitting, fitting):
        raise UsageError(f"run.workers: {cpus:g} CPUs and {gpus} GPUs cannot hold {least} workers")
    return Workers(least, min(most, gpus or most, fitting), on_gpu=gpus > 0)


def launch(run: Run, workers: Workers) -> Progress:
    """Restarts that reach a new checkpoint are free, as spot nodes need; the others are counted."""
    failures, reached = 0, saved_step(run.out)
    with _messages() as queue:
        while True:
            try:
                return _fit(run, workers, queue)
            except ray.train.TrainingFailedError as error:
                causes = list(getattr(error, "worker_failures", {}).values())
                for cause in causes:
                    if isinstance(cause, VorbaError):
                        raise cause from None
                logger.debug("%s", error)
                why = " ".join(str(causes[0] if causes else error).split())[:400]
                step = saved_step(run.out)
                failures, reached = failures + 1 if step == reached else 1, step
                if failures > run.recipe.run.retries:
                    raise VorbaError(
                        f"training failed {failures} time(s) after step {step}: {why}. "
                        "The same command continues from there; --verbose shows more"
                    ) from error
                logger.warning(f"A worker failed ({why}). Restarting from step {step:,}")


def _fit(run: Run, workers: Workers, queue: Queue) -> Progress:
    records = run.out / "work" / "ray"
    trainer = TorchTrainer(
        _work,
        train_loop_config={"run": [ray.put(run)], "queue": queue},
        scaling_config=ray.train.ScalingConfig(
            num_workers=(workers.least, workers.most)
            if workers.least < workers.most
            else workers.most,
            use_gpu=workers.on_gpu,
            resources_per_worker={"CPU": WORKER_CPUS} | ({"GPU": 1} if workers.on_gpu else {}),
            placement_strategy="PACK" if workers.on_gpu else "SPREAD",
        ),
        run_config=ray.train.RunConfig(
            name=uuid.uuid4().hex,
            storage_path=records.path,
            storage_filesystem=records.filesystem,
            failure_config=ray.train.FailureConfig(controller_failure_limit=START_ATTEMPTS),
        ),
    )
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        progress: Progress = trainer.fit().return_value
    except SystemExit:  # Ray Train answers Ctrl-C with exit status 0
        raise KeyboardInterrupt from None
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, on_interrupt)
    records.delete()
    return progress


def _work(config: dict[str, Any]) -> Progress:
    import torch

    from ray_pipeline.training.loop import Worker, run_worker

    run: Run = ray.get(config["run"][0])
    context, device = ray.train.get_context(), ray.train.torch.get_device()
    if context.get_world_rank() == 0:
        ours = logging.getLogger("ray_pipeline.training")
        ours.handlers, ours.propagate = [logging.handlers.QueueHandler(config["queue"])], False
        ours.setLevel(logging.INFO)
    if device.type == "cpu":
        node = live_nodes()[ray.get_runtime_context().get_node_id()]
        cores = min(int(node.cpus), os.cpu_count() or 1) // context.get_local_world_size()
        torch.set_num_threads(run.recipe.run.threads or max(1, cores))
    try:
        return run_worker(run, Worker(context.get_world_rank(), context.get_world_size(), device))
    except torch.OutOfMemoryError:
        raise VorbaError(
            f"a batch of {run.batching.batch_s:.0f} s does not fit the GPU's memory: set "
            "run.gradient_checkpointing=true, or start a run with a lower data.batch_s"
        ) from None


@contextlib.contextmanager
def _messages() -> Iterator[Queue]:
    """A queue for log records, which are passed to this process's logging."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    queue = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})

    def relay() -> None:
        for record in iter(queue.get, None):
            if logger.isEnabledFor(record.levelno):
                logger.handle(record)

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield queue
    finally:
        queue.put(None)
        thread.join()
        queue.shutdown(force=True)
