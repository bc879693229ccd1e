import numpy as np
import pytest
from scipy import stats

from ray_pipeline.scoring.intervals import bootstrap_interval, sign_flip_p_value
from ray_pipeline.scoring.rates import score_utterances
from ray_pipeline.scoring.scores import compare


def test_the_interval_is_scipys():
    rng = np.random.default_rng(0)
    words = rng.integers(3, 20, 300)
    errors = rng.binomial(words, 0.2)
    theirs = stats.bootstrap(
        (errors, words),
        lambda e, w, axis: e.sum(axis) / w.sum(axis),
        paired=True,
        method="percentile",
        rng=1,
    ).confidence_interval
    ours = bootstrap_interval(errors, words, resamples=10_000)
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs), abs=0.001)


def test_only_drawing_whole_speakers_covers_the_true_rate():
    rng = np.random.default_rng(0)
    speakers, words = np.repeat(np.arange(40), 20), np.full(800, 10)
    covered = np.zeros(2)
    for seed in range(100):
        errors = rng.binomial(words, rng.uniform(0, 0.4, 40)[speakers])
        for column, groups in enumerate((speakers.tolist(), None)):
            interval = bootstrap_interval(errors, words, groups, resamples=200, seed=seed)
            covered[column] += interval.low <= 0.2 <= interval.high
    assert covered[0] >= 88
    assert covered[1] <= 70


@pytest.mark.parametrize("groups", [["a"] * 4, [None] * 4])
def test_without_two_speakers_utterances_are_drawn(groups):
    errors, words = [0, 1, 5, 2], [5] * 4
    assert bootstrap_interval(errors, words, groups) == bootstrap_interval(errors, words)


def test_the_p_value_is_that_of_the_exact_permutation_test():
    differences = np.array([3.0, 1, -1, 2, 0, 4, -2, 1, 2])
    exact = stats.permutation_test((differences,), np.sum, permutation_type="samples").pvalue
    assert sign_flip_p_value(differences, 20_000, seed=0) == pytest.approx(exact, abs=0.01)


def test_a_paired_test_finds_a_steady_gain_that_overlapping_intervals_hide():
    references = ["a b c d e f g h i j"] * 30
    better = [" ".join("abcdefghij"[: 1 + n % 10]) for n in range(30)]
    first = score_utterances(references, better)
    second = score_utterances(references, [text[2:] for text in better])
    gain = compare(first, second)
    assert (gain.wer_difference, gain.interval.high) == pytest.approx((-0.1, -0.1))
    assert gain.p_value < 0.01
    assert compare(first, second, ["Ana", "Ion"] * 15).p_value > 0.4  # two people prove little
    assert compare(first, first).p_value == 1
