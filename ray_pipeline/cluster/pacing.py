"""Ray Data's scheduler loops without a pause whenever it has no running task to wait for.

That is while models load, and while decoded audio waits for a slower consumer. It then takes a
whole core and, in a training worker, holds the GIL against the thread that feeds the GPU.
"""

import time

from ray.data._internal.execution.execution_callback import ExecutionCallback

SHORTEST_STEP_S = 0.05  # half of Ray's own wait for a running task


class Pacing(ExecutionCallback):  # type: ignore[misc]
    _next_step_at = 0.0

    def on_execution_step(self, executor: object) -> None:
        time.sleep(max(0.0, self._next_step_at - time.monotonic()))
        self._next_step_at = time.monotonic() + SHORTEST_STEP_S
