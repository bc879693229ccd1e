"""A published corpus as `datasets` sees it."""

import numpy as np
import pytest

from ray_pipeline.flow.publish import publish
from tests.corpus.made_up import Build, clip, clips


def load(folder, cache, **options):
    import datasets

    return datasets.load_dataset(str(folder), cache_dir=str(cache), **options)


def test_datasets_loads_it_with_audio_and_follows_a_republish_with_one_cache(tmp_path):
    build = Build(tmp_path / "corpus")
    build.add("a", [*clips(20), clip("Un text mai lung decât celelalte", 70, 5.0)], speaker="Ana")
    build.publish()

    loaded = load(build.corpus, tmp_path / "cache")
    assert {name: len(split) for name, split in loaded.items()}.keys() == {
        "train",
        "validation",
        "test",
    }
    assert sum(map(len, loaded.values())) == 21
    row = loaded["test"][0]
    assert row["speaker"] == "Ana"
    assert row["recording"] == "/audio/a.wav"
    assert [word["text"] for word in row["words"]] == row["text"].split()
    assert row["audio"]["sampling_rate"] == 16000
    assert len(row["audio"]["array"]) == row["duration"] * 16000
    assert np.abs(row["audio"]["array"]).max() == pytest.approx(0.2, abs=0.001)

    publish(build.corpus, ["filters.max_s=4"])
    assert sum(map(len, load(build.corpus, tmp_path / "cache").values())) == 20
    streamed = load(build.corpus, tmp_path / "cache", streaming=True, split="train")
    assert len(next(iter(streamed))["audio"]["array"]) == 32000


def test_a_corpus_that_kept_nothing_does_not_load_as_its_rejects(tmp_path):
    build = Build(tmp_path / "corpus")
    build.add("a", clips(3, agreement=0.5))
    assert build.publish().failure == "no clip was kept"
    with pytest.raises(FileNotFoundError, match=r"No .* data files"):
        load(build.corpus, tmp_path / "cache")
