import pytest

from ray_pipeline.clips.agreement import agreement
from ray_pipeline.clips.labels import labelled
from ray_pipeline.records import Clip, LabelOrigin, Reason, Word

LONG = "Guvernul {}a prezentat astăzi în fața Parlamentului proiectul de buget pe anul viitor."


def label(first, second=None, origin=LabelOrigin.TRANSCRIBER, restore_letters=False):
    words = tuple(Word(text, i, i + 1) for i, text in enumerate(first.split()))
    clip = Clip(0, len(words), first, words, first_reading=first, second_reading=second)
    return labelled(clip, origin, "ro", restore_letters=restore_letters)


def test_a_lost_nu_is_noticed_although_the_ratio_passes():
    agreed = agreement(LONG.format("nu "), LONG.format(""), "ro")
    assert agreed.ratio > 0.96
    assert agreed.unmatched_words == 1


@pytest.mark.parametrize(
    ("first", "second", "unmatched"),
    [
        ("Mai mult decât atât.", "mai mult de cât atât", 0),
        ("S-a dus acasă.", "S a dus acasă.", 0),
        ("Are 22 de voturi.", "Are douăzeci și două de voturi.", 0),
        ("Este o problemă.", "Este o problema.", 0),
        ("Eu nu votez legea.", "Eu votes legea.", 1),
        ("Am votat legea.", "Am votat", 1),
        ("Am votat legea.", "", 3),
    ],
)
def test_only_whole_words_count_as_unmatched(first, second, unmatched):
    assert agreement(first, second, "ro").unmatched_words == unmatched
    assert agreement(second, first, "ro").unmatched_words == unmatched


def test_the_validators_wording_gets_the_transcribers_times():
    clip = label("Mai mult decât atât.", "Mai mult de cât atât!", LabelOrigin.VALIDATOR)
    assert (clip.text, clip.label_origin) == ("Mai mult de cât atât!", LabelOrigin.VALIDATOR)
    assert [word.text for word in clip.words] == clip.text.split()
    assert (clip.words[-1].start, clip.words[-1].end) == (3, 4)


def test_a_label_takes_the_number_that_a_reader_wrote_out():
    assert label("Au trecut 2 ore.", "au trecut două ore").text == "Au trecut două ore."


def test_letters_that_parakeet_dropped_are_restored_and_no_others():
    clip = label("Tiu poziia ta, i atât.", "Ştiu poziţia sa și atât.", restore_letters=True)
    assert clip.text == "Știu poziția ta, și atât."
    assert label("Tu ai votat.", "Tu ați votat.").text == "Tu ai votat."


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Vă mulțumesc.", None),
        ("Mulțumesc, domnule președinte.", None),
        ("Are cuvântul domnul deputat Kelemen Hunor.", None),
        ("Dosarul a fost trimis pentru urmărire penală.", None),
        ("Vă mulțumesc pentru vizionare!", Reason.INVENTED_TEXT),
        ("Nu uitați să dați like și să vă abonați!", Reason.INVENTED_TEXT),
        ("Să ne vedem la următoarea mea rețetă!", Reason.INVENTED_TEXT),
        ("și așa, și așa, și așa, și așa, și așa", Reason.INVENTED_TEXT),
        ("The committee will meet again tomorrow.", Reason.OTHER_LANGUAGE),
        ("♪ ♪", Reason.NO_TEXT),
    ],
)
def test_verdicts(text, reason):
    assert label(text).reason == reason


def test_one_reading_leaves_agreement_unmeasured():
    assert label("Am votat legea.").agreement is None
