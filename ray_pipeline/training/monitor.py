"""What the first worker tells the user and TensorBoard."""

import logging
import time
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from ray_pipeline.corpus.wording import span
from ray_pipeline.storage import Location
from ray_pipeline.training.folder import Progress, Score, Start, Totals

TELL_EVERY_S = 30.0
STEPS_BEFORE_PROJECTION = 3  # the first of them compiles and waits for data, and is not counted
logger = logging.getLogger(__name__)


class Monitor:
    def __init__(self, out: Location, scratch: Path, start: Start, first_step: int) -> None:
        self._logs, self._start, self._first_step = out / "logs", start, first_step
        self._local = Path(self._logs.path) if out.is_local else scratch / "logs"
        # Steps that were logged after the last checkpoint are run again, and replace the old ones.
        self._board = SummaryWriter(str(self._local), purge_step=first_step + 1, flush_secs=30)
        self._recent, self._losses = Totals(), list[float]()
        self._told_at = 0.0

    def step(self, progress: Progress, took: Totals, loss: float, norm: float, rate: float) -> None:
        scalars = {
            "train/loss": loss,
            "train/gradient_norm": norm,
            "train/learning_rate": rate,
            "speed/audio_s_per_s": took.speed,
            "speed/padding": took.padding,
            "speed/waiting_for_data": took.waiting,
        }
        for name, value in scalars.items():
            self._board.add_scalar(name, value, progress.step)
        done = progress.step - self._first_step
        if done > 1:
            self._recent.add(took)
            self._losses.append(loss)
        if done >= STEPS_BEFORE_PROJECTION and time.time() - self._told_at >= TELL_EVERY_S:
            self._tell(progress)

    def _tell(self, progress: Progress) -> None:
        recent, steps = self._recent, len(self._losses)
        left_s = (self._start.steps - progress.step) * recent.training_s / steps
        logger.info(
            f"Step {progress.step:,} of {self._start.steps:,} (epoch {progress.epoch + 1}): "
            f"loss {sum(self._losses) / steps:.3f}, {recent.speed:,.1f} audio s/s, "
            f"padding {recent.padding:.1%}, waiting for data {recent.waiting:.1%}, "
            f"about {span(left_s)} left"
        )
        self._recent, self._losses, self._told_at = Totals(), [], time.time()

    def score(self, score: Score, is_best: bool) -> None:
        self._board.add_scalar("validation/wer", score.wer, score.step)
        self._board.add_scalar("validation/cer", score.cer, score.step)
        logger.info(
            f"Step {score.step:,}: validation WER {score.wer:.1%}, CER {score.cer:.1%}"
            + (" (best so far)" if is_best else "")
        )

    def flush(self) -> None:
        self._board.flush()
        for file in [] if self._logs.is_local else Location.of(self._local).files():
            file.copy_to(self._logs / file.name)

    def close(self) -> None:
        self.flush()
        self._board.close()
