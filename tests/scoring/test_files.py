import json

import pytest

from ray_pipeline.cli.main import main

REFERENCE = "S-a dus în țară.\n\nAm 14 ani.\n"
HYPOTHESIS = "sa dus in țară\n\nam paișpe ani\n"


@pytest.fixture
def score(tmp_path, capsys):
    def run(reference, hypothesis, *options):
        for name, content in (("ref", reference), ("hyp", hypothesis)):
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        files = ["--reference", str(tmp_path / "ref"), "--hypothesis", str(tmp_path / "hyp")]
        return main(["evaluate", *files, *options]), capsys.readouterr()

    return run


@pytest.mark.parametrize(
    "reference",
    [
        REFERENCE,
        REFERENCE.rstrip(),
        REFERENCE + "\n \n",
        "\ufeff" + REFERENCE.replace("\n", "\r\n"),
        REFERENCE.replace("\n", "\r"),
        REFERENCE.replace(" ", "\u2028", 1),
    ],
)
def test_json_gives_rates_as_fractions_however_the_file_was_saved(score, reference):
    status, printed = score(reference, HYPOTHESIS, "--json")
    result = json.loads(printed.out)
    assert (status, result["wer"], result["cer"]) == (0, 2 / 7, 2 / 28)


def test_the_table_gives_percentages_and_confusions(score):
    printed = score(REFERENCE, HYPOTHESIS)[1].out
    assert "28.57" in printed
    assert "în → in (1)" in printed


def test_strict_and_language_change_the_rules(score):
    assert json.loads(score("S-a dus", "sa dus", "--json", "--strict")[1].out)["wer"] == 0
    assert json.loads(score("2 men", "two men", "--json", "--language", "en")[1].out)["wer"] == 0


@pytest.mark.parametrize(
    ("hypothesis", "options", "message"),
    [
        ("a\nb\n", (), "has 3 lines and"),
        ("ţară".encode("cp1250"), (), "hyp: not UTF-8"),
        ("a\nb\nc".encode("utf-16-le"), (), "hyp: not UTF-8"),
        (HYPOTHESIS, ("--hypothesis", "absent.txt"), "absent.txt: no such file"),
        (HYPOTHESIS, ("--model", "a/b"), "give either"),
        (HYPOTHESIS, ("--set", "resample=5"), "did you mean resamples"),
    ],
)
def test_a_wrong_call_names_its_cause(score, hypothesis, options, message):
    status, printed = score(REFERENCE, hypothesis, *options)
    assert status == 2
    assert message in printed.err
