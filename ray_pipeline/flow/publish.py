"""Publishing. A small corpus is done in this process; a large one's reads and writes are tasks."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ray_pipeline.cluster.session import ray_session
from ray_pipeline.cluster.visibility import check_visible
from ray_pipeline.corpus import assignments
from ray_pipeline.corpus.assignments import Choices, load_choices, load_published, publish_part
from ray_pipeline.corpus.files import Map, started_ahead
from ray_pipeline.corpus.lock import Lock, corpus_lock
from ray_pipeline.corpus.publishing import publish_store
from ray_pipeline.corpus.settings import PublishSettings
from ray_pipeline.corpus.splits import Published
from ray_pipeline.corpus.store import BuildInfo, WorkStore, is_corpus, load_build
from ray_pipeline.corpus.summary import Summary, read_summary
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.storage import Location

logger = logging.getLogger(__name__)

JOBS_WITHOUT_RAY = 4  # so few finish in threads before Ray would have started
_RETRIES = 3


def publish(
    corpus: str | os.PathLike[str] | Location, overrides: Sequence[str] = (), *, reset: bool = False
) -> Summary:
    """Publish again from the work store with `key=value` changes, which are remembered.

    `reset` first forgets earlier changes. A change to `split.*` draws the splits anew.
    """
    location = Location.of(corpus)
    _latest_build(location)  # before the lock, which writes into the folder
    with corpus_lock(location) as lock:
        build = _latest_build(location)
        _refuse_half_a_rebuild(location, build)
        built = _own_part(publish_part(build.recipe))
        before = assignments.after_build(load_choices(location), built, given=())
        _refuse_build_settings(build, overrides)
        choices = assignments.after_overrides(Choices(built) if reset else before, overrides)
        redraw = choices.settings.split != before.settings.split
        if redraw:
            logger.warning(
                "The split settings changed, so the splits are drawn anew. A model trained on the "
                "old ones may have heard the new test clips."
            )
        published = Published() if redraw else load_published(location)
        return _publish(location, build, choices, published, lock)


def publish_built(
    corpus: Location,
    settings: PublishSettings,
    *,
    lock: Lock | None = None,
    overrides: Sequence[str] = (),
) -> Summary:
    """End a build or an import, which holds `lock`. `overrides` is what its user gave to --set."""
    choices = assignments.after_build(load_choices(corpus), _own_part(settings), overrides)
    return _publish(corpus, _latest_build(corpus), choices, load_published(corpus), lock)


@contextlib.contextmanager
def job_map(corpus: Location | None = None) -> Iterator[Map]:
    """A `map` that connects to Ray only for more than a few jobs, whose tasks use `corpus`."""
    with contextlib.ExitStack() as stack:

        def run(function: Callable[[Any], Any], jobs: Sequence[Any]) -> Iterator[Any]:
            if len(jobs) <= JOBS_WITHOUT_RAY:
                return stack.enter_context(ThreadPoolExecutor()).map(function, jobs)
            stack.enter_context(ray_session())
            if corpus:
                check_visible([corpus / "work" / "build.json"])
            return _ray_map(function, jobs)

        yield run


def _ray_map(function: Callable[[Any], Any], jobs: Sequence[Any]) -> Iterator[Any]:
    import ray

    task = ray.remote(max_retries=_RETRIES, retry_exceptions=[OSError])(lambda job: function(job))
    ahead = 2 * max(1, int(ray.cluster_resources().get("CPU", 0)))
    try:
        for result in started_ahead(task.remote, jobs, ahead):
            yield ray.get(result)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    except ray.exceptions.RayError as error:
        raise VorbaError(f"a task kept failing; run the command again ({error})") from error


def _publish(
    corpus: Location, build: BuildInfo, choices: Choices, published: Published, lock: Lock | None
) -> Summary:
    check = lock.check if lock else lambda: None
    with job_map(corpus) as map:
        return publish_store(corpus, build, choices, published, map=map, check_lock=check)


def _own_part(settings: PublishSettings) -> PublishSettings:
    exclude = assignments.absolute(settings.exclude)
    return publish_part(settings.model_dump(mode="json") | {"exclude": exclude})


def _latest_build(corpus: Location) -> BuildInfo:
    if not is_corpus(corpus):
        raise UsageError(
            f"{corpus} is not a Vorba corpus; `vorba build` or `vorba import` makes one"
        )
    build = load_build(corpus)
    if build is None:
        raise VorbaError(
            f"{corpus} has no work store, which holds the rejected clips' audio, so it cannot be "
            "published again. Nothing was changed. Building into the same folder makes a new work "
            "store and keeps the splits, speakers and remembered settings."
        )
    return build


def _refuse_half_a_rebuild(corpus: Location, build: BuildInfo) -> None:
    """A build with new settings that was stopped early must not displace the whole corpus."""
    summary = corpus / "summary.json"
    if not summary.exists() or read_summary(summary).build.key == build.key:
        return
    store = WorkStore(corpus, build.key)
    if {r.id for r in store.load_inventory() if not r.reason} - store.finished().keys():
        raise VorbaError(
            f"{corpus}: a build with other settings was started and has not finished. Nothing was "
            "changed. Run that build again to finish it, or the earlier one to go back."
        )


def _refuse_build_settings(build: BuildInfo, overrides: Sequence[str]) -> None:
    for override in overrides:
        key = override.partition("=")[0].strip()
        if key.partition(".")[0] in build.recipe.keys() - PublishSettings.model_fields.keys():
            raise UsageError(f"--set {key}: that changes what is cut, so it needs `vorba build`")
