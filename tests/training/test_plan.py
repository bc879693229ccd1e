import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ray_pipeline.training.plan import Batching, ClipIndex, count_steps, plan_epoch, plan_steps
from ray_pipeline.training.preparation import batches_per_step
from ray_pipeline.training.settings import DataSettings, load_train_recipe


def made_up(*sizes, group=100):
    """Corpora of that many clips, each in one shard."""
    corpus = np.repeat(np.arange(len(sizes)), sizes).astype(np.int32)
    number = np.concatenate([np.arange(size) for size in sizes])
    seconds = np.random.default_rng(0).lognormal(1.8, 0.55, len(number)).clip(1, 30).astype("f")
    return ClipIndex((), corpus, number // group, number % group, corpus, seconds, number)


def clips_of(steps):
    return np.concatenate([batch.clips for step in steps for batch in step.batches])


@given(
    st.integers(1, 400), st.integers(1, 9), st.floats(5, 200), st.integers(1, 8), st.integers(0, 9)
)
def test_an_epoch_has_every_clip_once_in_full_steps_under_the_budget(
    size, lanes, batch_s, window, seed
):
    index = made_up(size, group=7)
    steps = plan_epoch(index, Batching(batch_s, lanes, window, (1.0,), seed), 0)
    seen = clips_of(steps)
    assert set(seen) == set(range(size))
    assert len(seen) == max(size, len(steps) * lanes)  # repeats only where batches are single clips
    for step in steps:
        assert len(step.batches) == lanes
        for clips in (batch.clips for batch in step.batches):
            assert len(clips) == 1 or len(clips) * index.seconds[clips].max() <= batch_s * 1.0001


def test_the_plan_follows_the_seed_and_the_epoch_alone():
    index = made_up(2000)
    first, again, later, other = (
        clips_of(plan_epoch(index, Batching(100, 4, 8, (1.0,), seed), epoch)).tolist()
        for seed, epoch in [(0, 0), (0, 0), (0, 1), (1, 0)]
    )
    assert first == again
    assert later != first != other


@given(st.integers(0, 30))
def test_a_plan_continues_from_any_position(done):
    index, batching = made_up(100), Batching(40, 2, 4, (1.0,), 0)
    whole = list(itertools.islice(plan_steps(index, batching), 40))
    rest = plan_steps(index, batching, whole[done].epoch, whole[done].number + 1)
    assert np.array_equal(clips_of(itertools.islice(rest, 39 - done)), clips_of(whole[done + 1 :]))


def test_steps_are_counted_up_to_the_limit():
    index, batching = made_up(100), Batching(40, 2, 4, (1.0,), 0)
    three_epochs = list(itertools.takewhile(lambda s: s.epoch < 3, plan_steps(index, batching)))
    assert count_steps(index, batching, 3, None) == len(three_epochs)
    assert count_steps(index, batching, 3, 5) == 5


def test_weights_are_passes_and_a_part_is_drawn_anew_each_epoch():
    index, batching = made_up(300, 2000), Batching(100, 2, 8, (2.0, 0.25), 0)
    first, second = (clips_of(plan_epoch(index, batching, epoch)) for epoch in (0, 1))
    assert (np.bincount(first)[:300] == 2).all()
    assert len(set(first[first >= 300])) == (first >= 300).sum() == 500
    assert set(first) != set(second)


def test_the_padded_family_pads_little_and_reads_a_row_group_about_once():
    data, index = load_train_recipe("fastconformer").data, made_up(100_000)
    lanes = batches_per_step(data, 8, on_gpu=True)
    steps = plan_epoch(
        index, Batching(data.step_s / lanes, lanes, data.window_batches, (1.0,), 0), 0
    )
    batches = [(lane, batch) for step in steps for lane, batch in enumerate(step.batches)]
    padded = sum(len(batch.clips) * index.seconds[batch.clips].max() for _, batch in batches)
    assert 1 - index.seconds.sum() / padded < 0.05
    reads = {(lane, b.window, group) for lane, b in batches for group in index.row_group[b.clips]}
    assert len(reads) < 1.25 * 1000


@pytest.mark.parametrize(("workers", "parts"), [(1, 4), (2, 4), (3, 6), (8, 8), (32, 32)])
def test_the_global_batch_divides_evenly_among_the_first_workers(workers, parts):
    assert batches_per_step(DataSettings(), workers, on_gpu=True) == parts
