import time

from ray_pipeline.cluster.session import configure_ray_data


def test_the_scheduler_rests_while_results_wait_for_a_slow_consumer(local_ray, monkeypatch):
    import ray.data
    from ray.data._internal.execution.streaming_executor import StreamingExecutor

    from ray_pipeline.cluster.pacing import REST_S

    steps = []
    monkeypatch.setattr(StreamingExecutor, "update_metrics", lambda *_: steps.append(1))
    configure_ray_data()
    source = ray.data.range(8, override_num_blocks=8)
    source.context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(
        object_store_memory=1
    )
    batches = iter(source.map_batches(lambda b: b).iter_batches(batch_size=1, prefetch_batches=0))
    next(batches)
    time.sleep(1)  # for the next result to arrive
    before, started = len(steps), time.monotonic()
    time.sleep(1)
    assert 0 < len(steps) - before <= (time.monotonic() - started) / REST_S + 2
    assert len(list(batches)) == 7
