import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ray_pipeline.clips.agreement import agreement
from ray_pipeline.records import Speech
from ray_pipeline.reference.labelling import Label, relabel
from ray_pipeline.reference.settings import ReferenceSettings
from ray_pipeline.reference.slots import line_up
from ray_pipeline.reference.tokens import tokens
from ray_pipeline.text.normalize import normalize

OPENING = "Declar deschisă ședința de astăzi și vă rog să ocupați locurile în sală."
CLOSING = "Trecem la următorul punct înscris pe ordinea de zi a Camerei."
SETTINGS = ReferenceSettings()


def read(first, second=None, *, alone=False):
    """A clip labelled with its first reading."""
    second = None if alone else second or first
    agreed = second and agreement(first, second, "ro")
    measures = (agreed.ratio, agreed.unmatched_words) if agreed else (None, None)
    return Label(first, normalize(first), "transcriber", first, second, *measures)


def between_others(label, written):
    text = f"{OPENING} {written} {CLOSING}"
    return relabel([read(OPENING), label, read(CLOSING)], [Speech(None, text)], SETTINGS, "ro")[1]


@pytest.mark.parametrize(
    ("first", "second", "written", "expected"),
    [
        # The reference sides with one reader, on each word separately.
        ("Legea a fost votată eri.", "Legea a fost notată ieri.", "Legea a fost votată ieri!", ""),
        ("Acum nu avem cvorum.", "Acum avem cvorum.", "Acum nu avem cvorum.", ""),
        ("Acum avem cvorum.", "Acum nu avem cvorum.", "Acum nu avem cvorum.", ""),
        ("Raportul e este gata.", "Raportul este gata.", "Raportul este gata.", ""),
        # Both readers are near it.
        ("Cer re examinarea legii.", "Cer reeczaminarea legii.", "Cer reexaminarea legii.", ""),
        # Names, diacritics and spelling, even where the readers agree.
        ("Are cuvântul domnul Rebenciuc.", None, "Are cuvântul domnul Hrebenciuc.", ""),
        ("Stiu ca sa votat legea.", None, "Ştiu că s-a votat legea.", "Știu că s-a votat legea."),
        # What the editor changed, added or left out is not what was said.
        (
            "Eu cred că legea e bună.",
            None,
            "Eu consider că legea e bună.",
            "Eu cred că legea e bună.",
        ),
        (
            "Votăm proiectul de lege.",
            None,
            "Votăm proiectului de lege.",
            "Votăm proiectul de lege.",
        ),
        ("Votăm legea acum.", None, "Votăm legea bugetului acum.", "Votăm legea acum."),
        ("Noi nu votăm legea.", None, "Noi votăm legea.", "Noi nu votăm legea."),
        ("Sunt 118 voturi pentru.", None, "Sunt 119 voturi pentru.", "Sunt 118 voturi pentru."),
        (
            "Doamna Sandu are cuvântul.",
            None,
            "Doamna Surdu are cuvântul.",
            "Doamna Sandu are cuvântul.",
        ),
        (
            "Cerem Guvernul să plece.",
            None,
            "Cerem Guvernului să plece.",
            "Cerem Guvernul să plece.",
        ),
        # Numbers stay as they were spoken.
        ("Au fost două voturi.", "Au fost 2 voturi.", "Au fost 2 voturi.", "Au fost două voturi."),
        # A book's own marks are not part of the label.
        ("Este foarte bine așa.", None, "Este _foarte_ bine [1] așa .", "Este foarte bine așa."),
    ],
)
def test_the_reference_is_adopted_word_by_word_where_readers_support_it(
    first, second, written, expected
):
    label = between_others(read(first, second), written)
    assert label.text == (expected or written)
    assert label.text_normalized == normalize(label.text)
    assert (label.label_origin, label.agreement, label.unmatched_words) == ("reference", 1, 0)


def test_a_word_that_nothing_supports_stays_disputed():
    clip = read("Comisia a primit cererea ieri.", "Comisia a primit scrisoarea ieri.")
    label = between_others(clip, "Comisia a primit documentul ieri.")
    assert (label.text, label.agreement) == (clip.text, clip.agreement)


def test_a_repeat_that_one_reader_and_the_editor_both_drop_is_not_settled():
    clip = read("Vă rog să să luați loc acum.", "Vă rog să luați loc acum.")
    label = between_others(clip, "Vă rog să luați loc acum.")
    assert (label.text, label.unmatched_words) == (clip.text, 1)


