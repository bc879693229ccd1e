import itertools
import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ray_pipeline.asr.subtitles import LINE_CHARACTERS, Format, Transcript, cues, render
from ray_pipeline.records import Word


def spoken(text, start=0.0, step=0.5):
    words = [Word(w, start + i * step, start + (i + 1) * step) for i, w in enumerate(text.split())]
    return Transcript("a.wav", "model", "ro", words[-1].end + 5, tuple(words))


def test_srt_and_vtt_have_a_cue_per_sentence():
    transcript = spoken("Vine dl. Pop. Da.", start=35_999.0)
    assert render(transcript, Format.SRT) == (
        "1\n09:59:59,000 --> 10:00:00,500\nVine dl. Pop.\n\n"
        "2\n10:00:00,500 --> 10:00:01,500\nDa.\n\n"
    )
    assert render(transcript, Format.VTT).startswith("WEBVTT\n\n09:59:59.000 --> 10:00:00.500\n")


def test_text_and_json_hold_sentences_and_words():
    transcript = spoken("Bună ziua. Începem")
    assert render(transcript, Format.TXT) == "Bună ziua.\nÎncepem\n"
    content = json.loads(render(transcript, Format.JSON))
    assert content["segments"][1] == {"start": 1.0, "end": 1.5, "text": "Începem"}
    assert [word["text"] for word in content["words"]] == content["text"].split()


def test_a_long_sentence_is_cut_at_its_comma():
    text = (
        "Dacă vremea va fi frumoasă mâine dimineață, vom pleca împreună cu toți prietenii la munte."
    )
    assert " ".join(cues(spoken(text, step=0.3))[0].lines).endswith("dimineață,")


def test_words_cannot_become_markup():
    transcript = spoken("<b>a</b> --> R&D")
    assert "&lt;b&gt;a&lt;/b&gt; --&gt; R&amp;D" in render(transcript, Format.VTT)
    assert render(transcript, Format.SRT).count(">") == 1


def test_silence_gives_valid_empty_files():
    silent = Transcript("a.wav", "model", "ro", 3.0)
    assert [render(silent, kind) for kind in (Format.TXT, Format.SRT)] == ["", ""]
    assert render(silent, Format.VTT).strip() == "WEBVTT"


timed_words = st.tuples(
    st.sampled_from(["a", "Da.", "nemaipomenit,", "electroencefalografiștilor"]),
    st.floats(0, 2),
    st.floats(0, 1),
)


@given(st.lists(timed_words, min_size=1, max_size=60))
def test_cues_hold_every_word_fit_the_screen_and_never_overlap(drawn):
    words, now = [], 0.0
    for text, pause_s, length_s in drawn:
        words.append(Word(text, now + pause_s, now := now + pause_s + length_s))
    made = cues(Transcript("a.wav", "model", "ro", now, tuple(words)))
    lines = [line for cue in made for line in cue.lines]
    assert " ".join(lines).split() == [word.text for word in words]
    assert max(map(len, lines)) <= LINE_CHARACTERS
    assert all(len(cue.lines) <= 2 and 0 < cue.end - cue.start <= 7 for cue in made)
    assert all(a.end <= b.start for a, b in itertools.pairwise(made))


@pytest.mark.parametrize("kind", [Format.SRT, Format.VTT])
def test_ffmpeg_reads_the_subtitles_back(program, tmp_path, kind):
    transcript = spoken("Ședința începe. Mulțumesc mult.", start=61.25)
    (file := tmp_path / f"a.{kind}").write_text(render(transcript, kind), "utf-8")
    command = [program("ffmpeg"), "-v", "error", "-copyts", "-i", file, "-f", "srt", "-"]
    converted = subprocess.run(command, capture_output=True, check=True).stdout.decode()
    assert converted.split() == render(transcript, Format.SRT).split()
