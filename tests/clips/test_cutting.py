from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.edges import edge_check
from benchmarks.recordings import manifest
from ray_pipeline.clips.cutting import cut
from ray_pipeline.clips.settings import ClipSettings
from ray_pipeline.corpus.settings import FilterSettings
from ray_pipeline.records import SAMPLE_RATE, Piece, Reason, Sound, Span, Turn, Word

START = 100.0
QUIET_DB = FilterSettings().min_edge_db


def piece(*script, early_s=0.0, lead_s=0.5, tail_s=0.5, **more):
    """Words are 0.4 s of loud noise each; a number is a pause of that many seconds."""
    time, words, speech = START + lead_s, [], []
    for item in script:
        if isinstance(item, float):
            time += item
            continue
        for _ in item.split():
            words.append(Span(time, time + 0.4))
            joins = speech and time - speech[-1].end < 0.2
            speech.append(Span(speech.pop().start if joins else time, time + 0.4))
            time += 0.4
    pcm = np.random.default_rng(0).normal(0, 5, round((time + tail_s - START) * SAMPLE_RATE))
    for span in words:
        pcm[
            round((span.start - START) * SAMPLE_RATE) : round((span.end - START) * SAMPLE_RATE)
        ] *= 600
    texts = [text for item in script if isinstance(item, str) for text in item.split()]
    timed = [Word(t, s.start - early_s, s.end - early_s) for t, s in zip(texts, words, strict=True)]
    sound = Sound(pcm.astype(np.int16), SAMPLE_RATE)
    return Piece("r", 0, START, time + tail_s, sound, tuple(speech), words=tuple(timed), **more)


def clips(heard, **changes):
    return cut(heard, ClipSettings(**changes), "ro").clips


def texts(heard, **changes):
    return [clip.text for clip in clips(heard, **changes)]


@pytest.mark.parametrize("early_s", [0.0, 0.25])
def test_sentences_are_cut_in_their_pauses_even_when_word_times_come_early(early_s):
    first, second = clips(piece("Vă mulțumesc mult.", 0.6, "A venit acasă.", early_s=early_s))
    assert (first.text, second.text) == ("Vă mulțumesc mult.", "A venit acasă.")
    edges = [first.start, first.end, second.start, second.end]
    assert edges == pytest.approx([100.35, 101.85, 102.15, 103.65], abs=0.06)


def test_an_abbreviation_ends_no_clip():
    assert len(clips(piece("A vorbit ieri prof.", 0.3, "Ionescu de la Iași."))) == 1


def test_sentences_with_no_quiet_between_them_stay_together():
    assert len(clips(piece("Am votat legea. Nu a trecut."))) == 1
    assert len(clips(piece("Am votat legea.", 0.18, "Nu a trecut."))) == 2


def test_a_short_sentence_joins_its_neighbour():
    assert texts(piece("Da.", 0.4, "Am votat legea.")) == ["Da. Am votat legea."]


def test_text_with_no_punctuation_is_cut_at_pauses():
    heard = piece("unu doi trei", 0.25, "patru cinci", 0.5, "șase șapte opt")
    assert texts(heard) == ["unu doi trei patru cinci", "șase șapte opt"]


def test_a_long_sentence_is_cut_at_its_best_pause():
    heard = piece("vorbă " * 10, 0.25, "vorbă " * 10, 0.5, "vorbă " * 14 + "gata.")
    assert [len(clip.words) for clip in clips(heard, max_s=12)] == [20, 15]


def test_no_clip_spans_a_change_of_speaker():
    turns = (Turn(100.5, 101.7, 0), Turn(102.0, 103.2, 1))
    heard = piece("dar eu cred", 0.3, "nu este adevărat.", turns=turns)
    assert texts(heard) == ["dar eu cred", "nu este adevărat."]


@pytest.mark.parametrize("cut_off", [{"lead_s": 0.0}, {"tail_s": 0.0}])
def test_speech_that_the_recording_cuts_off_has_a_loud_edge(cut_off):
    assert clips(piece("Am votat legea.", **cut_off))[0].edge_db < QUIET_DB
    assert clips(piece("Am votat legea."))[0].edge_db > QUIET_DB


def test_foreign_speech_is_a_rejected_clip():
    heard = piece("Am votat legea.", tail_s=6.0, foreign=(Span(103.0, 107.0),))
    assert [clip.reason for clip in clips(heard)] == [None, Reason.OTHER_LANGUAGE]


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(["da", "Nu.", "bine,", "x " * 12, 0.1, 0.3, 0.6, 2.0]), max_size=30),
    st.sampled_from([-0.3, 0.0, 0.3]),
    st.sampled_from(["sentences", "turns"]),
)
def test_every_word_is_in_one_clip_and_clips_keep_their_bounds(script, early_s, mode):
    heard = piece(*script, early_s=early_s)
    made = clips(heard, max_s=6, cut=mode)
    assert [w.text for clip in made for w in clip.words] == [w.text for w in heard.words]
    edges = [heard.start, *(time for clip in made for time in (clip.start, clip.end)), heard.end]
    assert all(a <= b + 1e-6 for a, b in pairwise(edges))
    assert all(clip.end - clip.start <= 6 for clip in made)


@pytest.mark.parametrize("name", ["ro-commonvoice", "en-audiobook"])
def test_real_clips_that_lost_200_ms_are_caught(shared, name):
    passed = edge_check(manifest(shared / "data" / name), QUIET_DB)
    assert passed["cut_passed"] <= 0.05
    assert passed["intact_passed"] >= 0.9
