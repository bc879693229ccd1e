import jiwer
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ray_pipeline.scoring.rates import Count, error_rates, score_utterances
from ray_pipeline.scoring.scores import Conditions, summarize
from ray_pipeline.text.normalize import normalize

WORDS = "a la s-a sa țară tara Țara, o dată odată Cluj doi trei …"
lines = st.lists(st.sampled_from(WORDS.split()), max_size=8).map(" ".join)
corpora = st.lists(st.tuples(lines, lines), min_size=1, max_size=5)


@settings(max_examples=300)
@given(corpora)
def test_rates_equal_jiwers_on_the_same_normalised_text(pairs):
    references, hypotheses = zip(*pairs, strict=True)
    plain = [list(map(normalize, side)) for side in (references, hypotheses)]
    rates = error_rates(references, hypotheses)
    assert rates.wer == pytest.approx(jiwer.wer(*plain))
    assert rates.cer == pytest.approx(jiwer.cer(*plain))


@settings(max_examples=300)
@given(corpora)
def test_the_kinds_and_the_edits_each_add_up_to_the_word_errors(pairs):
    scored = score_utterances(*zip(*pairs, strict=True))
    score, errors = summarize(scored), scored.counts[:, Count.WORD_ERRORS].sum()
    assert sum(kind.errors for kind in score.kinds.values()) == errors
    assert score.substitutions + score.deletions + score.insertions == errors
    assert score.wer_ignoring_diacritics <= score.wer


@pytest.mark.parametrize(
    ("references", "hypotheses", "wer"),
    [
        ([], [], 0),
        ([""], [""], 0),
        (["a b"], [""], 1),
        ([""], ["a b"], 2),
        (["a", ""], ["a", "b"], 1),
    ],
)
def test_empty_texts_are_scored(references, hypotheses, wer):
    assert error_rates(references, hypotheses).wer == wer
    assert summarize(score_utterances(references, hypotheses)).wer == wer


def test_the_rate_is_of_the_corpus_and_not_a_mean_of_utterances():
    assert error_rates(["a", "b c d e f g h i j"], ["x", "b c d e f g h i j"]).wer == 0.1


def test_strict_scoring_allows_one_form_per_number_and_no_hyphens():
    assert error_rates(["14 ani"], ["paișpe ani"]).wer == 0
    assert error_rates(["14 ani"], ["paișpe ani"], strict=True).wer == 0.5
    assert error_rates(["s-a dus"], ["sa dus"]).wer == 0.5
    assert error_rates(["s-a dus"], ["sa dus"], strict=True).wer == 0


@pytest.mark.parametrize(
    ("reference", "hypothesis", "expected"),
    [
        ("În țară.", "în tara", {("diacritics", "țară", "tara")}),
        ("Am 5 mere.", "am șase mere", {("numbers", "cinci", "șase")}),
        ("Vin din Cluj.", "vin din cruj", {("names", "cluj", "cruj")}),
        ("Vine azi.", "bine azi", {("other", "vine", "bine")}),
        ("S-a dus.", "sa dus", {("word_joins", "s-a", "sa")}),
        (
            "o dată vine",
            "odată bine",
            {("word_joins", "o dată", "odată"), ("other", "vine", "bine")},
        ),
        (
            "țară dragă",
            "tara draga",
            {("diacritics", "țară", "tara"), ("diacritics", "dragă", "draga")},
        ),
        (
            "încă o dată s-a",
            "inca odată sa",
            {
                ("diacritics", "încă", "inca"),
                ("word_joins", "o dată", "odată"),
                ("word_joins", "s-a", "sa"),
            },
        ),
        ("deci țara e", "tara e", {("other", "deci", ""), ("diacritics", "țara", "tara")}),
    ],
)
def test_each_error_gets_its_kind(reference, hypothesis, expected):
    assert set(score_utterances([reference], [hypothesis]).confusions) == expected


def test_results_are_broken_down_by_condition():
    scored = score_utterances(["a b", "țară b", "c d e f"], ["a b", "tara b", "c"])
    conditions = Conditions(["Ana", "Ana", None], ["female", "female", None], ["x"] * 3, [1, 2, 40])
    score = summarize(scored, conditions)
    assert (score.wer, score.wer_ignoring_diacritics) == (4 / 8, 3 / 8)
    wers = {by: {k: v.wer for k, v in groups.items()} for by, groups in score.by.items()}
    assert wers == {
        "speaker": {"Ana": 0.25, "unknown": 0.75},
        "gender": {"female": 0.25, "unknown": 0.75},
        "source": {"x": 0.5},
        "duration": {"under 2 s": 0, "2 to 5 s": 0.5, "30 s or more": 0.75},
    }
