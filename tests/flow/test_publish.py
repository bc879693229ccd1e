import gzip
import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

from ray_pipeline.cli.main import main
from ray_pipeline.corpus.card import render_card
from ray_pipeline.corpus.reading import open_corpus
from ray_pipeline.corpus.settings import PublishSettings
from ray_pipeline.corpus.store import BuildInfo
from ray_pipeline.errors import VorbaError
from ray_pipeline.flow.publish import JOBS_WITHOUT_RAY, job_map, publish, publish_built
from ray_pipeline.records import LabelOrigin, Reason, Speech
from ray_pipeline.storage import Location
from tests.cluster.conftest import bucket, folder, s3_variables  # noqa: F401
from tests.corpus.made_up import GOOD, Build, clip, clips, recording, tone

NOISY = replace(GOOD, snr_db=10.0)


@pytest.fixture
def build(tmp_path):
    made = Build(tmp_path / "corpus")
    made.add("a", clips(20, 1), speaker="Ana", gender="female", licence="CC0")
    made.add("b", clips(10, 2, quality=NOISY), speaker="Ion")
    made.publish()
    return made


def splits(where):
    corpus = open_corpus(where)
    return {id: s for s in corpus.splits for id in corpus.metadata(s, ["id"])["id"].to_pylist()}


def kept(where):
    corpus = open_corpus(where)
    return [row for s in corpus.splits for group in corpus.batches(s) for row in group.to_pylist()]


def contents(where):
    return {file.uri: file.read() for file in where.files()}


def test_the_whole_cycle_works_on_each_kind_of_storage(folder):  # noqa: F811
    build = Build(folder)
    build.add("a", [*clips(12), clip("prea zgomotos aici", 40, quality=NOISY)], 5, speaker="Ana")
    before = build.publish()
    after = publish(folder.uri, ["filters.min_snr_db=5"])
    assert (before.funnel.kept.count, after.funnel.kept.count) == (12, 13)
    assert {row["audio"]["bytes"] for row in kept(folder)} == {tone(2.0)}
    names = {file.uri.removeprefix(f"{folder}/") for file in folder.files()}
    assert {name for name in names if not name.startswith(("work/", "assignments/"))} == {
        *("README.md", "recordings.parquet", "summary.json", "report.html"),
        *(f"data/{after.generation}/{split}-00000-of-00001.parquet" for split in after.splits),
    }
    assert main(["export", folder.uri, "--format", "lhotse", "--out", f"{folder}/cuts"]) == 0
    cuts = gzip.decompress((folder / "cuts/cuts_test.jsonl.gz").read()).splitlines()
    assert Location(json.loads(cuts[0])["recording"]["sources"][0]["source"]).read() == tone(2.0)


def test_new_thresholds_are_applied_and_remembered(build, capsys):
    assert main(["publish", build.corpus.uri, "--set", "filters.min_snr_db=5"]) == 0
    assert "filters.min_snr_db=5.0" in capsys.readouterr().out
    assert publish(build.corpus, ["filters.min_words=2"]).funnel.kept.count == 30
    assert build.publish().funnel.kept.count == 30
    assert main(["publish", build.corpus.uri, "--reset"]) == 0
    assert open_corpus(build.corpus).summary.funnel.kept.count == 20


def test_a_build_that_itself_changes_or_names_a_setting_has_the_last_word(build):
    publish(build.corpus, ["filters.min_snr_db=5", "filters.min_words=2", "split.repeats=9"])
    changed = build.publish(filters={"min_snr_db": 12})
    assert changed.remembered == {"filters.min_words": 2, "split.repeats": 9}
    named = build.publish(["filters.min_words=null"], filters={"min_snr_db": 12})
    assert named.remembered == {"split.repeats": 9}


def test_a_stored_verdict_is_changed_by_no_threshold(tmp_path):
    build = Build(tmp_path)
    build.add("a", clips(3, reason=Reason.CUT_MID_WORD))
    assert build.publish(filters={"min_edge_db": None}).funnel.rejected["cut_mid_word"].count == 3
    assert main(["publish", str(tmp_path)]) == 1


def test_published_clips_hold_still_through_growth_thresholds_and_a_lost_work_store(build):
    before = splits(build.corpus)
    publish(build.corpus, ["filters.min_snr_db=40"])
    (build.corpus / "work").delete()
    again = Build(build.corpus)
    again.add("0-first", clips(40, 3), speaker="Dan")
    again.add("a", clips(20, 1), speaker="Ana")
    again.publish(["filters.min_snr_db=15"], split={"seed": 7})
    assert before.items() < splits(build.corpus).items()


def test_publishing_with_other_split_settings_draws_anew(build):
    summary = publish(build.corpus, ["split.test=0.5", "split.validation=0"])
    assert {name: split.clips for name, split in summary.splits.items()} == {
        "train": 10,
        "test": 10,
    }


