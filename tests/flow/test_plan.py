import pytest
from hypothesis import given
from hypothesis import strategies as st

from ray_pipeline.errors import UsageError
from ray_pipeline.flow.packs import Work, grouped
from ray_pipeline.flow.plan import Node, plan_pools
from ray_pipeline.flow.pools import pool_options
from ray_pipeline.recipes.resources import ResourceSettings
from ray_pipeline.records import Recording

STAGES = ["diarize", "transcribe", "validate"]
nodes = st.builds(Node, st.integers(1, 128), st.sampled_from([0, 1, 4, 8]), st.integers(2, 512))


def test_two_cpus_hold_every_model_and_each_may_use_both():
    (pool,) = plan_pools([Node(2)], STAGES).pools
    assert (pool.stages, pool.size, pool.threads) == (tuple(STAGES), 1, 2)


def test_one_gpu_is_shared():
    pools = plan_pools([Node(8, gpus=1)], STAGES).pools
    assert [pool.gpus for pool in pools] == [0.33] * 3


def test_every_gpu_of_many_gets_the_same_workers():
    (pool,) = plan_pools([Node(0), Node(16), *[Node(48, gpus=4)] * 2], STAGES).pools
    assert (pool.stages, pool.size, pool.gpus) == (tuple(STAGES), 16, 0.5)


def test_a_worker_that_was_given_no_gpu_sees_none(monkeypatch):
    monkeypatch.setattr("ray.cluster_resources", lambda: {"CPU": 8, "GPU": 1})
    (pool,) = plan_pools([Node(8, gpus=1)], ["transcribe"], ResourceSettings(gpus=0)).pools
    assert pool_options(pool)["runtime_env"] == {"env_vars": {"CUDA_VISIBLE_DEVICES": ""}}


def test_memory_limits_the_copies_of_a_model():
    (pool,) = plan_pools([Node(64, memory_gb=17)], STAGES).pools
    assert pool.size == 2


@pytest.mark.parametrize(
    ("capacity", "settings", "why"),
    [
        ([Node(0)], {}, "no node with a CPU"),
        ([Node(8, gpus=1)], {"min_workers": 2}, "8 CPUs and 1 GPUs hold 1"),
        ([Node(1, gpus=8)], {"workers_per_gpu": 8}, "cannot hold 64 model workers"),
    ],
)
def test_what_cannot_fit_is_refused_with_the_reason(capacity, settings, why):
    with pytest.raises(UsageError, match=why):
        plan_pools(capacity, STAGES, ResourceSettings(**settings))


@given(st.lists(nodes, min_size=1, max_size=20), st.integers(1, 3))
def test_a_plan_always_leaves_room_to_decode_and_commit(capacity, stages):
    plan = plan_pools(capacity, STAGES[:stages])
    reserved = sum(pool.size * pool.cpus for pool in plan.pools)
    assert reserved + (plan.decoders + 1) * plan.task_cpus <= sum(n.cpus for n in capacity) + 1e-9
    assert sum(pool.size * pool.gpus for pool in plan.pools) <= sum(n.gpus for n in capacity)
    assert [stage for pool in plan.pools for stage in pool.stages] == STAGES[:stages]


@given(st.lists(st.tuples(st.floats(0.1, 5000), st.booleans()), max_size=40))
def test_grouping_loses_no_recording_and_keeps_suspects_apart(drawn):
    work = [
        Work(Recording(str(i), str(i), "s", duration=seconds), alone=alone)
        for i, (seconds, alone) in enumerate(drawn)
    ]
    groups = grouped(work, pack_s=600)
    assert sorted(int(each.recording.id) for g in groups for each in g) == list(range(len(work)))
    for group in (group for group in groups if len(group) > 1):
        assert sum(each.seconds for each in group) <= 600
        assert not any(each.alone for each in group)
