"""Checkpoints that appear whole or not at all, written while training goes on."""

import dataclasses
import pickle
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter

from ray_pipeline.errors import VorbaError
from ray_pipeline.storage import Location
from ray_pipeline.training.folder import BEST, LAST, SAVED_STEP, VERSION, Progress


class CheckpointWriter:
    def __init__(self, out: Location) -> None:
        self._out = out
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def save(self, state: dict[str, Any], progress: Progress, *, is_best: bool) -> None:
        self.wait()
        checkpoint = _on_cpu(state) | {"progress": dataclasses.asdict(progress), "version": VERSION}
        self._writing = self._thread.submit(self._write, checkpoint, is_best)

    def wait(self) -> None:
        if self._writing:
            self._writing.result()

    def _write(self, checkpoint: dict[str, Any], is_best: bool) -> None:
        if is_best:  # first, so that the last checkpoint never names a best one that is missing
            with (self._out / BEST).create() as file:
                torch.save({key: checkpoint[key] for key in ("model", "progress", "version")}, file)
        with (self._out / LAST).create() as file:
            torch.save(checkpoint, file)
        (self._out / SAVED_STEP).write(str(checkpoint["progress"]["step"]).encode())


def read_checkpoint(where: Location) -> tuple[dict[str, Any], Progress]:
    with tempfile.TemporaryDirectory() as scratch:
        local = where if where.is_local else Location.of(Path(scratch) / where.name)
        if local is not where:
            where.copy_to(local)
        try:
            state = torch.load(local.path, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
            raise VorbaError(f"{where} is damaged; delete it to train anew ({error})") from None
    if state["version"] != VERSION:
        raise VorbaError(f"{where} has format version {state['version']}, not {VERSION}")
    return state, TypeAdapter(Progress).validate_python(state["progress"])


def _on_cpu(state: Any) -> Any:
    """A copy that later steps do not change."""
    if isinstance(state, torch.Tensor):
        return state.detach().to("cpu", copy=True)
    if isinstance(state, dict):
        return {key: _on_cpu(value) for key, value in state.items()}
    return state
