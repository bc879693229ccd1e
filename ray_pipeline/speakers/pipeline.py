"""Load a pyannote pipeline from a folder, with no traffic of its own."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import yaml

from ray_pipeline.errors import UsageError, VorbaError

CONFIG = "config.yaml"
_CLUSTERINGS = ("VBxClustering", "AgglomerativeClustering")  # these find the number of speakers


def import_pyannote() -> ModuleType:
    os.environ["PYANNOTE_METRICS_ENABLED"] = "0"  # pyannote reads it before every report
    with warnings.catch_warnings(), _hidden("nemo"):
        warnings.simplefilter("ignore")  # of a decoder that is not used here
        import pyannote.audio.pipelines

    module: ModuleType = pyannote.audio
    return module


@contextlib.contextmanager
def _hidden(package: str) -> Iterator[None]:
    """pyannote imports NeMo wherever it is installed, which takes seconds and prints notices."""
    if package in sys.modules:
        yield
        return
    sys.modules[package] = None  # type: ignore[assignment]  # makes importing it fail
    try:
        yield
    finally:
        del sys.modules[package]


def read_config(folder: Path) -> dict[str, Any]:
    """The pipeline's configuration, if it is one that runs on this machine's own models."""
    file = folder / CONFIG
    try:
        config: dict[str, Any] = yaml.safe_load(file.read_bytes())
        name = str(config["pipeline"]["name"])
        clustering = config["pipeline"].setdefault("params", {}).get("clustering", _CLUSTERINGS[0])
    except (OSError, yaml.YAMLError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{file}: not the configuration of a pyannote pipeline: {error}") from None
    if not name.endswith(".SpeakerDiarization"):  # pyannote's hosted pipelines upload the audio
        raise UsageError(f"{file}: {name} is not pyannote's local SpeakerDiarization pipeline")
    if clustering not in _CLUSTERINGS:
        raise UsageError(f"{file}: clustering is {clustering}; use {' or '.join(_CLUSTERINGS)}")
    return config


def load_pipeline(folder: Path) -> Any:
    config = read_config(folder)
    audio = import_pyannote()
    from pyannote.audio.core.pipeline import expand_subfolders
    from pyannote.audio.core.plda import PLDA

    expand_subfolders(config, folder)
    parameters = config["pipeline"]["params"]
    if parameters.get("clustering") == "AgglomerativeClustering":
        # Never used, but without one the constructor downloads a gated one.
        parameters.setdefault("plda", object.__new__(PLDA))
    try:
        pipeline = audio.Pipeline.from_pretrained(config)
    except Exception as error:  # of a missing file, of unpickling, of the hub
        raise VorbaError(f"the pyannote pipeline in {folder} does not load: {error}") from error
    if not pipeline.instantiated:
        pipeline.instantiate(pipeline.default_parameters())
    return pipeline
