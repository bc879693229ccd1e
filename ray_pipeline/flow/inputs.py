"""A build's first phase: what the inputs are today, beside those it has seen before."""

import contextlib
import logging
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from ray_pipeline.corpus.wording import counted
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.flow.attempts import deadline
from ray_pipeline.flow.download import download_all
from ray_pipeline.recipes.recipe import Recipe
from ray_pipeline.records import Reason, Recording
from ray_pipeline.sources.folders import list_inputs, rejected, with_size
from ray_pipeline.sources.inventory import Rows, take_inventory
from ray_pipeline.sources.manifests import expand_sources, is_remote
from ray_pipeline.storage import Location

_TASK_CPUS = 0.5
_PROBE_DEADLINE_S = 3600
_OF_ACCESS = (Reason.MISSING, Reason.UNREADABLE, Reason.DOWNLOAD_FAILED)
logger = logging.getLogger(__name__)


def list_sources(sources: Sequence[str], corpus: Location, known: Rows) -> Rows:
    """Every file and URL that the sources name. One that is gone must have been seen before."""
    seen = {str(parent) for row in known for parent in _with_parents(row.uri)}
    present = [s for s in sources if Location.of(s).uri not in seen or _is_there(s)]
    plain, declared = expand_sources(present)
    return list_inputs(plain, skip=corpus) + declared


def inventory(
    listed: Rows, known: Rows, corpus: Location, recipe: Recipe, start_ray: Callable[[], None]
) -> Rows:
    def in_tasks(inspect: Callable[[Rows], Rows], groups: list[Rows]) -> Iterator[Rows]:
        start_ray()
        logger.info("Hashing and probing %s", counted(sum(map(len, groups)), "file"))
        return _inspected(inspect, groups)

    rows = take_inventory(
        [r for r in listed if not is_remote(r)], known, recipe.inputs, map=in_tasks
    )
    remote = [row for row in listed if is_remote(row)]
    return download_all(
        rows + remote, corpus, recipe.download, inputs=recipe.inputs, start_ray=start_ray
    )


def with_absent(rows: Rows, known: Rows, finished: Collection[str], *, key_changed: bool) -> Rows:
    """Add the inputs of earlier builds that this one did not find, so that their clips stay."""
    found = {row.uri for row in rows if not _is_out_of_reach(row)}
    # A file that moved is found by its bytes, even if its transcript or chapters changed too.
    contents = {name for row in rows for name in (row.id, row.sha256) if name}
    absent = [
        row
        for row in known
        if not row.reason and row.uri not in found and contents.isdisjoint((row.id, row.sha256))
    ]
    unreadable = {row.id for row in absent if row.id not in finished and not _is_unchanged(row)}
    if unreadable and key_changed:
        example = next(row.uri for row in absent if row.id in unreadable)
        raise UsageError(
            f"the new settings need every recording again, but {len(unreadable)} are gone, such "
            f"as {example}. Bring them back, or drop their clips with --prune"
        )
    kept = [row for row in absent if row.id not in unreadable]
    if kept:
        logger.warning(
            "Keeping %d earlier recordings that these sources do not provide, such as %s. "
            "--prune drops them",
            len(kept),
            kept[0].uri,
        )
    gone = "it vanished before it was finished"
    lost = [rejected(row, Reason.MISSING, gone) for row in absent if row.id in unreadable]
    if lost:
        logger.warning("%d unfinished recordings are gone, such as %s", len(lost), lost[0].uri)
    carried = {row.uri for row in absent}
    return sorted([r for r in rows if r.uri not in carried] + kept + lost, key=lambda r: r.uri)


def _is_out_of_reach(row: Recording) -> bool:
    """Its bytes could not be had this time, so nothing says that they changed."""
    return row.reason in _OF_ACCESS and not row.sha256


def _inspected(inspect: Callable[[Rows], Rows], groups: list[Rows]) -> Iterator[Rows]:
    """In tasks, because a file can crash the prober. Such a group is tried again file by file."""
    import ray

    @ray.remote(num_cpus=_TASK_CPUS, max_retries=1)  # type: ignore[untyped-decorator]
    def task(group: Rows) -> Rows:
        with deadline(_PROBE_DEADLINE_S):
            return inspect(group)

    running = deque((task.remote(group), group) for group in groups)
    try:
        while running:
            result, group = running.popleft()
            try:
                yield ray.get(result)
            except (ray.exceptions.WorkerCrashedError, ray.exceptions.RayTaskError) as error:
                if isinstance(error, OSError):
                    raise VorbaError(f"cannot read the inputs: {error.cause}") from None  # type: ignore[attr-defined]
                if len(group) > 1:
                    running.extend((task.remote([row]), [row]) for row in group)
                else:
                    yield [rejected(group[0], Reason.POISON, "probing it fails, even alone")]
            except ray.exceptions.RayError as error:
                raise VorbaError(f"the inventory failed; run it again ({error})") from None
    finally:
        for unfinished, _ in running:
            ray.cancel(unfinished, force=True)


def _with_parents(uri: str) -> Iterator[str]:
    while uri:
        yield uri
        uri = uri.rpartition("/")[0]


def _is_there(source: str) -> bool:
    return source.startswith(("http://", "https://")) or Location.of(source).exists()


def _is_unchanged(row: Recording) -> bool:
    if is_remote(row):
        return Location.of(row.stored_at or "").exists()
    with contextlib.suppress(OSError):
        return with_size(replace(row, size=None)) == row
    return False
