"""A training run's folder: what it was started with, and how far it has come.

The best model, its card and training.json lie at the top. work/ holds what resuming needs.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.records import Seconds
from ray_pipeline.storage import Location
from ray_pipeline.training.selection import LeftOut
from ray_pipeline.training.settings import TrainRecipe

T = TypeVar("T")

VERSION = 1
RESULT = "training.json"
START = "work/start.json"
VOCABULARY = "work/vocabulary"
LAST = "work/last.pt"
BEST = "work/best.pt"
SAVED_STEP = "work/saved-step"


@dataclass(frozen=True)
class CorpusUsed:
    name: str
    generation: str
    labels: str  # who made them, in a sentence
    licences: list[str]
    clips: int
    seconds: Seconds


@dataclass(frozen=True)
class Start:
    """All that is decided once, when a run begins."""

    recipe: TrainRecipe
    base_revision: str
    language: str
    corpora: list[CorpusUsed]
    excluded: list[str]  # generations
    left_out: dict[LeftOut, int]
    validation_clips: int
    batches_per_step: int
    steps: int
    version: int = VERSION


@dataclass(frozen=True)
class Score:
    step: int
    wer: float
    cer: float


@dataclass
class Totals:
    """Sums over steps and workers; the two clock times are those of the slowest worker."""

    audio_s: Seconds = 0.0
    computed_s: Seconds = 0.0
    training_s: Seconds = 0.0
    waiting_s: Seconds = 0.0

    @property
    def speed(self) -> float:
        return self.audio_s / self.training_s

    @property
    def padding(self) -> float:
        return 1 - self.audio_s / self.computed_s

    @property
    def waiting(self) -> float:
        return self.waiting_s / self.training_s

    def add(self, other: "Totals") -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)


@dataclass
class Progress:
    step: int = 0  # how many are done
    epoch: int = 0
    step_in_epoch: int = 0  # of the next one
    skipped_steps: int = 0  # their gradient was not finite
    skipped_in_a_row: int = 0
    scores: list[Score] = field(default_factory=list)
    totals: Totals = field(default_factory=Totals)

    @property
    def best(self) -> Score | None:
        return min(self.scores, key=lambda s: (s.wer, s.cer, -s.step), default=None)


@dataclass(frozen=True)
class Trained:
    """What training.json holds."""

    start: Start
    progress: Progress
    version: int = VERSION

    @property
    def finished(self) -> bool:
        return self.progress.step >= self.start.steps


def write_record(where: Location, record: Start | Trained) -> None:
    where.write(TypeAdapter(type(record)).dump_json(record, indent=2))


def read_record(where: Location, kind: type[T]) -> T:
    try:
        content = json.loads(where.read())
        if content["version"] != VERSION:
            raise VorbaError(f"{where} has format version {content['version']}, not {VERSION}")
        return TypeAdapter(kind).validate_python(content)
    except (ValueError, ValidationError, LookupError, TypeError) as error:
        raise VorbaError(f"{where} is damaged: {error}") from None


def saved_step(out: Location) -> int:
    """Where the last checkpoint is, without opening it."""
    return int((out / SAVED_STEP).read()) if (out / SAVED_STEP).exists() else 0


def earlier_start(out: Location) -> Start | None:
    """The run that `out` holds. One that never reached a checkpoint may be replaced."""
    if (out / START).exists():
        saved = (out / LAST).exists() or (out / RESULT).exists()
        return read_record(out / START, Start) if saved else None
    if (out / RESULT).exists():  # work/ was deleted to save space
        return read_record(out / RESULT, Trained).start
    if out.is_local and out.exists() and not Path(out.path).is_dir():
        raise UsageError(f"{out} is a file; --out takes a folder")
    if any(not file.uri.startswith((out / "work/lock").uri) for file in out.files()):
        raise UsageError(f"{out} is not empty and holds no training run; choose another --out")
    return None


def check_same_run(
    out: Location, start: Start, recipe: TrainRecipe, corpora: list[str], excluded: list[str]
) -> None:
    """`corpora` and `excluded` are generations, so a corpus may move but not change."""
    before, now = (dict(_flat(r.model_dump(exclude={"run"}))) for r in (start.recipe, recipe))
    changes = [
        f"{key} was {json.dumps(before.get(key))}, now {json.dumps(value)}"
        for key, value in now.items()
        if before.get(key) != value
    ]
    if [corpus.generation for corpus in start.corpora] != corpora:
        changes.append("the corpora, their content or their order differ")
    if start.excluded != excluded:
        changes.append("the excluded corpora differ")
    if changes:
        raise UsageError(
            f"{out} holds a run with other settings: {'; '.join(changes)}. Only run.* may change "
            "when a run is continued; choose another --out for a new one"
        )


def _flat(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