def test_a_split_that_a_threshold_empties_is_reported(tmp_path):
    build = Build(tmp_path)
    for n in range(10):
        build.add(f"r{n}", clips(3, n), speaker=f"s{n}")
    build.publish()
    tested = open_corpus(tmp_path).metadata("test")["speaker"][0]
    summary = publish(tmp_path, [f"speaker_hours.{tested}=0"])
    assert "test holds 0.0%" in summary.warnings[0]


def test_speaker_caps_hold_and_keep_what_was_published(build):
    publish(
        build.corpus, ["filters.min_snr_db=5", "max_speaker_hours=0.005", "speaker_hours.Ion=0.002"]
    )
    summary = build.publish()
    assert {s["speaker"]: s["kept_s"] for s in summary.speakers} == {"Ana": 18, "Ion": 6}
    assert summary.funnel.rejected["speaker_cap"].count == 18
    before = splits(build.corpus)
    build.add("c", clips(50, 3), speaker="Ana")
    build.publish()
    assert splits(build.corpus) == before


def test_exclude_removes_other_corporas_test_transcripts(build, tmp_path):
    other = Build(tmp_path / "other")
    other.add("x", clips(20, 1)[:15], split="test")
    other.publish()
    summary = publish(build.corpus, [f"exclude=[{other.corpus}]"])
    corpus, banned = open_corpus(build.corpus), {c.text for c in clips(15, 1)}
    for split in ("train", "validation"):
        assert banned.isdisjoint(corpus.metadata(split)["text"].to_pylist())
    assert summary.funnel.rejected["in_test_set"].count >= 13


def test_an_imported_test_split_is_never_filtered(tmp_path):
    build = Build(tmp_path)
    for seed, split in enumerate(("train", "dev", "test")):
        labelled = clips(3, seed, label_origin=LabelOrigin.SOURCE)
        labelled[0] = replace(labelled[0], quality=NOISY)
        build.add(split, labelled, split=split, speaker="Ana")
    summary = build.publish()
    assert {n: s.clips for n, s in summary.splits.items()} == {
        "train": 2,
        "validation": 2,
        "test": 3,
    }
    assert publish(tmp_path, ["speaker_hours.Ana=0"]).funnel.kept.count == 3


def test_a_renamed_input_keeps_its_clips_and_takes_its_new_declarations(build):
    before = splits(build.corpus)
    moved = replace(build.inventory[0], uri="/new/z.wav", source="new", licence="CC BY 4.0")
    build.inventory = [replace(moved, uri="/copy.wav", reason=Reason.DUPLICATE), moved]
    build.publish()
    assert splits(build.corpus) == before
    rows = {(r["recording"], r["source"], r["licence"], r["gender"]) for r in kept(build.corpus)}
    assert rows == {("/new/z.wav", "new", "CC BY 4.0", "female")}


def test_pieces_of_other_settings_are_not_published(build):
    changed = Build(build.corpus, key="other")
    changed.inventory = changed.inventory[1:]
    changed.add("a", clips(4, 9))
    funnel = changed.publish().funnel
    assert (funnel.cut.count, funnel.unfinished.count) == (4, 1)


def test_a_rebuild_that_was_stopped_does_not_displace_the_corpus(build):
    build.store.save_build(BuildInfo(PublishSettings().model_dump(mode="json"), "other"))
    with pytest.raises(VorbaError, match="has not finished"):
        publish(build.corpus)
    assert len(kept(build.corpus)) == 20


def test_a_reference_rescues_a_clip_and_its_words_follow(tmp_path):
    true = "Domnul Ștefănescu a citit raportul comisiei de buget."
    heard = "Domnul Stefan escu a citit raportul comisiei de buget."
    build = Build(tmp_path)
    doubted = clip(heard, 0, 4.0, second_reading=true, agreement=0.9, unmatched_words=1)
    build.add("a", [doubted], reference=(Speech(None, f"Începem ședința. {true} Vă mulțumesc."),))
    build.publish()
    (row,) = kept(tmp_path)
    assert (row["text"], row["label_origin"]) == (true, "reference")
    assert [word["text"] for word in row["words"]] == true.split()
    assert publish(tmp_path, ["reference.enabled=false"]).funnel.kept.count == 0


def test_an_unchanged_corpus_keeps_its_generation_and_its_files(build):
    shard = open_corpus(build.corpus).shards("train")[0]
    written = shard.filesystem.get_file_info(shard.path).mtime_ns
    publish(build.corpus)
    assert open_corpus(build.corpus).shards("train") == [shard]
    assert shard.filesystem.get_file_info(shard.path).mtime_ns == written


@pytest.mark.parametrize("writes", range(12))
def test_whenever_a_publish_dies_readers_get_one_whole_generation(build, monkeypatch, writes):
    create, made = Location.create, []

    def failing(location):
        made.append(location)
        if len(made) > writes:
            raise OSError("no space left")
        return create(location)

    with monkeypatch.context() as patch:
        patch.setattr(Location, "create", failing)
        with pytest.raises(OSError, match="no space"):
            publish(build.corpus, ["filters.min_snr_db=5"])
    committed = build.corpus / "README.md" in made[:writes]
    assert len(kept(build.corpus)) == (30 if committed else 20)
    assert open_corpus(build.corpus).summary.funnel.kept.count == (30 if committed else 20)


