import os

import pytest


@pytest.fixture(scope="session")
def weights():
    """The module that assembles real models from the fetched test weights."""
    from benchmarks import diarization_models

    if not diarization_models.WEIGHTS.is_dir():
        why = "run scripts/fetch-speaker-test-weights"
        pytest.fail(why) if os.environ.get("CI") == "true" else pytest.skip(why)
    return diarization_models


@pytest.fixture(scope="session")
def pipeline(weights, tmp_path_factory):
    return weights.write_pipeline(tmp_path_factory.mktemp("pipeline"))


@pytest.fixture(scope="session")
def utterances(shared):
    """utterances("1688") is that reader's files, those of about seven seconds first."""
    from benchmarks.recordings import manifest

    rows = sorted(manifest(shared / "data/en-speakers"), key=lambda row: abs(row["duration"] - 7))
    return lambda speaker: [row for row in rows if row["speaker"] == speaker]
