"""`vorba doctor`: try, in a minute, what a long job is going to need."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, TypeAlias

from ray_pipeline.asr.models import model_revision
from ray_pipeline.cluster.session import cluster_address, ray_session
from ray_pipeline.cluster.visibility import check_visible, on_each_node
from ray_pipeline.corpus.lock import corpus_lock
from ray_pipeline.errors import VorbaError, explained
from ray_pipeline.flow import doctor_workers
from ray_pipeline.flow.any_recipe import load_any_recipe
from ray_pipeline.flow.stages import harmless_piece, load_stage, model_stages
from ray_pipeline.recipes.pinning import pinned, revisions
from ray_pipeline.recipes.recipe import Recipe
from ray_pipeline.speakers.stage import check_speaker_models
from ray_pipeline.storage import Location
from ray_pipeline.training.families import find_base, is_nemo_name
from ray_pipeline.training.settings import ModelSettings, TrainRecipe

Status: TypeAlias = Literal["ok", "warning", "failed"]
Check: TypeAlias = tuple[str, Callable[[], str], Status]  # subject, check, what its failure is
AnyRecipe: TypeAlias = Recipe | TrainRecipe

CHECK_S = 600.0  # for a worker to come free and answer
LOAD_S = 3600.0  # the same, when it has to fetch weights
LEAST_FREE_GB = 1.0
CORPUS_GB_PER_HOUR = 0.15  # FLAC at 16 kHz, in the work store and again in the shards


@dataclass(frozen=True)
class Finding:
    subject: str
    status: Status
    detail: str  # what was seen, or the cause and the remedy


def diagnose(
    recipe: str = "default",
    overrides: Sequence[str] = (),
    *,
    sources: Sequence[str] = (),
    out: str | None = None,
    load_models: bool = False,
) -> Iterator[Finding]:
    """Each check's outcome as it becomes known. One failure does not stop the other checks.

    `load_models` also fetches the recipe's models to each node, and runs them there.
    """
    settings = None
    try:
        settings = load_any_recipe(recipe, overrides)
        yield Finding("recipe", "ok", f"{recipe}: {', '.join(_stages(settings))}")
    except (VorbaError, OSError) as error:
        yield Finding("recipe", "failed", str(error))
    yield _hub_token()
    if isinstance(settings, TrainRecipe):
        yield _tried("base model", partial(_check_base, settings.model))
    elif settings:
        yield from _models(settings)
    places = [source for source in sources if not source.startswith(("http://", "https://"))]
    for source in places:
        yield _tried("source", partial(_check_source, source))
    if out:
        yield _tried("storage", partial(_check_storage, out))
    lightest = load_any_recipe("laptop")  # to check the rest, when the recipe is wrong
    yield from _cluster(settings or lightest, places, out, load_models and settings is not None)


def _stages(recipe: AnyRecipe) -> list[str]:
    return (
        [f"train {recipe.model.family}"]
        if isinstance(recipe, TrainRecipe)
        else model_stages(recipe)
    )


def _tried(subject: str, check: Callable[[], str], on_error: Status = "failed") -> Finding:
    try:
        return Finding(subject, "ok", check())
    except OSError as error:
        return Finding(subject, on_error, str(error))
    except ImportError as error:
        return Finding(subject, on_error, f"{error}: install Vorba again, with constraints.txt")
    except Exception as error:
        return Finding(subject, on_error, explained(error))


def _hub_token() -> Finding:
    from huggingface_hub import get_token

    found = "set" if get_token() else "not set; only gated and private models need HF_TOKEN"
    return Finding("hub token", "ok", found)


def _models(recipe: Recipe) -> Iterator[Finding]:
    def reader(model: str, revision: str | None) -> str:
        return f"{model} at {model_revision(model, revision)}"

    def speakers() -> str:
        found = check_speaker_models(recipe.diarization)
        return ", ".join(f"{model} at {revision}" for model, revision in found.items())

    for role, settings in (("transcriber", recipe.transcriber), ("validator", recipe.validator)):
        if settings:
            yield _tried(role, partial(reader, settings.model, settings.revision))
    if recipe.diarization.enabled:
        yield _tried("speakers", speakers)


def _check_base(model: ModelSettings) -> str:
    if is_nemo_name(model.base):
        return f"{model.base} will come from NVIDIA; --load-models tries that"
    return f"{model.base} at {model_revision(model.base, model.revision)}"


def _check_source(source: str) -> str:
    place = Location.of(source)
    if not place.exists():
        raise VorbaError(f"{place} does not exist: check the name, and that its disk is mounted")
    if place.is_local and not os.access(place.path, os.R_OK):
        raise VorbaError(f"{place} cannot be read: give this user the permission")
    return f"{place} is there"


def _check_storage(out: str) -> str:
    place = Location.of(out)
    with _scratch(place) as scratch, corpus_lock(scratch) as lock:
        (scratch / "trial").write(b"trial")
        if scratch / "trial" not in scratch.files() or (scratch / "trial").read() != b"trial":
            raise VorbaError(f"{place} does not give back what was written; use other storage")
        lock.check()
        if not place.is_local:
            return f"{place} can be written, listed, read and locked"
        free_gb = shutil.disk_usage(scratch.path).free / 1e9
    if free_gb < LEAST_FREE_GB:
        raise VorbaError(f"{place} has {free_gb:.1f} GB free: make room, or write elsewhere")
    hours = free_gb / CORPUS_GB_PER_HOUR
    return f"{place} can be written and locked; {free_gb:,.0f} GB free, for about {hours:,.0f} h"


@contextlib.contextmanager
def _scratch(place: Location) -> Iterator[Location]:
    """A folder on the same storage that leaves no trace, and that a running build does not mind."""
    if place.is_local:
        path = Path(place.path)
        place = Location.of(next(folder for folder in (path, *path.parents) if folder.exists()))
    scratch = place / f".vorba-doctor-{uuid.uuid4().hex}"
    try:
        yield scratch
    except (PermissionError, NotADirectoryError) as error:
        if not place.is_local:
            raise
        raise VorbaError(
            f"cannot write in {place} ({error.strerror}): choose another folder"
        ) from None
    finally:
        with contextlib.suppress(OSError):
            scratch.delete()


def _cluster(
    recipe: AnyRecipe, sources: Sequence[str], out: str | None, load_models: bool
) -> Iterator[Finding]:
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(ray_session())
            from ray_pipeline.flow.pools import live_nodes

            workers, on_gpu = _planned_workers(recipe)
        except (VorbaError, OSError) as error:
            yield Finding("resources", "failed", str(error))
            return
        nodes = live_nodes().values()
        yield Finding(
            "resources",
            "ok",
            f"{sum(node.cpus for node in nodes):g} CPUs and {sum(node.gpus for node in nodes)} "
            f"GPUs {'in the cluster' if cluster_address() else 'on this machine'}; "
            f"workers per model: {workers}",
        )
        for model in revisions(recipe) if isinstance(recipe, Recipe) else ():
            if "whisper-large" in model and not on_gpu:
                yield Finding(
                    "speed", "warning", f"{model} is slow with no GPU: try --recipe laptop"
                )
        if cluster_address() and (sources or out):
            yield _tried("shared files", partial(_check_shared, sources, out))
        yield from _on_workers(_worker_checks(recipe, on_gpu, load_models), on_gpu)


def _planned_workers(recipe: AnyRecipe) -> tuple[int, bool]:
    """How many the job would start, and whether on GPUs."""
    from ray_pipeline.flow.pools import plan_for_cluster
    from ray_pipeline.training.launch import choose_workers

    if isinstance(recipe, TrainRecipe):
        workers = choose_workers(recipe.run)
        return workers.most, workers.on_gpu
    plan = plan_for_cluster(model_stages(recipe), recipe.resources)
    return plan.workers, plan.on_gpu


def _check_shared(sources: Sequence[str], out: str | None) -> str:
    with contextlib.ExitStack() as stack:
        outputs = [stack.enter_context(_scratch(Location.of(out)))] if out else []
        check_visible(sources, outputs=outputs, wait_s=CHECK_S)
    return "every worker sees them"


def _worker_checks(recipe: AnyRecipe, on_gpu: bool, load_models: bool) -> Iterator[Check]:
    """What this recipe does not need can only warn."""
    trains = isinstance(recipe, TrainRecipe)
    yield "shared memory", doctor_workers.check_shared_memory, "warning"
    yield "torch", partial(doctor_workers.check_torch, on_gpu), "failed"
    whisper_encode = partial(doctor_workers.check_whisper_encode, on_gpu)
    yield "Whisper encode", whisper_encode, "warning" if trains else "failed"
    transducer_loss = partial(doctor_workers.check_transducer_loss, on_gpu)
    yield "transducer loss", transducer_loss, "failed" if trains else "warning"
    if isinstance(recipe, TrainRecipe):
        needs_nemo = recipe.model.family == "fastconformer"
        if on_gpu and recipe.run.compile and not needs_nemo:
            yield "C compiler", doctor_workers.check_compiler, "failed"
    else:
        needs_nemo = any(model.endswith(".nemo") for model in revisions(recipe))
    if needs_nemo:
        yield "NeMo", doctor_workers.check_nemo, "failed"
    if load_models:
        yield "models", partial(_run_models, recipe), "failed"


def _on_workers(checks: Iterable[Check], gpu: bool) -> Iterator[Finding]:
    import ray

    for subject, check, on_error in checks:
        wait_s = LOAD_S if subject == "models" else CHECK_S
        try:
            by_node = on_each_node(_tried, subject, check, on_error, wait_s=wait_s, gpu=gpu)
        except VorbaError as error:
            yield Finding(subject, on_error, str(error))
            return
        except ray.exceptions.RayError as error:
            crash = f"it ended its worker ({type(error).__name__}): run with --verbose to see why"
            yield Finding(subject, on_error, crash)
            continue
        yield from _merged(by_node)


def _run_models(recipe: AnyRecipe) -> str:
    """All at once, as a worker holds them, on two seconds of noise."""
    if isinstance(recipe, TrainRecipe):
        return f"the base is fetched, and has {find_base(recipe.model).layers} layers"
    recipe = pinned(recipe, {})
    for stage in [load_stage(name, recipe, threads=2) for name in model_stages(recipe)]:
        stage([harmless_piece()])
    return "they load together, and run"


def _merged(by_node: dict[str, Finding]) -> Iterator[Finding]:
    """One finding for all the nodes that say the same."""
    for finding in dict.fromkeys(by_node.values()):
        nodes = [node for node, own in by_node.items() if own == finding]
        where = f" (on {', '.join(nodes)})" if len(nodes) < len(by_node) else ""
        yield Finding(finding.subject, finding.status, finding.detail + where)