def test_a_lost_lock_stops_the_publish_before_the_card(build):
    class Lost:
        def check(self):
            raise VorbaError("lost")

    card = (build.corpus / "README.md").read()
    with pytest.raises(VorbaError, match="lost"):
        publish_built(build.corpus, PublishSettings(filters={"min_snr_db": 5}), lock=Lost())
    assert (build.corpus / "README.md").read() == card


def test_without_the_work_store_it_explains_and_changes_nothing(build, capsys):
    shutil.rmtree(f"{build.corpus}/work")
    before = contents(build.corpus)
    assert main(["publish", build.corpus.uri, "--set", "filters.min_snr_db=5"]) == 1
    assert "no work store" in capsys.readouterr().err
    assert contents(build.corpus) == before


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("filters.min_snr_bd=5", "did you mean filters.min_snr_db"),
        ("filters.min_s=40", "min_s must not exceed max_s"),
        ("split.test=0.95", "less than 1"),
        ("clips.margin_s=0.3", "needs `vorba build`"),
        ("language=en", "needs `vorba build`"),
        ("exclude=[/nowhere]", "exclude: /nowhere"),
    ],
)
def test_a_wrong_setting_is_named_and_not_remembered(build, capsys, override, message):
    before = contents(build.corpus)
    assert main(["publish", build.corpus.uri, "--set", override]) == 2
    assert message in capsys.readouterr().err
    assert contents(build.corpus) == before


def test_another_folder_is_never_published_into(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    assert main(["publish", str(tmp_path)]) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["README.md"]


def test_the_card_says_what_the_corpus_is(build):
    card = (build.corpus / "README.md").read().decode()
    for fact in (
        "machine-made",
        "| − Too noisy | 10 clips",
        "| Ana | female |",
        "| made-up | CC0 |",
    ):
        assert fact in card
    assert "| a/model | abc123 |" in card
    assert "min_snr_db: 15.0" in card
    summary = open_corpus(build.corpus).summary
    summary.speakers[0]["speaker"] = "<b>|[x](y)"
    assert r"| \<b\>\|\[x\](y) |" in render_card(summary)


def test_secrets_in_urls_reach_no_published_file(tmp_path):
    url = "https://ana:hunter2@example.org/a.mp3?X-Amz-Signature=hunter2&X-Amz-Date=1"
    build = Build(tmp_path)
    build.add("a", clips(5), uri=url, source=url, speaker="Ana", warnings=(f"slow: {url}",))
    build.inventory.append(
        recording("b", uri=url, reason=Reason.DOWNLOAD_FAILED, detail=f"403 {url}")
    )
    build.publish()
    assert kept(tmp_path)[0]["recording"] == "https://example.org/a.mp3"
    for path in (p for p in tmp_path.rglob("*.*") if "work" not in p.relative_to(tmp_path).parts):
        is_table = path.suffix == ".parquet"
        assert "hunter2" not in (
            str(pq.read_table(path).to_pylist()) if is_table else path.read_text()
        ), path


def test_a_corpus_of_many_shards_is_written_by_ray_tasks(tmp_path, local_ray):
    build = Build(tmp_path)
    made = [clip(c.text, c.start, 1 + n % 4 / 2) for n, c in enumerate(clips(60))]
    build.add("a", made, per_piece=4)
    build.publish(shard_mb=0.05)
    assert len(open_corpus(tmp_path).shards("train")) > JOBS_WITHOUT_RAY
    assert {r["text"]: r["audio"]["bytes"] for r in kept(tmp_path)} == {
        c.text: c.flac for c in made
    }


def test_an_error_in_a_task_reaches_the_user_as_itself(local_ray):
    def fail(job):
        raise VorbaError(f"piece {job} is damaged")

    with job_map() as run, pytest.raises(VorbaError, match=r"^piece 0 is damaged$"):
        list(run(fail, range(JOBS_WITHOUT_RAY + 1)))


def test_row_groups_are_small_enough_to_stream(tmp_path):
    build = Build(tmp_path)
    build.add("a", clips(300), per_piece=70)
    build.publish()
    assert [len(group) for group in open_corpus(tmp_path).batches("train")] == [100, 100, 40]


def test_a_small_publish_loads_no_heavy_library(build):
    script = "import json, sys; from ray_pipeline.cli.main import main; "
    script += f"main(['publish', {build.corpus.uri!r}]); print(json.dumps(list(sys.modules)))"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    loaded = json.loads(output.stdout.splitlines()[-1])
    assert {"torch", "ray", "datasets", "transformers", "plotly", "sklearn"}.isdisjoint(loaded)
