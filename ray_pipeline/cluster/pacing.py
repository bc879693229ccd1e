"""Ray Data's scheduler loops without a pause while its results wait for a slower consumer.

It then takes a whole core and, in a training worker, holds the GIL against the thread that feeds
the GPU.
"""

import time
from typing import Any

from ray.data._internal.execution.execution_callback import ExecutionCallback

REST_S = 0.01
MOST_RESTS = 5  # together, half of Ray's own wait for a running task


class Pacing(ExecutionCallback):  # type: ignore[misc]
    def on_execution_step(self, executor: Any) -> None:
        for _ in range(MOST_RESTS):
            time.sleep(REST_S)
            if executor._consumer_idling():  # no result is ready, so the consumer may be waiting
                return
