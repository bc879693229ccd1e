import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.text import boundary_scores, is_finished
from ray_pipeline.text.sentences import sentence_ends, split_sentences


@pytest.mark.parametrize(
    "marked",
    [
        "Plouă.|Vii?|Da!|Poate",
        "Dl. prof. Pop stă pe str. Izvor nr. 5.|Îl știi?",
        "A scris I. L. Caragiale.|Apoi Gh. Asachi.",
        "Conține vitamina C.|Este sănătos.",
        "Costă 2.500 de lei.|În 1989.|20 de oameni au venit.",
        "– Vii? întrebă el.|– Nu!|– De ce?",
        "A zis: „Plec.”|Și a plecat.",
        "Mere, pere etc. sunt fructe.|Roșii, ardei etc.|Acestea nu.",
        "1. Se spală vasele.|2. Se usucă.",
        "Ei… poate mâine…|Vedem.",
        "A murit pe loc.|Vezi cap. IV din carte.",
        "ART. 5 SE ABROGĂ.|Era un film SF.|Bun.",
        "totul e scris mic.|da.|se poate?|se poate",
        "Stă pe şos. Pantelimon.|Bine.",
    ],
)
def test_romanian_sentences_end_where_a_reader_would_end_them(marked):
    assert split_sentences(marked.replace("|", " "), "ro") == marked.split("|")


def test_english_titles_end_nothing():
    text = 'Mr. Harris met Dr. J. Smith. "No." He left.'
    assert split_sentences(text, "en") == ["Mr. Harris met Dr. J. Smith.", '"No."', "He left."]


def test_an_unfinished_tail_is_not_a_sentence():
    assert sentence_ends(["Da.", "Mai", "este"], "ro") == [1]
    assert sentence_ends(["Da.", "Mai", "este."], "ro") == [1, 3]
    assert sentence_ends([], "ro") == []


@given(st.lists(st.sampled_from(["Da.", "nu", "nr.", "”", "–", "?", "A.", "1.", "…", "Ion"])))
def test_splitting_loses_no_word(words):
    assert " ".join(split_sentences(" ".join(words), "ro")).split() == words


def test_the_treebank_is_split_with_an_f1_of_at_least_097(shared):
    sentences = (shared / "data/ro-text/rrt-dev-sentences.txt").read_text("utf-8").splitlines()
    assert boundary_scores(list(filter(is_finished, sentences)))["f1"] >= 0.97
