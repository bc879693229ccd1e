"""One optimiser step over uneven batches and workers. Nothing here needs Ray."""

import contextlib
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from ray_pipeline.records import SAMPLE_RATE, Pcm, Seconds


@dataclass(frozen=True, slots=True, eq=False)
class Batch:
    clips: Sequence[Pcm]
    texts: Sequence[str]
    seed: int = 0  # of its dropout and masks, which so depend on no worker and no earlier step

    @property
    def seconds(self) -> Seconds:
        return sum(len(clip) for clip in self.clips) / SAMPLE_RATE


class Learner(torch.nn.Module):
    """What the loop needs of a model family."""

    skips_layers = False  # whether a batch may leave some parameters without a gradient

    def forward(self, batch: Batch) -> Tensor:
        """The loss, summed over the batch's clips."""
        raise NotImplementedError

    def transcribe(self, clips: Sequence[Pcm]) -> list[str]:
        raise NotImplementedError

    def computed_seconds(self, batch: Batch) -> Seconds:
        """The audio that the model works through for this batch, padding included."""
        raise NotImplementedError

    def export(self, folder: Path) -> None:
        """Write the model as its own library loads it."""
        raise NotImplementedError


class Stepper:
    """A learner with its optimiser, kept in step with those of the other workers."""

    def __init__(
        self,
        learner: Learner,
        device: torch.device,
        dtype: torch.dtype,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        weight_decay: float = 0.0,
        max_gradient_norm: float = 1.0,
    ) -> None:
        self.learner = learner.to(device).train()
        self.device, self._dtype, self._max_norm = device, dtype, max_gradient_norm
        self.workers = distributed.get_world_size() if distributed.is_initialized() else 1
        self.rank = distributed.get_rank() if distributed.is_initialized() else 0
        self._synced: Any = learner
        if self.workers > 1:
            self._synced = DistributedDataParallel(
                learner,
                broadcast_buffers=False,
                find_unused_parameters=learner.skips_layers,
                gradient_as_bucket_view=True,
            )
        self._trained = [weight for weight in learner.parameters() if weight.requires_grad]
        matrices = [weight for weight in self._trained if weight.ndim > 1]
        gains_and_biases = [weight for weight in self._trained if weight.ndim <= 1]
        undecayed: dict[str, Any] = {"params": gains_and_biases, "weight_decay": 0.0}
        self._optimizer = torch.optim.AdamW(
            [{"params": matrices}, undecayed],
            betas=betas,
            weight_decay=weight_decay,
            fused=True,
        )
        self._scaler = torch.GradScaler(device.type, 2.0**12, enabled=dtype == torch.float16)
        norms = [module for module in learner.modules() if isinstance(module, torch.nn.BatchNorm1d)]
        self._statistics = [buffer for norm in norms for buffer in norm.buffers()]
        self._statistics_before: list[Tensor] = []

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self._dtype, self._dtype != torch.float32)

    def accumulate(self, batches: Sequence[Batch], characters: int) -> Tensor:
        """Leave the gradient of the loss per character; return this worker's share of that loss.

        `characters` counts the labels of the whole step, on all workers, so that a clip weighs the
        same whichever batch and worker it falls to.
        """
        self._optimizer.zero_grad()
        self._statistics_before = [buffer.clone() for buffer in self._statistics]
        total = torch.zeros((), device=self.device)
        for number, batch in enumerate(batches, 1):
            torch.manual_seed(batch.seed)
            random.seed(batch.seed)
            more_to_come = self.workers > 1 and number < len(batches)
            with self._synced.no_sync() if more_to_come else contextlib.nullcontext():
                with self.autocast():
                    loss = self._synced(batch) / characters
                # Gradients are averaged over workers, and their sum is wanted.
                self._scaler.scale(loss * self.workers).backward()
            total += loss.detach()
        return total

    def update(self, learning_rate: float) -> float:
        """Apply the gradient, unless it is not finite; return its norm before clipping."""
        for group in self._optimizer.param_groups:
            group["lr"] = learning_rate
        self._scaler.unscale_(self._optimizer)
        norm = torch.nn.utils.clip_grad_norm_(self._trained, self._max_norm)
        # The fused optimiser skips on the device, as for the scaler, so the host need not wait.
        self._optimizer.found_inf = (~norm.isfinite()).float()  # type: ignore[attr-defined]
        self._scaler.step(self._optimizer)
        self._scaler.update()
        if not norm.isfinite():  # one overflow would spoil a running mean for good
            for buffer, before in zip(self._statistics, self._statistics_before, strict=True):
                buffer.copy_(before)
        return norm.item()

    def share_statistics(self) -> None:
        """Give every worker the first one's BatchNorm statistics, which are the ones saved."""
        for buffer in self._statistics if self.workers > 1 else []:
            distributed.broadcast(buffer, 0)

    def state(self) -> dict[str, Any]:
        return {
            "model": self.learner.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "scaler": self._scaler.state_dict(),
        }

    def load_state(self, state: dict[str, Any]) -> None:
        self.learner.load_state_dict(state["model"])
        self._optimizer.load_state_dict(state["optimizer"])
        if state["scaler"]:  # empty if it was saved by a worker that needed no scaling
            self._scaler.load_state_dict(state["scaler"])
