"""Speaker embedding models, each given the features that it was trained on."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from ray_pipeline.errors import VorbaError
from ray_pipeline.records import SAMPLE_RATE, Samples
from ray_pipeline.speakers.pipeline import import_pyannote
from ray_pipeline.speakers.vectors import Vectors, unit
from ray_pipeline.speakers.windows import batched, is_resnet, resnet_frames

Network = Callable[[torch.Tensor], torch.Tensor]  # (batch, samples) -> (batch, dimension)

_LENGTH_UNIT = SAMPLE_RATE // 2  # these models take no mask, so a batch is of one length
_BATCH_S = {"cpu": 10, "cuda": 120}


class Embedder:
    def __init__(
        self, kind: str, file: Path, *, device: torch.device, dtype: torch.dtype, threads: int
    ) -> None:
        self._device = device
        try:
            if kind == "onnx":
                self._network = _onnx(file, device, threads)
            else:
                load = _torchscript if kind == "torchscript" else _pyannote
                self._network = load(file, device, dtype)
            self.embed([np.sin(np.arange(SAMPLE_RATE, dtype=np.float32))])
        except Exception as error:  # each runtime has its own kinds
            cause = str(error).strip().splitlines()[-1:]
            raise VorbaError(
                f"{file} does not run as a {kind} embedder: {''.join(cause)}"
            ) from error

    @torch.inference_mode()
    def embed(self, audios: Sequence[Samples]) -> list[Vectors]:
        """A unit vector for each. Under a second is repeated; more loses its last half second."""
        by_length = defaultdict(list)
        for index, audio in enumerate(audios):
            by_length[max(SAMPLE_RATE, len(audio) // _LENGTH_UNIT * _LENGTH_UNIT)].append(index)
        found: dict[int, Vectors] = {}
        for length, indices in by_length.items():
            size = max(1, _BATCH_S[self._device.type] * SAMPLE_RATE // length)
            for batch in batched(indices, size):
                waves = np.stack([np.resize(audios[index], length) for index in batch])
                vectors = self._network(torch.from_numpy(waves).to(self._device))
                rows = vectors.float().numpy(force=True).reshape(len(batch), -1)
                found |= zip(batch, unit(rows), strict=True)
        return [found[index] for index in range(len(audios))]


def _torchscript(file: Path, device: torch.device, dtype: torch.dtype) -> Network:
    """ECAPA2 takes the 16 kHz waveform and computes its own features."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that TorchScript is deprecated
        model = torch.jit.load(file, map_location=device).eval()  # type: ignore[no-untyped-call]
    if device.type == "cuda" and dtype != torch.float32:
        model.half()  # the one reduced precision that ECAPA2 documents; its input stays float32

    def network(waves: torch.Tensor) -> torch.Tensor:
        # Optimised, it would compile again for every length.
        with torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            vectors: torch.Tensor = model(waves)
        return vectors

    return network


def wespeaker_features(wave: torch.Tensor) -> torch.Tensor:
    """80 Kaldi filter banks of 16-bit samples, under a Hamming window, less their mean."""
    from torchaudio.compliance import kaldi

    banks: torch.Tensor = kaldi.fbank(
        wave[None] * 32768, num_mel_bins=80, window_type="hamming", sample_frequency=SAMPLE_RATE
    )
    return banks - banks.mean(0)


def _onnx(file: Path, device: torch.device, threads: int) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers: list[object] = ["CPUExecutionProvider"]
    if device.type == "cuda" and "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        # The default benchmarks every convolution again for each new length.
        providers.insert(0, ("CUDAExecutionProvider", {"cudnn_conv_algo_search": "HEURISTIC"}))
    session = onnxruntime.InferenceSession(file, options, providers=providers)

    def network(waves: torch.Tensor) -> torch.Tensor:
        features = torch.stack([wespeaker_features(wave) for wave in waves]).numpy(force=True)
        return torch.from_numpy(session.run(None, {session.get_inputs()[0].name: features})[-1])

    return network


def _pyannote(file: Path, device: torch.device, dtype: torch.dtype) -> Network:
    model = import_pyannote().Model.from_pretrained(file).eval().to(device)
    if not is_resnet(model):
        return lambda waves: model(waves[:, None])
    return lambda waves: model.forward_embedding(
        resnet_frames(model, waves[:, None], dtype).float()
    )
