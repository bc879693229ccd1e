from hypothesis import given
from hypothesis import strategies as st

from ray_pipeline.text.align import align_words, pair_up, similarity

words = st.lists(st.text("abc", min_size=1, max_size=3), max_size=12)


def test_similar_spellings_pair_up():
    pairs = align_words(["vine", "acasă"], ["vine", "acasa", "azi", "el"])
    assert pairs == [(0, 0), (1, 1), (None, 2), (None, 3)]
    assert align_words(["ieri", "plecăm"], ["plecam"]) == [(0, None), (1, 0)]


def test_an_equal_word_is_not_given_up_for_two_swaps():
    assert align_words(["x", "da"], ["da", "y"]) == [(0, None), (1, 0), (None, 1)]


@given(words, words)
def test_every_word_appears_once_and_in_order(a, b):
    for pairs in (align_words(a, b), pair_up(a, b)):
        assert [i for i, _ in pairs if i is not None] == list(range(len(a)))
        assert [j for _, j in pairs if j is not None] == list(range(len(b)))
        assert (None, None) not in pairs
    assert len(pair_up(a, b)) == max(len(a), len(b))


def test_long_unrelated_texts_are_still_aligned():
    a, b = [f"a{n}" for n in range(3000)], [f"b{n}" for n in range(2000)]
    assert len(align_words(a, b)) == 3000


def test_similarity_is_one_minus_distance_over_the_longer_length():
    assert similarity("casă", "casa") == 0.75
    assert similarity("", "") == 1
    assert similarity("", "a") == 0
