"""Building again into the same folder. The reader is a deterministic stand-in."""

import random
import shutil
from dataclasses import replace

import pytest

from ray_pipeline.corpus.lock import corpus_lock
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.flow.build import build
from ray_pipeline.flow.inputs import with_absent
from ray_pipeline.flow.packs import Work
from ray_pipeline.flow.sample import sample, spread
from ray_pipeline.flow.tally import Tally
from ray_pipeline.records import Reason, Recording
from ray_pipeline.sources.folders import rejected
from ray_pipeline.storage import Location
from tests.flow.build_audio import inputs, rows, stand_in, write_speech

SETTINGS = [*stand_in(), "audio.piece_max_s=10"]


def run(folder, *more, out="corpus", **options):
    return build(
        [folder / "audio"], folder / out, "laptop", overrides=[*SETTINGS, *more], **options
    )


def pieces(folder):
    return {file: file.stat().st_mtime_ns for file in folder.glob("corpus/work/*/pieces/*")}


def names(folder):
    return {row["recording"].rpartition("/")[2] for row in rows(folder / "corpus")}


@pytest.fixture(scope="module")
def original(tmp_path_factory, local_ray):
    folder = tmp_path_factory.mktemp("reruns") / "live"
    for first, name in ((0, "a"), (3, "b"), (6, "c")):
        write_speech(folder / "audio" / f"{name}.wav", first, count=3)
    run(folder)
    return folder.rename(folder.with_name("saved"))


@pytest.fixture
def built(original):
    live = shutil.copytree(original, original.with_name("live"))
    yield live
    shutil.rmtree(live)


def test_added_renamed_and_changed_inputs_give_what_a_fresh_build_does(built):
    before = pieces(built)
    (built / "audio" / "a.wav").rename(built / "audio" / "renamed.wav")
    write_speech(built / "audio" / "b.wav", 10, count=1)
    write_speech(built / "audio" / "new.wav", 12, count=1)

    run(built)

    assert names(built) == {"renamed.wav", "b.wav", "c.wav", "new.wav"}
    assert before.items() <= pieces(built).items()
    assert len(pieces(built)) == len(before) + 2
    run(built, out="fresh")
    assert rows(built / "corpus") == rows(built / "fresh")


def test_a_new_threshold_reads_no_audio(built, monkeypatch):
    monkeypatch.setattr("ray_pipeline.flow.build.process", None)
    kept = len(rows(built / "corpus"))
    assert 0 < run(built, "filters.min_s=3").funnel.kept.count < kept


def test_a_vanished_source_keeps_its_clips_until_it_is_pruned(built, caplog, monkeypatch):
    monkeypatch.setattr("ray_pipeline.flow.inputs.logger.handlers", [caplog.handler])
    before = rows(built / "corpus")
    (built / "audio").rename(built / "unmounted")
    assert run(built).failure is None
    assert rows(built / "corpus") == before
    assert "Keeping 3 earlier recordings" in caplog.text
    with pytest.raises(UsageError, match="3 are gone"):
        run(built, "clips.margin_s=0.3")

    (built / "unmounted").rename(built / "audio")
    (built / "audio" / "b.wav").unlink()
    run(built, prune=True)
    assert names(built) == set(inputs(built / "corpus")) == {"a.wav", "c.wav"}


def test_a_rebuild_that_loses_its_disk_leaves_the_earlier_corpus(built, monkeypatch):
    def unmount(opened, work, on_progress):
        (built / "audio").rename(built / "unmounted")
        return Tally(work, print)

    before = rows(built / "corpus")
    monkeypatch.setattr("ray_pipeline.flow.build.process", unmount)
    with pytest.raises(VorbaError, match="the earlier corpus stays"):
        run(built, "clips.margin_s=0.3")
    with pytest.raises(UsageError, match="3 are gone"):
        run(built, "clips.margin_s=0.3")
    assert run(built).failure is None
    assert rows(built / "corpus") == before


@pytest.mark.parametrize("reason", [Reason.MISSING, Reason.UNREADABLE, Reason.DOWNLOAD_FAILED])
def test_a_listed_input_that_cannot_be_reached_keeps_its_clips(reason):
    earlier = Recording("id", "/disk/a.mp3", "s", sha256="bytes")
    today = rejected(Recording("", earlier.uri, "s"), reason, "Stale file handle")
    assert with_absent([today], [earlier], {"id"}, key_changed=False) == [earlier]


def test_a_file_that_moved_and_got_a_new_transcript_loses_the_old_one():
    earlier = Recording("old", "/a/x.wav", "s", sha256="bytes", text="greșit")
    today = replace(earlier, id="new", uri="/b/x.wav", text="corect")
    assert with_absent([today], [earlier], {"old"}, key_changed=False) == [today]


def test_a_second_build_into_the_folder_is_refused(built):
    with corpus_lock(Location.of(built / "corpus")), pytest.raises(VorbaError, match="corpus"):
        run(built)


def test_a_sample_projects_the_job_and_the_build_reuses_it(built):
    whole = run(built).funnel
    shutil.rmtree(built / "corpus")

    projected = sample(
        [built / "audio"], built / "corpus", "laptop", seconds=12, overrides=SETTINGS
    )

    sampled = pieces(built)
    assert 0 < projected.sampled_s < projected.input_s == pytest.approx(whole.inputs.seconds)
    assert projected.kept_s == pytest.approx(whole.kept.seconds, rel=0.3)
    assert run(built).funnel == whole
    assert sampled.items() < pieces(built).items()


def test_a_sample_of_long_sittings_is_spread_over_them():
    work = [Work(Recording(str(i), f"{i}.mp4", "s", duration=9 * 3600)) for i in range(100)]
    chosen = spread(work, 7200, 600, random.Random(0))
    assert sum(each.seconds for each in chosen) == 7200
    assert len(chosen) >= 10
    assert chosen == spread(work, 7200, 600, random.Random(0))
