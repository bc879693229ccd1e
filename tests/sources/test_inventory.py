import builtins
import hashlib
import os
import shutil
import unicodedata

import pytest

from ray_pipeline.errors import UsageError
from ray_pipeline.records import Reason, Recording
from ray_pipeline.sources.inventory import list_inputs, take_inventory
from ray_pipeline.sources.settings import InputSettings
from ray_pipeline.storage import Location
from tests.audio.made import convert, hiss, read, write
from tests.cluster.conftest import bucket, folder, s3_variables  # noqa: F401

NAMES = [
    "ședință.wav",
    unicodedata.normalize("NFD", "întâi.wav"),
    "a b #1 100%25?.WAV",
    "-'quoted\".mp3",
    "no_extension",
    "http:x.wav",
    "one/same.wav",
    "two/same.wav",
]


def sound(path, seed=0, seconds=1):
    return write(path, hiss(seconds * 16_000, 0.1, seed))


def inventory(source, known=(), opened=None, skip=None, **settings):
    def watching(function, groups):
        (opened if opened is not None else []).extend(r.uri for group in groups for r in group)
        return map(function, groups)

    listed = list_inputs([str(source)], skip=skip)
    return take_inventory(listed, known, InputSettings(**settings), map=watching)


def reasons(rows, root):
    return {os.path.relpath(row.uri, root): row.reason for row in rows}


def test_any_name_is_listed_and_decoded_and_no_input_changes(folder, tmp_path):  # noqa: F811
    contents = {n: sound(tmp_path / "made.wav", seed).read_bytes() for seed, n in enumerate(NAMES)}
    for name, content in contents.items():
        (folder / name).write(content)
    (folder / "out/data.wav").write(b"the output folder is not an input")
    rows = inventory(folder, skip=folder / "out")
    assert {row.uri: row.sha256 for row in rows} == {
        f"{folder}/{name}": hashlib.sha256(content).hexdigest()
        for name, content in contents.items()
    }
    assert [read(row)[1].duration for row in rows] == [1] * len(NAMES)
    opened = []
    assert inventory(folder, rows, opened, skip=folder / "out") == rows
    assert not opened
    assert {name: (folder / name).read() for name in NAMES} == contents


def test_a_name_that_is_not_utf8_is_read_and_shown_as_text(tmp_path):
    sound(tmp_path / os.fsdecode("şedinţă 5%.wav".encode("iso8859-2")))
    (row,) = inventory(tmp_path)
    assert row.uri.encode().endswith(rb"\xbaedin\xfe\xe3 5%.wav")
    assert read(row)[1].duration == 1


def test_junk_copies_and_short_files_are_rows_with_reasons(tmp_path):
    shutil.copy(sound(tmp_path / "b.wav", seconds=3), tmp_path / "a.wav")
    sound(tmp_path / "short.wav", 1)
    junk = ["cover.JPG", "book.nfo", ".DS_Store", "._a.wav", "@eaDir/a.wav", "next.mp3.part"]
    for name in junk:
        sound(tmp_path / name, 2, seconds=3)
    rows = inventory(tmp_path, min_file_s=2)
    expected = {"a.wav": None, "b.wav": Reason.DUPLICATE, "short.wav": Reason.TOO_SHORT}
    assert reasons(rows, tmp_path) == expected | dict.fromkeys(junk, Reason.JUNK)
    assert len({row.id for row in rows}) == len(rows)


def test_links_are_followed_once_and_nothing_that_could_hang_is_opened(tmp_path):
    root = sound(tmp_path / "in/real/a.wav").parents[1]
    sound(tmp_path / "elsewhere/b.wav", 1)
    sound(tmp_path / "neighbour.wav", 2)
    links = {"alias": "real", "real/loop": "..", "up": "..", "more": "../elsewhere"}
    for name, target in (links | {"broken.wav": "gone", "self.wav": "self.wav"}).items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe.wav")
    assert reasons(inventory(root), root) == {
        "real/a.wav": None,
        "more/b.wav": None,
        "broken.wav": Reason.MISSING,
        "self.wav": Reason.UNREADABLE,
        "pipe.wav": Reason.NOT_AUDIO,
    }


