import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ray_pipeline.corpus.settings import SplitSettings
from ray_pipeline.corpus.splits import TEST, TRAIN, VALIDATION, Candidates, Published, assign_splits
from ray_pipeline.corpus.verdicts import NONE

DEFAULTS = SplitSettings()


def hashes(numbers):
    return np.asarray(numbers, np.uint64) * np.uint64(0xD6E8FEB86659FD93)


def candidates(texts, speakers=0, seconds=5.0, declared=NONE, excluded=False, ids=None):
    def column(values, kind):
        return np.broadcast_to(np.asarray(values, kind), len(texts))

    return Candidates(
        hashes(texts),
        hashes(range(len(texts)) if ids is None else ids),
        column(seconds, float),
        column(speakers, np.int64),
        column(declared, np.int8),
        column(excluded, bool),
    )


def first(clips, count):
    return Candidates(*(column[:count] for column in vars(clips).values()))


def split_and_remember(clips, published=None, settings=DEFAULTS):
    published = published or Published()
    split = assign_splits(clips, published, settings)
    kept = split != NONE
    return split, published.extended(clips.text_hash[kept], clips.id_hash[kept], split[kept])


def shares(clips, split):
    return np.bincount(split, clips.seconds, 3) / clips.seconds.sum()


def in_several_splits(groups, split):
    pairs = {(group, where) for group, where in zip(groups, split, strict=True) if where != NONE}
    return len(pairs) - len({group for group, _ in pairs})


