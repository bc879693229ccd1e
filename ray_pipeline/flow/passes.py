"""Running the graph until the work is done: again after a loss, and alone for what crashed."""

import contextlib
import logging
import time
import uuid
from collections.abc import Sequence
from dataclasses import replace

import ray

from ray_pipeline.corpus.store import WorkStore
from ray_pipeline.errors import VorbaError
from ray_pipeline.flow.attempts import STRIKES, Attempts, Marker, Subject
from ray_pipeline.flow.graph import build_graph
from ray_pipeline.flow.packs import Work
from ray_pipeline.flow.plan import Plan
from ray_pipeline.flow.pools import live_nodes, lost_nodes, plan_for_cluster
from ray_pipeline.flow.stages import model_stages
from ray_pipeline.flow.streams import cause, results
from ray_pipeline.flow.tally import Tally
from ray_pipeline.flow.workers import Job
from ray_pipeline.recipes.recipe import Recipe
from ray_pipeline.records import Ending, Piece, Reason

FRUITLESS_PASSES = 2
QUIET_AFTER_LOSS_S = 20.0  # a pack that waits for a lost node's worker would wait for ever
logger = logging.getLogger(__name__)


def run_passes(work: Sequence[Work], recipe: Recipe, store: WorkStore, tally: Tally) -> None:
    """Call inside `ray_session`, with the corpus locked. What cannot be done is left unfinished."""
    all_attempts = store.corpus / "work" / "attempts"
    fruitless = 0
    while work:
        plan = tally.plan = plan_for_cluster(model_stages(recipe), recipe.resources)
        pack_s = recipe.resources.pack_s or plan.pack_s(sum(each.seconds for each in work))
        longest_s = max(pack_s, recipe.audio.piece_max_s)
        deadline_s = recipe.resources.deadline_s or plan.deadline_s(longest_s)
        attempts = Attempts(all_attempts / uuid.uuid4().hex, deadline_s)
        interruption = _run_pass(work, Job(recipe, store, attempts, pack_s), plan, tally)

        live = live_nodes()
        markers = [marker.without_lost_nodes(live) for marker in attempts.markers()]
        failed = [marker for marker in markers if len(marker.strikes) >= STRIKES]
        all_attempts.delete()
        for marker in failed:
            if marker.alone:
                _set_aside(marker, store)
        suspects = {subject.recording_id for marker in failed for subject in marker.subjects}
        if not (interruption or suspects):
            return
        left = _remaining(work, store, suspects)
        fruitless = fruitless + 1 if left == work else 0
        if fruitless >= FRUITLESS_PASSES:
            raise VorbaError(f"the job makes no progress: {interruption}")
        if left:
            logger.warning("%s; going on with what is left", interruption or _blame(failed))
        work = left


def _run_pass(work: Sequence[Work], job: Job, plan: Plan, tally: Tally) -> str | None:
    """Returns what cut the pass short, if anything did."""
    lost_before = lost_nodes()
    heard_at = warned_at = time.monotonic()
    try:
        with contextlib.closing(results(build_graph(work, job, plan))) as packs:
            for pack in packs:
                tally.add(pack)
                now = time.monotonic()
                if pack:
                    if pack.failure:
                        raise VorbaError(f"{pack.failure}. What was finished is kept")
                    for notice in pack.notices:
                        logger.warning("%s", notice)
                    heard_at = warned_at = now
                elif (
                    now - heard_at > QUIET_AFTER_LOSS_S + tally.longest_pack_s
                    and lost_nodes() - lost_before
                ):
                    return "A node was lost"
                elif now - warned_at > job.attempts.deadline_s / 2 + 300:
                    stall = f"Nothing finished in {now - heard_at:.0f} s: {_whereabouts(work, job)}"
                    if now - heard_at > (STRIKES + 1) * job.attempts.deadline_s + 1800:
                        return stall
                    logger.warning("%s", stall)
                    warned_at = now
    except ray.exceptions.ActorDiedError:
        logger.debug("The graph stopped", exc_info=True)
        return "A model's worker keeps dying, as when the models do not fit in memory"
    except ray.exceptions.RayError as error:
        logger.debug("The graph stopped", exc_info=True)
        return f"Ray stopped the graph ({cause(error)})"
    return None


def _whereabouts(work: Sequence[Work], job: Job) -> str:
    names = {each.recording.id: each.recording.uri for each in work}
    places = [
        f"{marker.stage} has {names[marker.subjects[0].recording_id]}"
        for marker in job.attempts.markers()
        if len(marker.strikes) < STRIKES
    ]
    waiting = "no worker has a pack, so models are loading or Ray has no room; see `ray status`"
    return "; ".join(places[:8]) or waiting


def _blame(failed: Sequence[Marker]) -> str:
    marker = failed[0]
    return f"The {marker.stage} stage failed twice on a pack ({marker.strikes[-1].cause})"


def _set_aside(marker: Marker, store: WorkStore) -> None:
    subject: Subject = marker.subjects[0]
    detail = f"it failed twice alone in the {marker.stage} stage: {marker.strikes[-1].cause}"
    if subject.index is not None:
        piece = Piece(subject.recording_id, subject.index, subject.start, subject.end)
        store.commit(replace(piece, reason=Reason.POISON, detail=detail))
        return
    committed = store.committed().get(subject.recording_id, set())
    unbroken = min(set(range(len(committed) + 1)) - committed)
    keys = [(subject.recording_id, index) for index in range(unbroken)]
    seconds = sum(row["seconds"][0].as_py() for row in store.read_pieces(keys, audio=False))
    store.commit_ending(Ending(subject.recording_id, unbroken, seconds, (), Reason.POISON, detail))


def _remaining(work: Sequence[Work], store: WorkStore, suspects: set[str]) -> list[Work]:
    finished, committed = store.finished(), store.committed()
    return [
        replace(
            each,
            committed=frozenset(committed.get(each.recording.id, ())),
            alone=each.alone or each.recording.id in suspects,
        )
        for each in work
        if each.recording.id not in finished
    ]
