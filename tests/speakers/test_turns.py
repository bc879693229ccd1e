import pytest
from hypothesis import given
from hypothesis import strategies as st

from ray_pipeline.records import Clip, Piece, Span, Turn
from ray_pipeline.speakers.attribution import attribute
from ray_pipeline.speakers.spans import middle, phrases, spoken_alone

TURNS = st.lists(
    st.builds(lambda at, length: Turn(at, at + length, 0), st.integers(0, 40), st.integers(1, 9))
)


def attributed(start, end, *turns):
    return attribute(Piece("r", 0, 0, 60, turns=turns, clips=(Clip(start, end, "a"),))).clips[0]


def seconds(spans):
    return {second for span in spans for second in range(span.start, span.end)}


def test_a_clip_gets_the_voice_that_speaks_most_and_the_share_of_others():
    clip = attributed(10, 20, Turn(0, 12, 0), Turn(9, 21, 1), Turn(11, 13, 2))
    assert (clip.voice, clip.overlap) == (1, pytest.approx(0.3))


def test_a_clip_is_as_similar_as_its_least_similar_stretch():
    turns = Turn(0, 6, 0, 0.9), Turn(6, 12, 0, 0.1)
    assert attributed(0, 8, *turns).voice_similarity == 0.1
    assert attributed(0, 6.2, *turns).voice_similarity == 0.9  # a margin is not the next stretch


def test_a_clip_in_which_nobody_was_heard_gets_no_voice():
    assert attributed(30, 33, Turn(0, 6, 0, 0.9)) == Clip(30, 33, "a")


@given(TURNS, TURNS)
def test_speech_alone_is_what_no_other_turn_covers(own, others):
    assert seconds(spoken_alone(own, others)) == seconds(own) - seconds(others)


@given(TURNS, st.integers(1, 30))
def test_the_middle_has_the_wanted_length_or_all_there_is(turns, wanted):
    spans = spoken_alone(turns, [])
    assert sum(s.duration for s in middle(spans, wanted)) == min(wanted, len(seconds(spans)))


def test_the_middle_does_not_count_pauses():
    assert middle([Span(0, 4), Span(50, 52), Span(60, 64)], 4) == [
        Span(3, 4),
        Span(50, 52),
        Span(60, 61),
    ]


def test_short_speech_joins_a_close_neighbour_only():
    speech = [Span(0, 0.5), Span(0.8, 4), Span(4.3, 8), Span(10, 10.5)]
    assert phrases(speech) == [Span(0, 4), Span(4.3, 8), Span(10, 10.5)]
