import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from ray_pipeline.text.normalize import normalize
from ray_pipeline.text.variants import normalize_pair, prefer_spoken_numbers


@pytest.mark.parametrize(
    ("written", "heard", "language"),
    [
        ("Am 14 ani", "am paișpe ani", "ro"),
        ("Sunt 2.", "sunt două", "ro"),
        ("Vreau 1, nu 2", "vreau una nu două", "ro"),
        ("1 decembrie", "unu decembrie", "ro"),
        ("22 mai", "douăzeci și două mai", "ro"),
        ("Legea 95/2006", "legea nouăzeci și cinci din două mii șase", "ro"),
        ("Legea 95/2006", "legea nouăzeci și cinci două mii șase", "ro"),
        ("Legea 95/2006", "Legea 95 din 2006", "ro"),
        ("la 14:30", "la două și jumătate", "ro"),
        ("la 7:45", "la opt fără un sfert", "ro"),
        ("2,50 lei", "doi virgulă cincizeci lei", "ro"),
        ("1,5 milioane de lei", "un milion și jumătate de lei", "ro"),
        ("3,14", "trei virgulă unu patru", "ro"),
        ("100%", "sută la sută", "ro"),
        ("între 10-15 ani", "între zece la cincisprezece ani", "ro"),
        ("secolul XX", "secolul al XX-lea", "ro"),
        ("sunați la 112", "sunați la unu unu doi", "ro"),
        ("0740 025 307", "zero șapte patruzeci zero douăzeci și cinci trei sute șapte", "ro"),
        ("rostul art. 5", "rostul articolului cinci", "ro"),
        ("In 1905", "in nineteen hundred and five", "en"),
        ("150 men", "a hundred and fifty men", "en"),
        ("1500 feet", "1,500 feet", "en"),
        ("at 6:30", "at half past six", "en"),
    ],
)
def test_any_correct_form_matches_on_either_side(written, heard, language):
    left, right = normalize_pair(written, heard, language)
    assert left == right
    assert len(set(normalize_pair(heard, written, language))) == 1


@pytest.mark.parametrize(
    ("written", "heard"),
    [
        ("2 ore", "doi ore"),
        ("2 ani", "două ani"),
        ("14 ani", "patruzeci ani"),
        ("14", "15"),
        ("1 leu", "o leu"),
        ("21", "doi unu"),
        ("3,5", "treizeci și cinci"),
        ("Legea 95/2006", ""),
        ("Sunt 2 aici și două acolo", "sunt trei aici și două acolo"),
    ],
)
def test_a_wrong_form_changes_nothing(written, heard):
    assert normalize_pair(written, heard, "ro") == (normalize(written), normalize(heard))
    assert normalize(written) != normalize(heard)


def test_a_form_is_chosen_for_each_place_in_a_long_text():
    written = " ".join(f"în satul acela erau 2 iar noi 14 {'a' * (n % 7 + 2)}" for n in range(300))
    heard = written.replace("2", "două", 100).replace("2", "doi").replace("14", "paișpe")
    assert normalize_pair(written, heard, "ro") == (heard, heard)


WORDS = "1 2 14 95 / - 14:30 doi două una paișpe și pe din ore de 100 sută % art."
texts = st.lists(st.sampled_from(WORDS.split()), max_size=8).map(" ".join)


@given(texts, texts)
def test_choosing_forms_never_adds_errors(a, b):
    chosen = Levenshtein.distance(*map(str.split, normalize_pair(a, b, "ro")))
    assert chosen <= Levenshtein.distance(normalize(a).split(), normalize(b).split())


@pytest.mark.parametrize(
    ("label", "other", "expected"),
    [
        ("Am 14 ani, nu 2.", "am paișpe ani nu doi", "Am paișpe ani, nu doi."),
        ("Da. 14 oameni!", "Da, paisprezece oameni", "Da. Paisprezece oameni!"),
        ("Am 14 ani.", "am cincisprezece ani", "Am 14 ani."),
        ("Am 14 ani…", "Am 14 ani.", "Am 14 ani…"),
        ("Cu 5% din 20 km.", "cu cinci la sută din 20 km", "Cu cinci la sută din 20 km."),
        ("La art. 5 alin. (2), da.", "la articolul cinci alineatul doi da", None),
        ("Legea 95/2006.", "legea nouăzeci și cinci din două mii șase", None),
        ("Al 2-lea COVID-19 din anii '90", "al doilea covid nouăsprezece din anii nouăzeci", None),
    ],
)
def test_a_label_takes_the_form_that_was_heard(label, other, expected):
    result = prefer_spoken_numbers(label, other, "ro")
    if expected:
        assert result == expected
    else:
        assert normalize(result) == other
        assert not set(result) & set("0123456789/()'")
