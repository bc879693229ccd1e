"""`vorba build --sample`: do a spread of the work for real, and project the whole job from it."""

import contextlib
import math
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ray_pipeline.clips.filters import failures, measurement, with_text_measurements
from ray_pipeline.corpus.store import nested_rows
from ray_pipeline.corpus.wording import counted
from ray_pipeline.errors import VorbaError
from ray_pipeline.flow.build import OpenBuild, Place, open_build, process
from ray_pipeline.flow.packs import Work
from ray_pipeline.flow.plan import Plan
from ray_pipeline.flow.progress import OnProgress
from ray_pipeline.flow.tally import Tally
from ray_pipeline.recipes.recipe import Recipe
from ray_pipeline.records import Recording, Seconds, Span
from ray_pipeline.sources.manifests import is_remote

MOST_DOWNLOADS = 12  # the other URLs are taken to be like these


@dataclass(frozen=True)
class Projection:
    """Of the whole job. Only `sampled_s` is a measurement."""

    sampled_s: Seconds
    input_s: Seconds
    kept_s: Seconds
    wall_s: Seconds  # on the hardware that the sample had, without start-up and publishing
    device_s: Seconds
    hardware: str
    corpus_gb: float
    work_gb: float


def sample(
    sources: Sequence[Place],
    out: Place,
    recipe: Recipe | str = "default",
    *,
    seconds: Seconds,
    seed: int = 0,
    overrides: Sequence[str] = (),
    on_progress: OnProgress | None = None,
) -> Projection:
    """Commit about `seconds` of the work that is left. Nothing is published."""
    urls: list[Recording] = []

    def with_few_urls(listed: list[Recording]) -> list[Recording]:
        urls.extend(filter(is_remote, listed))
        chosen = random.Random(seed).sample(urls, min(len(urls), MOST_DOWNLOADS))
        return [row for row in listed if not is_remote(row)] + chosen

    with contextlib.ExitStack() as stack:
        opened = open_build(
            stack, sources, out, recipe, prune=False, overrides=overrides, choose=with_few_urls
        )
        # What is committed changes the draw, so a second sample does new work.
        draw = random.Random(f"{seed} {sum(len(each.committed) for each in opened.work)}")
        chosen = spread(opened.work, seconds, opened.recipe.audio.piece_max_s, draw)
        tally = process(opened, chosen, on_progress) if chosen else None
        if not (tally and tally.plan and tally.pieces):
            raise VorbaError("nothing is left to sample; build without --sample to publish")
        return _projected(opened, tally, tally.plan, _input_s(opened.recordings, len(urls)))


def spread(
    work: Sequence[Work], seconds: Seconds, stretch_s: Seconds, draw: random.Random
) -> list[Work]:
    """Whole short recordings and stretches of long ones, each as likely as any other."""
    stretches = [
        (index, Span(start, min(start + stretch_s, each.seconds)))
        for index, each in enumerate(work)
        for start in np.arange(0, each.seconds, stretch_s).tolist()
    ]
    draw.shuffle(stretches)
    spans: dict[int, list[Span]] = defaultdict(list)
    for index, span in stretches:
        if seconds <= 0:
            break
        spans[index].append(span)
        seconds -= span.duration
    return [_part_of(work[index], own, stretch_s) for index, own in sorted(spans.items())]


def _part_of(work: Work, spans: list[Span], stretch_s: Seconds) -> Work:
    if len(spans) == math.ceil(work.seconds / stretch_s):
        return work
    offset = work.recording.chapter.start if work.recording.chapter else 0.0
    # A last, short stretch may hold no piece's start, so each reaches back a full length.
    moved = (Span(max(0.0, s.end - stretch_s) + offset, s.end + offset) for s in spans)
    return replace(work, within=tuple(sorted(moved, key=lambda span: span.start)))


def _input_s(recordings: Sequence[Recording], urls: int) -> Seconds:
    fetched = len({row.uri for row in recordings if is_remote(row)})
    per_url = max(1.0, urls / fetched) if fetched else 1.0
    return sum(
        Work(row).seconds * (per_url if is_remote(row) else 1)
        for row in recordings
        if not row.reason
    )


def _projected(opened: OpenBuild, tally: Tally, plan: Plan, input_s: Seconds) -> Projection:
    pieces = pa.Table.from_batches(opened.store.read_pieces(sorted(tally.pieces), audio=False))
    clips = with_text_measurements(nested_rows(pieces, "clips"))
    kept = clips["reason"].is_null().to_numpy()
    for failing in failures(clips, opened.recipe.filters.model_dump()).values():
        kept = kept & ~failing
    sampled_s = float(measurement(pieces, "seconds").sum())
    scale = input_s / sampled_s
    gigabytes = measurement(clips, "flac_bytes") * scale / 1e9
    decode = tally.stage_times()["decode"]
    wall_s = max(
        tally.models_busy_s() * scale, decode.busy_s / decode.audio_s / decode.workers * input_s
    )
    cores = counted(plan.devices * plan.pools[0].threads, "core")
    return Projection(
        sampled_s=sampled_s,
        input_s=input_s,
        kept_s=float(measurement(clips, "length_s")[kept].sum()) * scale,
        wall_s=wall_s,
        device_s=wall_s * plan.devices,
        hardware=counted(plan.devices, "GPU") if plan.on_gpu else cores,
        corpus_gb=float(gigabytes[kept].sum()),
        work_gb=float(gigabytes.sum()),
    )