def large(seed, speakers, repeated=0.05, count=12_000):
    rng = np.random.default_rng(seed)
    texts = np.where(
        rng.random(count) < repeated, rng.integers(30, size=count), 100 + np.arange(count)
    )
    party = np.sort((speakers ** rng.random(count // 20)).astype(int)).repeat(20)
    return candidates(texts, party, rng.uniform(1, 20, count))


rows = st.tuples(st.integers(0, 25), st.integers(0, 4), st.floats(0.5, 80))
marked = st.tuples(rows, st.sampled_from([NONE] * 6 + [TRAIN, VALIDATION, TEST]))


@given(
    st.lists(marked, min_size=1, max_size=60), st.sets(st.integers(0, 25), max_size=4), st.data()
)
def test_no_transcript_is_ever_in_two_splits(clips, excluded, data):
    plain, declared = zip(*clips, strict=True)
    texts, speakers, seconds = zip(*plain, strict=True)
    whole = candidates(texts, speakers, seconds, declared, [t in excluded for t in texts])
    _, published = split_and_remember(first(whole, data.draw(st.integers(0, len(texts)))))
    split, _ = split_and_remember(whole, published)
    assert in_several_splits(texts, split) == 0
    assert (split[whole.declared == TEST] == TEST).all()
    assert set(split[whole.excluded]) <= {NONE, TEST}


@given(st.lists(rows, min_size=1, max_size=60), st.lists(st.integers(0, 60), max_size=4))
def test_splits_hold_still_as_the_corpus_grows(clips, sizes):
    whole = candidates(*zip(*clips, strict=True))
    before, published = np.empty(0), None
    for size in [*sorted(sizes), len(clips)]:
        split, published = split_and_remember(first(whole, size), published)
        assert NONE not in split
        assert split[: len(before)].tolist() == before[: len(split)].tolist()
        before = split


@given(st.lists(rows, min_size=1, max_size=40))
@example([(0, 0, 17.0), (1, 0, 1.0), (2, 0, 1.0)])
def test_a_small_corpus_gets_as_many_splits_as_it_has_transcripts(clips):
    whole = candidates(*zip(*clips, strict=True))
    split, _ = split_and_remember(whole)
    distinct = len(set(whole.text_hash))
    assert set(split) == set([TRAIN, TEST, VALIDATION][:distinct])


@pytest.mark.parametrize("speakers", [1, 3, 21, 500])
@pytest.mark.parametrize("repeated", [0, 0.05, 0.6])
@pytest.mark.parametrize("steps", [[12_000], [300, 4000, 11_000, 12_000]])
def test_a_large_corpus_is_within_two_points_of_its_shares(speakers, repeated, steps):
    clips, published = large(speakers, speakers, repeated), None
    for size in steps:
        split, published = split_and_remember(first(clips, size), published)
    assert shares(clips, split) == pytest.approx([0.8, 0.1, 0.1], abs=0.02)


def test_shares_are_met_when_everyone_reads_the_same_sentences():
    clips = candidates(np.tile(np.arange(700), 17), np.arange(17).repeat(700))
    split, _ = split_and_remember(clips)
    assert shares(clips, split) == pytest.approx([0.8, 0.1, 0.1], abs=0.02)
    assert in_several_splits(clips.text_hash, split) == 0


@pytest.mark.parametrize("seed", range(5))
def test_with_many_speakers_none_is_in_two_splits(seed):
    clips = large(seed, 100, repeated=0)
    assert in_several_splits(clips.party, split_and_remember(clips)[0]) == 0


def test_speakers_who_read_the_same_text_go_together():
    speakers = np.arange(40).repeat(300)
    clips = candidates(speakers // 2 * 1000 + np.tile(np.arange(300), 40), speakers)
    assert in_several_splits(speakers, split_and_remember(clips)[0]) == 0


def test_with_few_speakers_only_one_is_divided():
    speakers = np.repeat([0, 1, 2], [5000, 4000, 3000])
    split, _ = split_and_remember(candidates(np.arange(12_000), speakers))
    assert len(set(speakers[split != TRAIN])) == 1


def test_new_recordings_follow_their_speakers():
    clips = candidates(np.arange(12_000), np.tile(np.arange(50).repeat(120), 2))
    _, published = split_and_remember(first(clips, 6000))
    assert in_several_splits(clips.party, split_and_remember(clips, published)[0]) == 0


def test_sentences_said_again_and_again_go_to_train():
    clips = large(0, 21)
    split, _ = split_and_remember(clips)
    assert set(split[np.isin(clips.text_hash, hashes(range(30)))]) == {TRAIN}


def test_hour_caps_are_never_passed_and_nearly_reached():
    clips = large(0, 21)
    settings = SplitSettings(max_test_hours=1, max_validation_hours=0.5)
    hours = np.bincount(split_and_remember(clips, settings=settings)[0], clips.seconds) / 3600
    assert 0.9 <= hours[TEST] <= 1
    assert 0.45 <= hours[VALIDATION] <= 0.5


def test_a_share_of_zero_leaves_that_split_out():
    split, _ = split_and_remember(large(0, 21), settings=SplitSettings(validation=0))
    assert set(split) == {TRAIN, TEST}


def test_another_seed_draws_other_speakers():
    clips = large(0, 100)
    drawn = [split_and_remember(clips, settings=SplitSettings(seed=n))[0] for n in (0, 1)]
    assert set(clips.party[drawn[0] == TEST]) != set(clips.party[drawn[1] == TEST])


def test_a_relabelled_clip_stays_in_its_split():
    before, published = split_and_remember(candidates(np.arange(100)))
    after, _ = split_and_remember(candidates(np.arange(100) + 1000), published)
    assert after.tolist() == before.tolist()


def test_a_declared_test_set_takes_no_other_clip_and_its_transcripts_leave_train():
    clips = candidates([0, 0, 0, *range(1, 50)], declared=[TEST, TRAIN] + [NONE] * 50)
    split, _ = split_and_remember(clips)
    assert split[:3].tolist() == [TEST, NONE, NONE]
    assert set(split[3:]) == {TRAIN, VALIDATION}
    as_given, _ = split_and_remember(clips, settings=SplitSettings(keep_declared=True))
    assert as_given[:3].tolist() == [TEST, TRAIN, NONE]
