import html
import re

import pytest

from ray_pipeline.records import Speech
from ray_pipeline.sources.cdep.stenogram import modern_spelling, read_speeches
from tests.sources.cdep.reconstruction import block, heading


def speeches(*blocks):
    return read_speeches([f"<table>{''.join(blocks)}</table>"])


def said(*blocks):
    return [(speech.speaker, speech.text) for speech in speeches(*blocks)]


def test_every_speech_of_the_saved_sitting_is_found_whole_and_without_notes(shared):
    folder = shared / "data" / "cdep-pages"
    pages = [(folder / f"steno.stenograma-7277-{n}.html").read_text("latin2") for n in range(1, 13)]
    # These pages are regular enough for a second, much cruder way of reading them.
    expected, speaker = [], None
    for start, end, markup in re.findall(
        r"START=\d+,(\d*),(\d*) -->(.*?)<!-- END", "".join(pages), re.S
    ):
        markup = re.sub(r"(?is)<i>.*?</i>", "", modern_spelling(html.unescape(markup)))
        if named := re.search(r'#0000FF">\w+ (.*?)</font>.*?:', markup):
            speaker, markup = named[1], markup[named.end() :]
        if words := re.findall(r"\w+", re.sub("<[^>]*>", " ", markup)):
            times = [int(ms) / 1000 if ms else None for ms in (start, end)]
            expected.append((speaker, *times, words))

    found = read_speeches(pages)
    assert [(s.speaker, s.start, s.end, re.findall(r"\w+", s.text)) for s in found] == expected
    assert len(found) == 116  # 120 blocks, of which four hold only a note
    assert (found[0].speaker, found[0].start, found[0].end) == ("Viorel Hrebenciuc", 0.1, 79.207)
    assert not any("Ședința a început" in speech.text for speech in found)


def test_offsets_are_seconds_and_either_may_be_missing():
    assert speeches(block(heading("Doamna X") + "Da.", 1500, ""), block("Nu.", "", 4000)) == [
        Speech("X", "Da.", 1.5, None),
        Speech("X", "Nu.", None, 4.0),
    ]


@pytest.mark.parametrize(
    "markup",
    [
        heading("Domnul Ion Ţ") + "<p>Bună ziua.",
        "<p><b>Domnul Ion &#354;:</b><p>Bună ziua.",
        "<p><strong>Domnul&nbsp;Ion\nŢ</strong> <i>(ministrul muncii)</i>: Bună ziua.",
        "<p><b>Domnul Ion Ţ</b> (din sală): <p>Bună <i>(Aplauze.)</i> ziua.",
        "<p><b>Domnul</b> <b>Ion Ţ</b>: Bună ziua (<i>Rumoare</i>).",
        "<p><b>Domnul Ion Ţ</b>: Bună ziua.<p><i>(Se prezintă<p>raportul.)</i>",
    ],
)
def test_the_name_and_the_notes_are_not_speech(markup):
    assert said(block(markup)) == [("Ion Ț", "Bună ziua.")]


def test_the_name_may_stand_in_the_row_above():
    above = f"<tr><td>{heading('Doamna Y')}</td></tr>"
    assert said(block(heading("Domnul X") + "Unu."), above, block("Doi.")) == [
        ("X", "Unu."),
        ("Y", "Doi."),
    ]


def test_one_block_can_hold_two_speakers():
    assert said(block(f"{heading('Domnul X')}Unu.{heading('Doamna Y')}Doi.")) == [
        ("X", "Unu."),
        ("Y", "Doi."),
    ]


def test_voices_from_the_hall_are_nobody_whatever_their_link():
    found = said(block(heading("Domnul X") + "Unu."), block(heading("Voci din sală") + "Huo!"))
    assert found == [("X", "Unu."), (None, "Huo!")]


def test_bold_text_that_names_nobody_does_not_change_the_speaker():
    item = "<tr><td><b>Domnul deputat Z despre buget</b></td><td><b>Adresa poştală:</b></td></tr>"
    assert said(
        block(heading("Domnul X") + "Unu."), item, block("<p><b>Art. 2</b>: se abrogă.")
    ) == [
        ("X", "Unu."),
        ("X", "Art. 2: se abrogă."),
    ]
