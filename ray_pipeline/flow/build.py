"""`vorba build`: inventory, then one streaming graph if work remains, then publish."""

import contextlib
import functools
import logging
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from ray_pipeline.asr.models import PYTHON_PREFIX, is_folder, locate_model
from ray_pipeline.cluster.session import cluster_address, ray_session
from ray_pipeline.cluster.visibility import check_visible
from ray_pipeline.corpus.lock import Lock, corpus_lock
from ray_pipeline.corpus.store import BuildInfo, WorkStore, claim_folder, load_build
from ray_pipeline.corpus.summary import Summary, read_summary
from ray_pipeline.corpus.wording import counted
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.flow.inputs import inventory, list_sources, with_absent
from ray_pipeline.flow.packs import Work
from ray_pipeline.flow.progress import OnProgress
from ray_pipeline.flow.publish import publish_built
from ray_pipeline.flow.tally import Tally
from ray_pipeline.recipes.pinning import pinned, revisions
from ray_pipeline.recipes.recipe import Recipe, load_recipe
from ray_pipeline.records import Recording
from ray_pipeline.sources.manifests import is_remote
from ray_pipeline.storage import Location

Place: TypeAlias = str | os.PathLike[str] | Location
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class OpenBuild:
    """A locked corpus whose inventory is up to date."""

    recipe: Recipe
    store: WorkStore
    lock: Lock
    recordings: list[Recording]
    work: list[Work]
    start_ray: Callable[[], None]

    def info(self) -> BuildInfo:
        return BuildInfo(
            self.recipe.model_dump(mode="json"), self.store.key, revisions(self.recipe)
        )


def build(
    sources: Sequence[Place],
    out: Place,
    recipe: Recipe | str = "default",
    *,
    prune: bool = False,
    overrides: Sequence[str] = (),
    on_progress: OnProgress | None = None,
) -> Summary:
    """Build a corpus, or finish or extend one. See `Summary.failure` for whether it is usable.

    `prune` drops the clips of recordings that are not among the sources any more. `overrides`
    are `key=value` changes to the recipe, which also win over what `publish` remembered.
    """
    started = time.monotonic()
    with contextlib.ExitStack() as stack:
        opened = open_build(stack, sources, out, recipe, prune=prune, overrides=overrides)
        if opened.work:
            tally = process(opened, opened.work, on_progress)
            timed = replace(
                opened.info(),
                stages=tally.stage_times(),
                wall_s=time.monotonic() - started,
                models_busy_s=tally.models_busy_s(),
            )
            opened.store.save_build(timed)
            _refuse_half_a_rebuild(opened)
        corpus = opened.store.corpus
        return publish_built(corpus, opened.recipe, lock=opened.lock, overrides=overrides)


def open_build(
    stack: contextlib.ExitStack,
    sources: Sequence[Place],
    out: Place,
    recipe: Recipe | str,
    *,
    prune: bool,
    overrides: Sequence[str],
    choose: Callable[[list[Recording]], list[Recording]] = list,
) -> OpenBuild:
    """Everything that can be refused is refused before the folder changes or Ray starts."""
    recipe = load_recipe(recipe, overrides)
    corpus = Location.of(out)
    earlier = load_build(corpus)
    if earlier and earlier.labels == "source":
        raise UsageError(f"{corpus} holds an imported corpus; build into another folder")
    known = WorkStore(corpus, "").load_inventory()
    names = [sources] if isinstance(sources, str | os.PathLike) else sources
    listed = choose(list_sources([str(source) for source in names], corpus, known))
    if not listed and (prune or not known):
        raise UsageError(f"there is no file in {', '.join(map(str, names))}")
    recipe = pinned(recipe, earlier.models if earlier else {})
    claim_folder(corpus)
    lock = stack.enter_context(corpus_lock(corpus))

    @functools.cache
    def start_ray() -> None:
        stack.enter_context(ray_session())
        files = [row.stored_at or row.uri for row in listed if not (row.reason or is_remote(row))]
        folders = [name for name in revisions(recipe) if is_folder(name)]
        check_visible(files + folders, outputs=[corpus], wait_s=recipe.resources.wait_s)

    store = WorkStore(corpus, recipe.results_key())
    recordings = inventory(listed, known, corpus, recipe, start_ray)
    finished, committed = store.finished(), store.committed()
    if not prune:
        # Not by the latest build's key alone: that may have been a sample, or been stopped.
        key_changed = (_published_key(corpus) or (earlier or store).key) != store.key
        recordings = with_absent(recordings, known, finished, key_changed=key_changed)
    work = [
        # Workers need no stenogram, and one can be a megabyte.
        Work(replace(row, reference=()), frozenset(committed.get(row.id, ())))
        for row in recordings
        if not row.reason and row.id not in finished
    ]
    opened = OpenBuild(recipe, store, lock, recordings, work, start_ray)
    store.save_inventory(recordings)
    store.save_build(opened.info())
    return opened


def process(opened: OpenBuild, work: Sequence[Work], on_progress: OnProgress | None) -> Tally:
    """Run the models on the work and commit it."""
    recipe = opened.recipe
    if not recipe.diarization.enabled:
        logger.info("Speakers are off in this recipe: a clip may hold more than one voice")
    if cluster_address() is None:
        for reader in filter(None, (recipe.transcriber, recipe.validator)):
            if not reader.model.startswith(PYTHON_PREFIX):
                locate_model(reader.model, reader.revision)  # here a download can be seen
    opened.start_ray()
    from ray_pipeline.flow.passes import run_passes

    tally = Tally(work, on_progress or (lambda _: None))
    run_passes(work, recipe, opened.store, tally)
    return tally


def _published_key(corpus: Location) -> str | None:
    file = corpus / "summary.json"
    with contextlib.suppress(VorbaError):  # publishing replaces a damaged summary
        return read_summary(file).build.key if file.exists() else None
    return None


def _refuse_half_a_rebuild(opened: OpenBuild) -> None:
    """A corpus of other settings stays until all that replaces it has been read."""
    store = opened.store
    if _published_key(store.corpus) in (None, store.key):
        return
    finished = store.finished()
    if left := [each.recording.uri for each in opened.work if each.recording.id not in finished]:
        raise VorbaError(
            f"the new settings have not read {counted(len(left), 'recording')}, such as {left[0]}, "
            "so the earlier corpus stays. Run the command again, or leave those out with --prune"
        )
