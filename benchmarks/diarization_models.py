"""Real speaker models in the formats that Vorba loads, from `scripts/fetch-speaker-test-weights`.

They stand in for the hub's gated models in tests and benchmarks, and nowhere else.
"""

import os
import runpy
import shutil
import warnings
from pathlib import Path

import numpy as np
import torch
import yaml

from ray_pipeline.speakers.pipeline import import_pyannote

import_pyannote()

from pyannote.audio.core.task import Problem, Resolution, Specifications  # noqa: E402
from pyannote.audio.models.blocks.pooling import StatsPool  # noqa: E402
from pyannote.audio.models.embedding.wespeaker import (  # noqa: E402
    BaseWeSpeakerResNet,
    WeSpeakerResNet34,
)

WEIGHTS = (
    Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "vorba/speaker-test-weights"
)
AGGLOMERATIVE = {"method": "centroid", "min_cluster_size": 12, "threshold": 0.7045654963945799}
VBX = {"threshold": 0.6, "Fa": 0.07, "Fb": 0.8}


def campplus() -> torch.nn.Module:
    if not WEIGHTS.is_dir():
        raise FileNotFoundError(f"no {WEIGHTS}: run scripts/fetch-speaker-test-weights")
    network = runpy.run_path(str(WEIGHTS / "campplus.py"))["CAMPPlus"](embedding_size=192)
    network.load_state_dict(torch.load(WEIGHTS / "campplus.pt", weights_only=True))
    del network.xvector.dense.nonlinear.relu  # the wheel's addition; CAM++ ends at the batch norm
    return network.eval()


class MaskedCamPlus(torch.nn.Module):
    """CAM++ with the interface of pyannote's ResNet: frames first, then pooling under a mask."""

    embed_dim = 192

    def __init__(self):
        super().__init__()
        network = campplus()
        *layers, _, self.dense = network.xvector
        self.trunk = torch.nn.Sequential(network.head, *layers)
        self.pool = StatsPool()

    def forward_frames(self, fbank):
        return self.trunk(fbank.permute(0, 2, 1))

    def forward_embedding(self, frames, weights=None):
        statistics = self.pool(frames, weights=weights)
        return None, self.dense(statistics.flatten(0, -2)).unflatten(0, statistics.shape[:-1])

    def forward(self, fbank, weights=None):
        return self.forward_embedding(self.forward_frames(fbank), weights)


class CamPlusEmbedding(BaseWeSpeakerResNet):
    def __init__(self):
        super().__init__(window_type="povey")
        self.resnet = MaskedCamPlus()


class Resemblyzer(torch.nn.Module):
    """Waveform in and embedding out, as ECAPA2: the mean over 1.6 s parts at -30 dBFS."""

    def __init__(self):
        import librosa

        super().__init__()
        self.lstm = torch.nn.LSTM(40, 256, 3, batch_first=True)
        self.linear = torch.nn.Linear(256, 256)
        state = torch.load(WEIGHTS / "resemblyzer.pt", "cpu", weights_only=True)["model_state"]
        self.load_state_dict({name: state[name] for name in self.state_dict()})
        mel = librosa.filters.mel(sr=16000, n_fft=400, n_mels=40)
        self.register_buffer("mel", torch.from_numpy(mel))
        self.register_buffer("window", torch.hann_window(400))

    def forward(self, waves: torch.Tensor) -> torch.Tensor:
        waves = waves * 0.0316 / waves.square().mean(1, keepdim=True).sqrt().clamp(min=1e-6)
        power = torch.stft(waves, 400, 160, window=self.window, return_complex=True).abs().square()
        parts = (self.mel @ power).unfold(2, min(160, power.shape[2]), 160).permute(0, 2, 3, 1)
        _, (hidden, _) = self.lstm(parts.flatten(0, 1))
        vectors = torch.nn.functional.normalize(self.linear(hidden[-1]).relu(), dim=1)
        return vectors.reshape(waves.shape[0], -1, 256).mean(1)


def write_pipeline(folder: Path, *, resnet: bool = False, vbx: bool = False) -> Path:
    """A folder laid out like pyannote/speaker-diarization-community-1.

    Segmentation is pyannote's segmentation-3.0. The embedder is CAM++, or pyannote's ResNet34 with
    random weights. The PLDA is an identity, and the thresholds are those of pyannote's pipelines.
    """
    torch.manual_seed(0)
    embedding = WeSpeakerResNet34() if resnet else CamPlusEmbedding()
    for part in ("segmentation", "embedding", "plda"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    shutil.copy(WEIGHTS / "segmentation.bin", folder / "segmentation/pytorch_model.bin")
    embedding.specifications = Specifications(Problem.REPRESENTATION, Resolution.CHUNK, 5.0)
    checkpoint = {"state_dict": embedding.state_dict(), "pytorch-lightning_version": "2.4.0"}
    embedding.on_save_checkpoint(checkpoint)
    torch.save(checkpoint, folder / "embedding/pytorch_model.bin")
    zero, one = np.zeros(embedding.dimension), np.eye(embedding.dimension)
    np.savez(folder / "plda/xvec_transform.npz", mean1=zero, mean2=zero, lda=one)
    np.savez(folder / "plda/plda.npz", mu=zero, tr=one, psi=zero + 1)
    parts = {part: f"$model/{part}" for part in ("segmentation", "embedding", "plda")}
    config = {
        "pipeline": {
            "name": "pyannote.audio.pipelines.SpeakerDiarization",
            "params": parts
            | {
                "clustering": "VBxClustering" if vbx else "AgglomerativeClustering",
                "segmentation_batch_size": 32,
                "embedding_batch_size": 32,
                "embedding_exclude_overlap": True,
            },
        },
        "params": {
            "clustering": VBX if vbx else AGGLOMERATIVE,
            "segmentation": {"min_duration_off": 0.0},
        },
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return folder


def write_onnx(file: Path) -> Path:
    """CAM++ with the input and output of WeSpeaker's exports."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            campplus(),
            (torch.zeros(1, 300, 80),),
            file,
            input_names=["feats"],
            output_names=["embs"],
            dynamic_axes={"feats": {0: "B", 1: "T"}, "embs": {0: "B"}},
            dynamo=False,
        )
    return file


def write_torchscript(file: Path) -> Path:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.jit.script(Resemblyzer().eval()).save(file)
    return file
