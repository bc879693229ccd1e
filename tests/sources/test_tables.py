import codecs
import csv
import io
import itertools
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ray_pipeline.errors import UsageError
from ray_pipeline.sources.tables import Row, read_table, write_csv
from ray_pipeline.storage import Location


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        where = Location.of(tmp_path / name)
        return list(read_table(where, required=["audio"], aliases={"path": "audio"}, **options))

    return read


@pytest.mark.parametrize(
    "content",
    [
        'audio,text\na.wav,"Da, țară"\nb.wav,Nu\n',
        "\ufeffAudio;TEXT \r\na.wav;Da, țară\r\n;\r\n\r\nb.wav;Nu",
        "path\ttext\ra.wav\tDa, țară\rb.wav\tNu\r",
        'sep=,\nMy recordings\n\naudio, text,\na.wav, "Da, t\u0326ară",\n  \nb.wav, Nu,\n',
        '"text"\t"audio"\n"Da,\xa0țară"\t"a.wav"\n"Nu"\t"b.wav"\n',
        '{"Audio": "a.wav", "text": "Da, țară"}\r\n\r\n{"path": "b.wav", "text": " Nu "}',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    rows = [(row.raw("audio"), row.text("text")) for row in read(content)]
    assert rows == [("a.wav", "Da, țară"), ("b.wav", "Nu")]


def test_stray_quotes_in_a_tsv_stay_text_and_swallow_no_row(read):
    texts = ['"Vino', '"Da", a zis el.', 'acasă"', '"Nu."']
    content = "audio\ttext\tage\n" + "".join(f"a.wav\t{text}\t\n" for text in texts)
    assert [row.text("text") for row in read(content, "a.tsv", quoting=False)] == texts
    assert [row.text("text") for row in read(content, "a.tsv")] == [*texts[:3], "Nu."]


def test_rows_know_their_line(read):
    assert [row.line for row in read('Title\naudio,text\na,"x\ny"\n\nb,z\n')] == [3, 6]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("name,text\na,b\n", "no header with the column `audio` or `path`; found 'name, text'"),
        ("audio,text,Text\na,b,c\n", "line 1: two columns are named `text`"),
        ("audio,text\na,Da, țară\n", "line 2: 3 cells under 2 column names"),
        ('audio,text\na,"Da\nb,Nu\n', "line 2: a quote is not closed"),
        ('audio\ttext\na\t"Da\nși nu"\n', "line 2: a quoted cell has a line break"),
        ("audio,text\na,ţară\n".encode("cp1250"), "not UTF-8"),
        ("audio,text\n".encode("utf-16"), "not UTF-8"),
        ('{"audio": "a"}\n{"audio": "b",}\n', "line 2: not a JSON object"),
        ('{"audio": "a"}\n{"text": "b"}\n', "line 2: no key `audio`"),
    ],
)
def test_a_faulty_table_is_refused_with_its_name_and_the_cause(read, content, cause):
    with pytest.raises(UsageError, match=f"table.csv.*{cause}"):
        read(content)


def test_a_decimal_comma_is_read_unless_it_is_ambiguous(read):
    assert read('audio,s\na,"2,5"\n')[0].number("s") == 2.5
    assert read("audio;s\na;2,712\n")[0].number("s") == 2.712
    for written in ("2,712", "1.200,5", "NaN", "n/a"):
        with pytest.raises(UsageError, match="line 2: `s` is"):
            read(f'audio,s\na,"{written}"\n')[0].number("s")


@pytest.mark.parametrize(
    ("table", "cell", "file"),
    [
        ("/data/set/a.csv", "clips\\a.wav", "/data/set/clips/a.wav"),
        ("/data/set/a.csv", "/other/a.wav", "/other/a.wav"),
        ("/data/set/a.csv", "s3://bucket/a.wav", "s3://bucket/a.wav"),
        ("s3://bucket/set/a.csv", "../a.wav", "s3://bucket/a.wav"),
    ],
)
def test_files_are_named_relative_to_the_table(table, cell, file):
    assert Row(Location(table), 2, {"audio": cell}).location("audio") == Location(file)


def test_a_large_table_is_streamed(tmp_path):
    (tmp_path / "a.tsv").write_text("audio\ttext\n" + f"a.wav\t{'x' * 200}\n" * 50_000)
    tracemalloc.start()
    rows = read_table(Location.of(tmp_path / "a.tsv"), required=["audio"])
    assert sum(1 for _ in itertools.islice(rows, 20_000)) == 20_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


@given(st.lists(st.text("ăa1'\"=+-@,;\n", min_size=1), max_size=5))
def test_written_text_comes_back_and_is_never_a_formula(tmp_path_factory, texts):
    where = Location.of(tmp_path_factory.getbasetemp() / "written.csv")
    write_csv(where, ["id", "text"], enumerate(texts))
    assert [row.values["text"] for row in read_table(where, required=["id"])] == texts
    assert where.read().startswith(codecs.BOM_UTF8)
    cells = csv.reader(io.StringIO(where.read().decode()))
    assert not any(cell.startswith(tuple("=+-@")) for row in cells for cell in row)
