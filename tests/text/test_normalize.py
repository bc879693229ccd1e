import io
import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ray_pipeline.cli.main import main
from ray_pipeline.text.normalize import normalize

FRAGMENTS = """
0 1 2 12 21 007 1989 1.000 , . : / - – — − ' ’ % ° € $ + = ^ ² ½ ( ) [ ] < > _ x I V X II xx XX MI
al a lea -lea -a ul de ora mai dec art nr dl d-l dna DNA Sf km kg m lei mil S U A P T ș ş Mr St No
st th s etc ok ex î Hr ٣ ① \u0301 \u0326 \u00ad
"""
soup = st.lists(st.sampled_from(FRAGMENTS.split() + [" "] * 30), max_size=12).map("".join)


@settings(max_examples=1500)
@given(soup | st.text(), st.sampled_from(["ro", "en"]))
def test_normalising_is_idempotent_and_leaves_only_words(text, language):
    once = normalize(text, language)
    assert normalize(once, language) == once
    assert once == " ".join(once.lower().split())
    assert all(character.isalpha() or character in " -'" for character in once)


@given(soup | st.text())
def test_other_languages_are_idempotent_too(text):
    once = normalize(text, "de")
    assert normalize(once, "de") == once


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("text", ["Știință în țară, când", "Ştiinţă în ţară, când"])
def test_cedilla_comma_and_decomposed_letters_are_the_same(text, form):
    assert normalize(unicodedata.normalize(form, text)) == "știință în țară când"


@pytest.mark.parametrize("unit", ["9", "1.", "1,", "1 ", "1-", "000.", "[", "(aplauze", "I", "A."])
def test_a_huge_run_is_handled(unit):
    said = normalize("1" + unit * 4400)
    assert said.startswith(("un", "o mie"))
    assert not any(map(str.isdigit, said))


def test_other_languages_keep_their_letters_and_digits():
    assert normalize("Şu 21 kişi, nr. 5!", "tr") == "şu 21 kişi nr 5"
    assert normalize("हिन्दी।", "hi") == "हिन्दी"


def test_a_regional_tag_gets_its_language():
    assert normalize("2 ore", "ro_RO") == "două ore"


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("Mr. Twain and Mrs Smith", "mister twain and missus smith"),
        ("It’s twenty-one, not 1,021", "it's twenty one not one thousand twenty one"),
        ("in 1878 and 2005", "in eighteen seventy eight and two thousand five"),
        ("the 1980s", "the nineteen eighties"),
        ("May 3, the 22nd", "may third the twenty second"),
        ("$5.50 or £1", "five dollars and fifty cents or one pound"),
        ("3.14% of 2 km", "three point one four percent of two kilometers"),
        ("at 7:05 a.m.", "at seven oh five am"),
        ("Chapter IV: Henry VIII and I", "chapter four henry the eighth and i"),
        ("St. Paul, No. 9", "saint paul number nine"),
    ],
)
def test_english_is_written_as_it_is_said(written, said):
    assert normalize(written, "en") == said


def run(monkeypatch, content, *arguments):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content), encoding="ascii"))
    return main(["normalize", *arguments])


def test_the_command_answers_line_for_line(monkeypatch, capsys):
    assert run(monkeypatch, "\ufeffŢară 2\r\n\r\n…\r\n1 oră".encode()) == 0
    assert capsys.readouterr().out == "țară doi\n\n\no oră\n"


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16", "utf-16-le"])
def test_the_command_refuses_other_encodings(monkeypatch, capsys, encoding):
    assert run(monkeypatch, "ţară\n".encode(encoding)) == 2
    assert "not UTF-8" in capsys.readouterr().err


def test_the_command_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "ray_pipeline", "normalize"]
    done = subprocess.run(command, input="14\n", capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout == "paisprezece\n"
    assert "argparse" in loaded
    assert not loaded & {"numpy", "pyarrow", "pydantic", "ray", "torch"}
