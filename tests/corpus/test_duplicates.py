import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from ray_pipeline.audio.decode import load_samples
from ray_pipeline.corpus.reading import open_corpus
from ray_pipeline.flow.build import build as build_corpus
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


def heard_again(clips, start=0.5, jitter_s=0.02, mistakes=0.05):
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


def test_a_copy_is_found_when_each_sentence_has_its_own_grid_of_times(tmp_path):
    def on_grid(clips, seed):
        phases = np.random.default_rng(seed).uniform(0, 0.08, len(clips))
        return [
            replace(
                c, words=tuple(replace(w, start=w.start - (w.start + p) % 0.08) for w in c.words)
            )
            for c, p in zip(clips, phases, strict=True)
        ]

    whole = reading(400, 1)  # long enough for its anchors to be sampled
    part = heard_again(whole[200:230], jitter_s=0)
    assert duplicates(tmp_path, {"a": on_grid(part, 1), "b": on_grid(whole, 2)}) == {"a": 30}


def test_of_two_overlapping_parts_only_the_overlap_goes(tmp_path):
    whole = reading(200, 1)
    found = duplicates(tmp_path, {"a": whole[:130], "b": heard_again(whole[90:])})
    assert found == {"b": pytest.approx(40, abs=2)}


def test_a_phrase_that_a_recording_repeats_does_not_hide_its_copy(tmp_path):
    def saying(text, c):
        return replace(
            c, words=tuple(replace(w, text=t) for w, t in zip(c.words, text.split(), strict=True))
        )

    whole = reading(12, 1)
    whole[:6:2] = [saying(whole[0].text, c) for c in whole[:6:2]]
    assert duplicates(tmp_path, {"a": heard_again(whole[2:7]), "b": whole}) == {"a": 5}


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


def test_a_real_trimmed_mp3_is_found_from_a_real_readers_words(
    tmp_path, shared, program, local_ray
):
    book, inputs = shared / "data" / "en-audiobook", tmp_path / "in"
    rows = map(json.loads, (book / "manifest.jsonl").read_text().splitlines()[:14])
    inputs.mkdir()
    speech = [load_samples((book / row["audio"]).read_bytes()) for row in rows]
    soundfile.write(inputs / "whole.wav", np.concatenate(speech), 16000)
    trim = ["-ss", "17.31", "-t", "40", "-i", inputs / "whole.wav", "-b:a", "24k"]
    subprocess.run([program("ffmpeg"), "-v", "error", *trim, inputs / "part.mp3"], check=True)

    reader = ["language=en", "transcriber.model=openai/whisper-tiny", "validator=null"]
    build_corpus([str(inputs)], str(tmp_path / "out"), "laptop", overrides=reader)
    part, whole = open_corpus(tmp_path / "out").recordings().to_pylist()
    assert (part["reason"], whole["status"]) == ("duplicate", "kept")
