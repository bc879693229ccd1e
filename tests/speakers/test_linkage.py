import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist

from ray_pipeline.speakers import linkage as ours
from ray_pipeline.speakers.ensemble import joined
from ray_pipeline.speakers.settings import SpeakerSettings
from ray_pipeline.speakers.vectors import unit

SCALED = SpeakerSettings(scaled_threshold=0.25)


def voices(truth, noise=0.5, dimension=64, seed=0):
    random = np.random.default_rng(seed)
    centres = random.standard_normal((max(truth) + 1, dimension), np.float32)
    return unit(centres[truth] + noise * random.standard_normal((len(truth), dimension), "f"))


def groups(labels):
    return {frozenset(np.flatnonzero(np.asarray(labels) == label)) for label in set(labels)}


def linked(vectors, cut, **options):
    return groups(ours.average_linkage(vectors, np.ones(len(vectors), "f"), cut, **options))


def by_scipy(distances, cut):
    return groups(fcluster(linkage(distances, "average"), cut, "distance"))


@settings(max_examples=40)
@given(st.integers(2, 80), st.floats(0.05, 1.2), st.integers(0, 99))
def test_linkage_equals_scipys(count, cut, seed):
    vectors = voices(np.arange(count) % 5, noise=1, dimension=6, seed=seed)
    assert linked(vectors, cut) == by_scipy(pdist(vectors, "cosine"), cut)


@pytest.mark.parametrize("seed", range(5))
def test_merging_nearest_neighbours_without_a_matrix_is_exact(monkeypatch, seed):
    monkeypatch.setattr(ours, "_cells", lambda *_: [])  # no thinning, which is approximate
    vectors = voices(np.arange(200) % 9, noise=1, dimension=8, seed=seed)
    assert linked(vectors, 0.4, cell=8) == by_scipy(pdist(vectors, "cosine"), 0.4)


def test_many_times_more_voices_than_a_matrix_holds_are_linked():
    truth = np.random.default_rng(1).integers(150, size=3000)
    assert linked(voices(truth), 0.5, cell=64) == groups(truth)


@pytest.mark.parametrize("cell", [8, 4096])
def test_identical_voices_are_one_speaker(cell):
    assert len(linked(voices([0] * 50, noise=0), 0.1, cell=cell)) == 1


def test_a_weight_counts_as_that_many_copies():
    vectors = voices(np.arange(30) % 4, noise=1, dimension=5)
    weights = np.arange(30) % 3 + 1
    copies = np.repeat(np.arange(30), weights)
    expected = {frozenset(copies[list(rows)]) for rows in linked(vectors[copies], 0.4)}
    assert groups(ours.average_linkage(vectors, weights.astype("f"), 0.4)) == expected


def test_linking_within_recordings_first_still_joins_them():
    truth = np.arange(120) % 7
    assert linked(voices(truth), 0.5, first_within=np.arange(120) // 20) == groups(truth)


@pytest.mark.parametrize("seed", range(5))
def test_the_ensemble_equals_averaging_min_max_scaled_matrices(seed):
    truth = np.arange(60) % 6
    by_model = [voices(truth, 0.9, 12, seed), unit(np.abs(voices(truth, 0.6, 20, seed + 9)))]
    distances = [pdist(vectors, "cosine") for vectors in by_model]
    averaged = np.mean([(d - d.min()) / np.ptp(d) for d in distances], axis=0)
    unguarded = SpeakerSettings(scaled_threshold=0.25, same_distance=0, max_distance=2)
    assert linked(*joined(by_model, unguarded)) == by_scipy(averaged, 0.25)


@pytest.mark.parametrize("truth", [[0], [0, 0], [0, 1], [0] * 30, [0, 1, 2, 3]])
def test_scaling_neither_splits_one_narrator_nor_joins_strangers(truth):
    by_model = [voices(truth, seed=1), voices(truth, seed=2)]
    assert linked(*joined(by_model, SCALED)) == groups(truth)
