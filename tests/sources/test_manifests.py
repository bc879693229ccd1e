import json

import pytest

from ray_pipeline.errors import UsageError
from ray_pipeline.records import Reason, Speech
from ray_pipeline.sources.manifests import expand_sources, is_remote

URL = "http://127.0.0.1/a.mp3"  # never fetched here


@pytest.fixture
def expand(tmp_path):
    def expand(name, content):
        if not isinstance(content, str):
            content = "\n".join(map(json.dumps, content))
        (tmp_path / name).write_text(content, encoding="utf-8")
        return expand_sources([str(tmp_path / name)])[1]

    return expand


def test_files_folders_and_notes_are_left_as_they_are(tmp_path):
    (tmp_path / "notes.txt").write_text(f"Recorded in May.\nSee also\n{URL}\n")
    (tmp_path / "folder.csv").mkdir()
    sources = [str(tmp_path / name) for name in ("a.wav", "notes.txt", "folder.csv", "gone.csv")]
    assert expand_sources(sources) == (sources, [])


def test_a_row_declares_its_speaker_licence_and_text(expand, tmp_path):
    content = (
        f"Path;Speaker;Gender;License;Sentence;Split\nclips/a.wav;Ana;F;CC0;Da.;Dev\n{URL};;;;;"
    )
    local, remote = expand("radio.csv", content)
    assert (local.uri, local.source) == (str(tmp_path / "clips" / "a.wav"), "radio")
    declared = (local.speaker, local.gender, local.licence, local.text, local.split)
    assert declared == ("Ana", "female", "CC0", "Da.", "validation")
    assert (is_remote(local), is_remote(remote), remote.speaker) == (False, True, None)


def test_reference_text_is_inline_a_file_or_speeches(expand, tmp_path):
    (tmp_path / "book.txt").write_text("\ufeffO carte.", encoding="utf-8")
    rows = [
        {"audio": "a.wav", "reference": "Un text."},
        {"audio": "b.wav", "reference_file": "book.txt"},
        {"audio": "c.wav", "reference": "book.txt"},
        {"media_url": URL, "speeches": [{"speaker": "X", "text": "Da.", "start": 1, "end": None}]},
    ]
    assert [row.reference for row in expand("manifest.jsonl", rows)] == [
        (Speech(None, "Un text."),),
        (Speech(None, "O carte."),),
        (Speech(None, "O carte."),),
        (Speech("X", "Da.", 1, None),),
    ]


def test_rows_that_name_nothing_usable_are_rejected_not_dropped(expand):
    rows = [
        {"media_url": None, "page_url": "http://127.0.0.1/page", "reason": "media not found"},
        {"audio": "file:///a.wav"},
        {"audio": "http://[/a.wav"},
    ]
    found = expand("cdep.jsonl", rows)
    assert [row.reason for row in found] == [Reason.MISSING, *[Reason.DOWNLOAD_FAILED] * 2]
    assert (found[0].uri, found[0].detail) == ("http://127.0.0.1/page", "media not found")
    assert len({row.id for row in found}) == 3


def test_a_list_of_urls_may_have_comments(expand):
    found = expand("urls.txt", f"\ufeff# Radio\r\n{URL}\r\n\r\n  {URL}?part=2  \r\n{URL}#t=5")
    assert [row.uri for row in found] == [URL, f"{URL}?part=2", f"{URL}#t=5"]
    assert found[0].id == found[2].id != found[1].id


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("urls.txt", f"{URL}\n{URL}2\nwww.example/a.mp3\n", "line 3: .* is not one http"),
        ("a.csv", "audio,text\n", "has no rows"),
        ("a.csv", "audio,split\na.wav,later\n", "line 2: `split` is 'later'"),
        ("a.csv", "audio,reference_file\na.wav,gone.txt\n", "line 2: .*gone.txt: no such file"),
        ("a.jsonl", [{"audio_filepath": "a.wav", "offset": 3.5}], "line 1: .*vorba import"),
        ("a.jsonl", [{"audio": "a.wav", "speeches": ["Da."]}], "line 1: `speeches` must be"),
    ],
)
def test_a_faulty_manifest_is_refused_before_any_work(expand, name, content, cause):
    with pytest.raises(UsageError, match=f"{name}.*{cause}"):
        expand(name, content)


def test_the_shared_manifests_name_files_that_exist(shared):
    manifest = shared / "data" / "ro-commonvoice" / "manifest.jsonl"
    recordings = expand_sources([str(manifest)])[1]
    assert len(recordings) == 71
    assert all(row.text and row.speaker and row.source == "ro-commonvoice" for row in recordings)
    assert all((manifest.parent / row.uri).is_file() for row in recordings)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1250"])
def test_a_list_of_urls_that_is_not_utf8_is_refused_but_such_a_book_is_not(tmp_path, encoding):
    urls, book = tmp_path / "urls.txt", tmp_path / "book.txt"
    urls.write_text(f"# Emisiuni în română\n{URL}\n", encoding)
    book.write_text("A fost odată.\n", encoding)
    with pytest.raises(UsageError, match=r"urls\.txt: not UTF-8"):
        expand_sources([str(urls)])
    assert expand_sources([str(book)]) == ([str(book)], [])
