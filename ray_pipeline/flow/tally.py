"""What one run of a build has done so far."""

import time
from collections import defaultdict
from collections.abc import Sequence

from ray_pipeline.corpus.store import PieceKey, StageTime
from ray_pipeline.flow.packs import Pack, Work
from ray_pipeline.flow.plan import Plan
from ray_pipeline.flow.progress import OnProgress, Progress
from ray_pipeline.records import Seconds, Span


class Tally:
    def __init__(self, work: Sequence[Work], on_progress: OnProgress) -> None:
        self.plan: Plan | None = None
        self.pieces: set[PieceKey] = set()
        self.longest_pack_s = 0.0  # of work, over all stages
        self._audio_s: dict[str, Seconds] = defaultdict(float)
        self._busy: dict[str, list[Span]] = defaultdict(list)
        self._total_s = sum(each.seconds for each in work)
        self._done_s = self._skipped_s = 0.0
        self._started = time.monotonic()
        self._on_progress = on_progress

    def add(self, pack: Pack | None) -> None:
        """Count a committed pack or, with None, only the time that has passed."""
        if pack:
            self.pieces.update((piece.recording_id, piece.index) for piece in pack.pieces)
            self._done_s += pack.audio_s
            self._skipped_s += pack.skipped_s
            for stage, span in pack.busy.items():
                self._audio_s[stage] += pack.audio_in(stage)
                self._busy[stage].append(span)
            pack_s = sum(span.duration for span in pack.busy.values())
            self.longest_pack_s = max(self.longest_pack_s, pack_s)
        total_s = max(self._done_s, self._total_s - self._skipped_s)
        self._on_progress(Progress(self._done_s, total_s, time.monotonic() - self._started))

    def stage_times(self) -> dict[str, StageTime]:
        workers = self._model_workers()
        tasks = self.plan.decoders if self.plan else 1
        return {
            stage: StageTime(
                self._audio_s[stage], sum(s.duration for s in spans), workers.get(stage, tasks)
            )
            for stage, spans in self._busy.items()
        }

    def models_busy_s(self) -> Seconds:
        """The clock time in which at least one model was working."""
        spans = [span for stage in self._model_workers() for span in self._busy.get(stage, ())]
        busy_s = reached = 0.0
        for span in sorted(spans, key=lambda span: span.start):
            busy_s += max(0.0, span.end - max(span.start, reached))
            reached = max(reached, span.end)
        return busy_s

    def _model_workers(self) -> dict[str, int]:
        pools = self.plan.pools if self.plan else ()
        return {stage: pool.size for pool in pools for stage in pool.stages}
