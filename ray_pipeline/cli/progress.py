"""One line of progress: redrawn on a terminal, repeated now and then in a log."""

import contextlib
import logging
import sys
from collections.abc import Iterator

from ray_pipeline.corpus.wording import span
from ray_pipeline.flow.progress import OnProgress, Progress

LOG_EVERY_S = 30.0


def describe(progress: Progress) -> str:
    digits = 2 if progress.total_s < 36_000 else 1
    hours = f"{progress.done_s / 3600:.{digits}f} of {progress.total_s / 3600:.{digits}f} h"
    if progress.left_s is None:
        return f"{hours}, working on the first audio for {span(progress.elapsed_s)}"
    return f"{hours}, {progress.speed:,.1f}x real time, {span(progress.left_s)} left"


@contextlib.contextmanager
def progress_display() -> Iterator[OnProgress]:
    with _bar() if sys.stderr.isatty() else contextlib.nullcontext(_log_lines()) as show:
        yield show


def _log_lines() -> OnProgress:
    shown_at = 0.0

    def show(progress: Progress) -> None:
        nonlocal shown_at
        if progress.elapsed_s - shown_at >= LOG_EVERY_S:
            shown_at = progress.elapsed_s
            print(describe(progress), file=sys.stderr, flush=True)

    return show


@contextlib.contextmanager
def _bar() -> Iterator[OnProgress]:
    from rich import progress as rich
    from rich.console import Console

    columns = (rich.SpinnerColumn(), rich.BarColumn(), rich.TextColumn("{task.description}"))
    display = rich.Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=4
    )
    task = display.add_task("")
    handlers = logging.getLogger("ray_pipeline").handlers
    streams = [handler for handler in handlers if isinstance(handler, logging.StreamHandler)]

    def follow_stderr() -> None:
        for handler in streams:  # while the bar shows, rich puts what is printed above it
            handler.setStream(sys.stderr)

    def show(progress: Progress) -> None:
        display.update(
            task, completed=progress.done_s, total=progress.total_s, description=describe(progress)
        )
        display.start()
        follow_stderr()

    try:
        yield show
    finally:
        display.stop()
        follow_stderr()
