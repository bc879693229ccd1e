import os
import pickle

import pytest

from ray_pipeline.corpus.store import BuildInfo, StageTime, WorkStore, claim_folder, load_build
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.records import Ending, Piece, Reason, Span, Speech
from ray_pipeline.storage import Location
from tests.corpus.made_up import Build, clips, recording


@pytest.fixture
def store(tmp_path):
    return pickle.loads(pickle.dumps(WorkStore(Location.of(tmp_path), "key")))


def test_a_recording_is_finished_when_its_ending_and_all_its_pieces_exist(store):
    ending = Ending("a", 2, 20.0, ("a hole",), Reason.OVER_LIMIT, "too long")
    store.commit_many([Piece("a", 1, 10, 20)] * 2, [ending])
    assert (store.committed(), store.endings(), store.finished()) == ({"a": {1}}, {"a": ending}, {})
    store.commit(Piece("a", 0, 0, 10))
    assert store.finished() == {"a": ending}


def test_results_of_other_settings_are_not_seen(store):
    store.commit_many([Piece("a", 0, 0, 10)], [Ending("a", 1, 10.0)])
    other = WorkStore(store.corpus, "other")
    assert (other.committed(), other.endings()) == ({}, {})


def test_the_inventory_comes_back_as_it_was_saved(store):
    assert store.load_inventory() == []
    recordings = [
        recording(
            "a", chapter=Span(1, 2), reference=(Speech("Ana", "Bună", 1.0),), warnings=("w",)
        ),
        recording("b", uri=os.fsdecode(b"/audio/\xfe.wav"), reason=Reason.JUNK),
    ]
    store.save_inventory(recordings)
    assert store.load_inventory() == recordings


def test_a_run_with_nothing_to_do_keeps_the_timings_of_the_one_that_worked(store):
    worked = BuildInfo({}, "key", stages={"decode": StageTime(60, 1)}, wall_s=9, models_busy_s=7)
    store.save_build(worked)
    store.save_build(BuildInfo({}, "key", wall_s=0.1))
    assert load_build(store.corpus) == worked


@pytest.mark.parametrize("name", ["README.md", "summary.json", "work/notes.txt", "data/a.parquet"])
def test_a_folder_with_other_files_is_refused_and_left_alone(tmp_path, name):
    (Location.of(tmp_path) / name).write(b'{"format": "mine"}')
    with pytest.raises(UsageError, match=f"not a Vorba corpus.*{name}"):
        claim_folder(Location.of(tmp_path))
    assert Location.of(tmp_path).files() == [Location.of(tmp_path) / name]


def test_a_lock_and_a_file_managers_litter_do_not_count_as_content(tmp_path):
    folder = Location.of(tmp_path)
    for name in ("work/lock", ".DS_Store"):
        (folder / name).write(b"x")
    build = Build(folder)
    build.add("a", clips(3))
    (folder / "work/0123abcd/pieces/._a.00000.arrow").write(b"x")
    assert build.publish().funnel.kept.count == 3


def test_a_damaged_piece_is_named(tmp_path):
    build = Build(tmp_path)
    build.add("a", clips(3))
    piece = next(tmp_path.rglob("*.arrow"))
    piece.write_bytes(piece.read_bytes()[:500])
    with pytest.raises(VorbaError, match=f"{piece.name} is damaged"):
        build.publish()


def test_a_newer_format_is_refused(store):
    (store.corpus / "work/build.json").write(b'{"format": "vorba-corpus", "version": 99}')
    with pytest.raises(VorbaError, match="format version 99"):
        load_build(store.corpus)
