from dataclasses import replace

import numpy as np
import pytest

from ray_pipeline.corpus.reading import open_corpus
from ray_pipeline.records import Word
from tests.corpus.made_up import GOOD, Build, clip, sentence


def reading(sentences, pace_seed, text_seed=0):
    """Two readers of one text keep the same mean pace, and differ word by word."""
    rng, now, clips = np.random.default_rng(pace_seed), 0.5, []
    for number in range(sentences):
        text, words = sentence([text_seed, number], 10), []
        for word in text.split():
            words.append(Word(word, now, now := now + rng.uniform(0.25, 0.45)))
        clips.append(replace(clip(text), start=words[0].start, end=now, words=tuple(words)))
        now += rng.uniform(0.3, 0.7)
    return clips


def heard_again(clips, start=0.5, jitter_s=0.04, mistakes=0.05):
    """The same audio in another encoding, starting at another time."""
    rng, shift = np.random.default_rng(9), start - clips[0].start
    return [
        replace(
            c,
            start=c.start + shift,
            end=c.end + shift,
            words=tuple(
                Word(
                    "ăă" if rng.random() < mistakes else w.text.capitalize(),
                    w.start + shift + rng.normal(0, jitter_s),
                    w.end + shift,
                )
                for w in c.words
            ),
        )
        for c in clips
    ]


def duplicates(tmp_path, recordings, **settings):
    """How many clips of each recording were rejected as duplicates."""
    build = Build(tmp_path)
    for name, clips in recordings.items():
        build.add(name, clips)
    build.publish(**settings)
    rows = open_corpus(tmp_path).metadata("rejected").to_pylist()
    lost = [row["recording"] for row in rows if row["reason"] == "duplicate"]
    return {name: count for name in recordings if (count := lost.count(f"/audio/{name}.wav"))}


@pytest.mark.parametrize("sentences", [4, 15, 100])
def test_a_re_encoded_recording_is_kept_once_in_its_better_encoding(tmp_path, sentences):
    original = reading(sentences, 1)
    dull = [replace(c, quality=replace(GOOD, bandwidth_hz=4000.0)) for c in heard_again(original)]
    assert duplicates(tmp_path, {"a": dull, "b": original}) == {"a": sentences}
    row = open_corpus(tmp_path).recordings().to_pylist()[0]
    assert (row["status"], row["reason"]) == ("rejected", "duplicate")
    assert row["warnings"] == ["repeats audio of /audio/b.wav"]


@pytest.mark.parametrize("part", [slice(30, 100), slice(0, 40), slice(40, 55)])
def test_a_trimmed_copy_gives_way_to_the_whole(tmp_path, part):
    whole = reading(100, 1)
    assert duplicates(tmp_path, {"a": heard_again(whole[part]), "b": whole}) == {
        "a": len(whole[part])
    }


def test_of_two_overlapping_parts_only_the_overlap_goes(tmp_path):
    whole = reading(200, 1)
    found = duplicates(tmp_path, {"a": whole[:130], "b": heard_again(whole[90:])})
    assert found == {"b": pytest.approx(40, abs=2)}


def test_many_copies_leave_one(tmp_path):
    whole = reading(40, 1)
    copies = {f"copy{n}": heard_again(whole[n:]) for n in range(1, 9)}
    assert duplicates(tmp_path, {"whole": whole, **copies}).keys() == copies.keys()


def test_a_shared_introduction_does_not_take_the_chapter_with_it(tmp_path):
    introduction = reading(12, 1)
    chapters = {
        name: introduction + heard_again(reading(count, count, count), start=60)
        for name, count in (("a", 90), ("b", 80))
    }
    assert duplicates(tmp_path, chapters) == {"b": pytest.approx(12, abs=2)}


@pytest.mark.parametrize("sentences", [1, 4, 15, 150])
def test_people_reading_the_same_text_are_not_duplicates(tmp_path, sentences):
    assert duplicates(tmp_path, {f"reader{n}": reading(sentences, n) for n in range(8)}) == {}


def test_recordings_declared_to_be_of_different_speakers_are_never_duplicates(tmp_path):
    build = Build(tmp_path)
    for name in ("Ana", "Ion"):
        build.add(name, reading(10, 1), speaker=name)
    assert build.publish().funnel.rejected == {}


def test_the_search_can_be_turned_off(tmp_path):
    same = reading(10, 1)
    assert duplicates(tmp_path, {"a": same, "b": same}, drop_duplicates=False) == {}