def test_what_may_not_be_read_is_rejected_and_tried_again_next_time(tmp_path, monkeypatch):
    def denying(function):  # permissions do not bind root, who may be running the tests
        def call(path, *args, **options):
            if "locked" in str(path):
                raise PermissionError(13, "Permission denied")
            return function(path, *args, **options)

        return call

    sound(tmp_path / "locked.wav")
    sound(tmp_path / "locked/a.wav", 1)
    with monkeypatch.context() as patch:
        patch.setattr(builtins, "open", denying(open))
        patch.setattr(os, "scandir", denying(os.scandir))
        rows = inventory(tmp_path)
    assert [(r.reason, "Permission denied" in r.detail) for r in rows] == [
        (Reason.UNREADABLE, True)
    ] * 2
    assert [row.reason for row in inventory(tmp_path, rows)] == [None, None]


def test_a_rerun_opens_only_what_changed_and_equals_a_fresh_inventory(tmp_path):
    for seed, name in enumerate(["same.wav", "edited.wav", "old_name.wav", "original.wav"]):
        sound(tmp_path / name, seed)
    shutil.copy(tmp_path / "original.wav", tmp_path / "zcopy.wav")
    (tmp_path / "page.mp3").write_text("<html>")
    known = inventory(tmp_path, min_file_s=5)
    os.utime(sound(tmp_path / "edited.wav", 9), ns=(1, 1))
    (tmp_path / "old_name.wav").rename(tmp_path / "new_name.wav")
    (tmp_path / "original.wav").unlink()
    opened = []
    rows = inventory(tmp_path, known, opened, speaker_from_folder=True)
    assert opened == [str(tmp_path / "edited.wav"), str(tmp_path / "new_name.wav")]
    assert rows == inventory(tmp_path, speaker_from_folder=True)
    assert {row.speaker for row in rows} == {tmp_path.name}


def test_chapters_follow_the_setting_and_leave_no_audio_out(program, tmp_path):
    marks = tmp_path / "marks.txt"
    chapter = "[CHAPTER]\nTIMEBASE=1/1\nSTART={}\nEND={}\n"
    marks.write_text(";FFMETADATA1\n" + chapter.format(1, 2) + chapter.format(3, 4))
    source = sound(tmp_path / "a.wav", seconds=6)
    book = convert(program("ffmpeg"), source, tmp_path / "b.mka", f"-i {marks} -c:a flac")
    chapters = inventory(book)
    assert [(p.start, p.end) for row in chapters for p in read(row)[0]] == [(0, 3), (3, 6)]
    (whole,) = inventory(book, chapters, chapters=False)
    assert (whole.chapter, whole.duration) == (None, 6)
    assert inventory(book, [whole]) == chapters


def test_a_presegmented_files_transcript_is_part_of_its_identity(tmp_path):
    audio = sound(tmp_path / "a.wav")
    (tmp_path / "a.txt").write_text("\ufeffBună\r\nziua.\r\n")
    (first,) = inventory(audio, presegmented=True, min_file_s=10)
    assert (first.text, first.reason) == ("Bună ziua.", None)
    (tmp_path / "a.txt").write_text("Bună seara.")
    assert inventory(audio, [first], presegmented=True)[0].id != first.id


def test_a_manifests_rows_keep_what_they_declare(tmp_path):
    declared = [
        Recording("", str(sound(tmp_path / "a.wav")), "manifest", speaker="Ana"),
        Recording("", str(tmp_path / "gone.wav"), "manifest"),
    ]
    found, gone = take_inventory([*list_inputs([str(tmp_path)]), *declared], [], InputSettings())
    assert (found.speaker, found.duration, gone.reason) == ("Ana", 1, Reason.MISSING)


def test_a_missing_source_is_an_error_unless_allowed(folder):  # noqa: F811
    with pytest.raises(UsageError, match="gone: no such file or folder"):
        list_inputs([f"{folder}/gone"])
    assert list_inputs([f"{folder}/gone"], missing_ok=True) == []
    with pytest.raises(UsageError, match="both a source and the output"):
        list_inputs([str(folder)], skip=Location.of(folder))
