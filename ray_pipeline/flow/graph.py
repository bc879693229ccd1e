"""The build's Ray Data graph."""

from collections.abc import Sequence
from functools import partial

import ray.data

from ray_pipeline.flow import streams
from ray_pipeline.flow.packs import Work, grouped
from ray_pipeline.flow.plan import Plan
from ray_pipeline.flow.workers import Job, commit, decode, load_guarded
from ray_pipeline.records import SAMPLE_RATE


def build_graph(work: Sequence[Work], job: Job, plan: Plan) -> ray.data.Dataset:
    """decode -> [diarize] -> transcribe and cut -> [validate] -> measure and commit"""
    audio = job.recipe.audio
    pack_bytes = 2 * SAMPLE_RATE * max(job.pack_s, audio.piece_max_s)
    pack_bytes *= 4 if audio.keep_source_rate else 1
    graph = streams.decoded(grouped(work, job.pack_s), partial(decode, job=job), plan, pack_bytes)
    graph.context.execution_no_progress_timeout_s = -1  # the caller knows what is slow, and where
    for pool in plan.pools:
        models = {
            f"the model of the {name} stage": partial(load_guarded, name, job)
            for name in pool.stages
        }
        graph = streams.through_pool(graph, models, pool)
    return streams.committed(graph, partial(commit, job=job), plan)
