from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ray_pipeline.asr.protocol import Utterance
from ray_pipeline.asr.windows import (
    Part,
    parts_of,
    render,
    window_duration,
    windows_apart,
    windows_in_order,
    windows_packed,
    words_by_part,
)
from ray_pipeline.records import SAMPLE_RATE, Span, Word


@st.composite
def utterances(draw):
    pairs = draw(st.lists(st.tuples(st.floats(0.05, 3), st.floats(0.2, 25)), max_size=5))
    edges = np.cumsum([0, *(seconds for pair in pairs for seconds in pair)])
    samples = np.full(int((edges[-1] + 0.5) * SAMPLE_RATE), 0.5, np.float32)
    return Utterance(samples, tuple(map(Span, edges[1::2], edges[2::2])))


@settings(max_examples=30)
@given(st.lists(utterances(), max_size=4))
def test_windows_hold_all_speech_once_and_never_overflow(heard):
    parts = parts_of(heard, 10)
    for index, utterance in enumerate(heard):
        own = [part for part in parts if part.utterance == index]
        assert all(a.end <= b.start + 1e-9 for a, b in pairwise(own))
        for span in utterance.speech:
            covered = sum(max(0, min(p.end, span.end) - max(p.start, span.start)) for p in own)
            assert covered == pytest.approx(span.duration)
    for planner in (windows_in_order, windows_apart, windows_packed):
        windows = planner(parts, 10)
        placed = [part for window in windows for part in window]
        assert sorted(placed, key=lambda part: (part.utterance, part.start)) == parts
        assert all(len(render(window, heard)) <= 10 * SAMPLE_RATE for window in windows)


def test_short_clips_fill_their_windows():
    lengths = np.random.default_rng(0).uniform(1, 12, 200)
    windows = windows_packed([Part(i, 0, seconds) for i, seconds in enumerate(lengths)], 30)
    assert np.mean([window_duration(window) for window in windows]) > 29


def test_long_speech_is_divided_at_its_quietest():
    samples = np.random.default_rng(0).normal(0, 0.1, 40 * SAMPLE_RATE).astype(np.float32)
    samples[25 * SAMPLE_RATE :][: SAMPLE_RATE // 5] = 0
    first, second = parts_of([Utterance(samples)], 30)
    assert first.end == second.start == pytest.approx(25.1, abs=0.02)


def test_words_return_to_their_own_recording_and_time():
    one, other = Part(0, 10, 12), Part(1, 50, 52)
    found = words_by_part((one, other), [Word("unu", 0.5, 1.5), Word("doi", 1.5, 3.0)])
    assert found == {one: [Word("unu", 10.5, 11.5)], other: [Word("doi", 50, pytest.approx(50.7))]}
