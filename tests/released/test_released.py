"""What each release wrote must open whole, and its work must not be done again."""

import logging
import tarfile
from pathlib import Path

import pytest

from ray_pipeline.corpus.reading import open_corpus
from ray_pipeline.flow.build import build
from ray_pipeline.flow.importing import import_corpus
from ray_pipeline.flow.publish import publish
from ray_pipeline.training.job import train
from tests.flow.build_audio import rows
from tests.released.write import BUILDING, TRAINING, WRITTEN_IN

RELEASES = ["0.1.0"]


@pytest.fixture(params=RELEASES)
def released(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def clips(corpus):
    return [(row["id"], row["text"], row["audio"]["bytes"]) for row in rows(corpus)]


@pytest.mark.parametrize(("name", "count"), [("built", 2), ("imported", 1)])
def test_a_corpus_is_published_again_unchanged(released, name, count):
    before, kept = open_corpus(released / name).summary, clips(released / name)
    after = publish(released / name)
    assert len(kept) == count
    assert clips(released / name) == kept
    assert (after.funnel, after.remembered) == (before.funnel, before.remembered)


def test_a_build_and_an_import_read_no_audio_again(local_ray, released, monkeypatch):
    before = clips(released / "built"), clips(released / "imported")
    monkeypatch.setattr("ray_pipeline.flow.build.process", None)
    monkeypatch.setattr("ray_pipeline.flow.importing._run", None)
    build([released / "audio"], released / "built", "laptop", overrides=BUILDING)
    import_corpus([released / "labelled/rows.jsonl"], released / "imported", prune=True)
    assert (clips(released / "built"), clips(released / "imported")) == before


def test_a_stopped_training_run_goes_on(local_ray, released, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("ray_pipeline"), "handlers", [caplog.handler])
    caplog.set_level(logging.INFO, "ray_pipeline")
    start = released / "run/work/start.json"
    start.write_text(start.read_text().replace(str(WRITTEN_IN), str(released)))
    settings = [f"model.base={released / 'base'}", *TRAINING]
    trained = train([released / "built"], released / "run", overrides=settings)
    assert "from step 1" in caplog.text
    assert (trained.start.steps, trained.progress.step) == (3, 3)