def test_a_lone_reader_takes_only_spelling_and_gains_no_agreement():
    label = between_others(
        read("Stiu că votăm legea azi.", alone=True), "Știu că votăm legile azi."
    )
    assert (label.text, label.agreement) == ("Știu că votăm legea azi.", None)


def test_a_reference_without_diacritics_or_punctuation_takes_none_away():
    clip = read("Vă rog să ocupați lucrurile în sală.", "Vă rog să ocupați locurile în sală.")
    for written in ("va rog sa ocupati locurile in sala", "VA ROG SA OCUPATI LOCURILE IN SALA."):
        [label] = relabel([clip], [Speech(None, written)], SETTINGS, "ro")
        assert label.text == "Vă rog să ocupați locurile în sală."


def test_a_files_own_transcript_is_never_reworded():
    own = Label(
        "Stiu ca votam azi", "stiu ca votam azi", "source", "Știu că votăm azi.", "", 0.8, 0
    )
    assert between_others(own, "Știu că votăm azi.") == own


def test_speech_that_the_reference_skips_keeps_its_label():
    aside = read("Se aude microfonul acesta?")
    assert between_others(aside, "Raportul comisiei a fost distribuit.") == aside


def test_a_stock_phrase_does_not_tie_a_recording_to_another_sittings_text():
    clips = [read(text) for text in (OPENING, "Vă mulțumesc, domnule președinte.", CLOSING)]
    other = "Bugetul crește anul viitor. Vă mulțumesc, domnule președinte! Pensiile rămân la fel."
    assert relabel(clips, [Speech("X", other)], SETTINGS, "ro") == clips


def test_short_clips_take_the_speaker_of_their_own_place():
    speeches = [
        Speech("Ana", f"{OPENING} Mulțumesc."),
        Speech("Ion  Ţ", "Raportul comisiei a fost distribuit ieri tuturor colegilor. Mulțumesc."),
        Speech(None, "Nu este adevărat!"),
        Speech("Ana", CLOSING),
    ]
    texts = [OPENING, "Mulțumesc.", speeches[1].text[:-11], "Mulțumesc.", speeches[2].text, CLOSING]
    found = relabel(list(map(read, texts)), speeches, SETTINGS, "ro")
    assert [label.reference_speaker for label in found] == [
        "Ana",
        "Ana",
        "Ion Ț",
        "Ion Ț",
        None,
        "Ana",
    ]

    across = read(f"Mulțumesc. {speeches[2].text} Trecem la următorul punct")
    assert relabel([across], speeches, SETTINGS, "ro")[0].reference_speaker is None


def made_up_sentences(count, rng):
    words = ["".join(rng.choices("aeioubcdlmnprst", k=rng.randint(3, 9))) for _ in range(300)]
    return [
        " ".join(rng.choices(words, k=rng.randint(5, 14))).capitalize() + "." for _ in range(count)
    ]


@given(st.integers(0, 30))
def test_clips_are_found_in_a_text_that_skips_reorders_and_runs_on(seed):
    rng = random.Random(seed)
    parts = [made_up_sentences(12, rng) for _ in range(5)]
    spoken = [(part, text) for part in (0, 1, 2) for text in parts[part]]
    speeches = [Speech(str(part), " ".join(parts[part])) for part in (3, 2, 0, 4)]
    found = relabel([read(text) for _, text in spoken], speeches, SETTINGS, "ro")
    assert [label.text for label in found] == [text for _, text in spoken]
    expected = [None if part == 1 else str(part) for part, _ in spoken]
    assert [label.reference_speaker for label in found] == expected


TEXTS = st.lists(
    st.sampled_from(["nici", "un", "niciun", "Da,", "2013", "două", "3,5", "km", "art.", "-", "…"]),
    max_size=9,
).map(" ".join)


@given(TEXTS, TEXTS, TEXTS)
def test_lining_up_loses_no_word_and_splits_no_number(first, second, written):
    texts = [tokens(text, "ro") for text in (first, second, written)]
    slots = line_up(*texts)
    assert [[word for slot in slots for word in slot[row]] for row in range(3)] == texts
    assert all(words[0].written for slot in slots for words in slot if words)
    between_others(read(first, second), written)  # and any such texts can be voted on
