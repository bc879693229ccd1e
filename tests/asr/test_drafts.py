import pytest
from hypothesis import given
from hypothesis import strategies as st

from ray_pipeline.asr.drafts import Draft
from ray_pipeline.asr.fragments import whole_words
from ray_pipeline.records import Word

TEXT = "Ședința de astăzi s-a încheiat. Mâine votăm bugetul, apoi legea pensiilor."


def guessed_after(*written, text=TEXT, count=8):
    draft = Draft(text, lambda word: list(map(ord, word)))  # a token for each character
    for part in written:
        draft.follow(part)
    return "".join(map(chr, draft.guess(count)))


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ([], " Ședința"),
        ([" Ședința de ast"], "ăzi s-a "),
        ([" sedinta de astazi"], " s-a înc"),
        ([" Ședința de astăzi sa închei"], "at. Mâin"),
        ([" Ședința de azi", " s-"], "a închei"),
        ([" Ședința de astăzi s-a încheiat,"], " mâine v"),
        ([" Ședința de astăzi s-a încheiat. Mâine votăm bugetul."], " Apoi le"),
        ([" Ședința de", " Mâine votăm"], " bugetul"),
        ([" Ședința de astăzi", " domnilor", " colegi", " s-a închei"], "at. Mâin"),
        ([" " + TEXT], ""),
    ],
)
def test_a_draft_finds_its_place_despite_other_spellings_skips_and_additions(written, expected):
    assert guessed_after(*written) == expected


def test_a_repeated_phrase_is_followed_in_order():
    text = "da, domnule președinte, unu, domnule președinte, doi"
    assert guessed_after(" da, domnule președinte,", text=text, count=4) == " unu"
    assert guessed_after(" " + text[:-4], text=text, count=4) == " doi"


@given(st.text(), st.lists(st.text()), st.integers(0, 12))
def test_any_text_gives_at_most_the_guesses_asked_for(text, written, count):
    assert len(guessed_after(*written, text=text, count=count)) <= count


def test_fragments_join_into_whole_words_whose_marks_take_no_time():
    texts = ["S", "-", "a", " ", "3", ",", "5", " la", "", "ț", ".", " "]
    fragments = [(text, index, index + 1) for index, text in enumerate(texts)]
    assert whole_words(fragments) == (Word("S-a", 0, 3), Word("3,5", 3, 7), Word("laț.", 7, 10))
