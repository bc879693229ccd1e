"""The doctor's checks that run on a worker: each library does a little real work on its device.

A check returns what it saw, or raises `VorbaError` with the remedy. None downloads anything.
"""

import importlib.metadata
import importlib.util
import math
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ray_pipeline.asr.cublas import preload_cublas
from ray_pipeline.errors import VorbaError

LEAST_SHARED_MEMORY_GB = 2.0
_WIDTH, _MELS, _FRAMES, _TOKENS = 64, 80, 3000, 8  # of the Whisper that is made up here


def check_shared_memory() -> str:
    if not Path("/dev/shm").is_dir():
        return "not needed on this system"
    size_gb = shutil.disk_usage("/dev/shm").total / 1e9
    if size_gb < LEAST_SHARED_MEMORY_GB:
        raise VorbaError(
            f"/dev/shm has {size_gb:.2f} GB, so audio would pass between stages through the disk; "
            "start the container with --shm-size 8g"
        )
    return f"{size_gb:.0f} GB"


def check_torch(on_gpu: bool) -> str:
    import torch

    if on_gpu and not torch.cuda.is_available():
        raise VorbaError(
            f"torch {torch.__version__} cannot use this node's GPU: update the NVIDIA driver to "
            f"one for CUDA {torch.version.cuda or 13}, and install torch's CUDA build"
        )
    ones = torch.ones(1, 8, 8, device="cuda" if on_gpu else "cpu")
    if torch.conv1d(ones @ ones, ones).item() != 512:
        raise VorbaError("torch miscalculates on this device; take the node out of service")
    if not on_gpu:
        return f"{torch.__version__} on the CPU"
    free, total = torch.cuda.mem_get_info()
    name = torch.cuda.get_device_name()
    return f"{torch.__version__} on {name}, {free / 1e9:.0f} of {total / 1e9:.0f} GB free"


def check_whisper_encode(on_gpu: bool) -> str:
    """CTranslate2 opens cuBLAS only at its first encode, so loading a model proves nothing."""
    import ctranslate2

    if on_gpu:
        preload_cublas()
    device = "cuda" if on_gpu else "cpu"
    features = ctranslate2.StorageView.from_array(np.ones((1, _MELS, _FRAMES), np.float32))
    with tempfile.TemporaryDirectory() as folder:
        _save_random_whisper(folder)
        try:
            encoded = ctranslate2.models.Whisper(folder, device).encode(features, to_cpu=True)
        except (RuntimeError, ValueError) as error:
            raise VorbaError(
                f"CTranslate2 cannot encode ({error}): update the NVIDIA driver, and "
                "pip install 'vorba[cuda]'"
            ) from None
    if not np.isfinite(np.asarray(encoded)).all():
        raise VorbaError("CTranslate2 miscalculates on this device; take the node out of service")
    return f"CTranslate2 {ctranslate2.__version__} encoded a window on {device}"


def check_transducer_loss(on_gpu: bool) -> str:
    """The loss that FastConformer is trained with, on a case that can be worked out by hand."""
    import torch

    from ray_pipeline.training.transducer import transducer_loss

    device = "cuda" if on_gpu else "cpu"
    blank = torch.full((1, 2, 2), -math.log(3), device=device, requires_grad=True)
    frames, labels = torch.tensor([2], device=device), torch.tensor([1], device=device)
    loss = transducer_loss(blank, blank[:, :, :1], frames, labels)
    torch.autograd.grad(loss, blank)
    # One label in two frames has two paths, of three steps that each have a chance of 1 in 3.
    if not math.isclose(loss.item(), -math.log(2 / 27), rel_tol=1e-4):
        raise VorbaError("torch miscalculates on this device; take the node out of service")
    return f"right on {device}"


def check_nemo() -> str:
    if not importlib.util.find_spec("nemo"):
        raise VorbaError("this recipe needs NeMo: pip install 'vorba[nemo]'")
    from ray_pipeline.asr.nemo import import_models

    import_models()
    return f"{importlib.metadata.version('nemo-toolkit')} loads"


def check_compiler() -> str:
    if not (compiler := shutil.which(os.environ.get("CC", "cc")) or shutil.which("gcc")):
        raise VorbaError("run.compile needs a C compiler: install gcc, or --set run.compile=false")
    return compiler


def _save_random_whisper(folder: str) -> None:
    from ctranslate2.specs import WhisperSpec

    spec = WhisperSpec(1, 1, 1, 1)
    random = np.random.default_rng(0)

    def values(*shape: int) -> Any:
        return random.normal(0, 0.05, shape).astype(np.float32)

    for part in _parts(spec):
        if hasattr(part, "gamma"):
            part.gamma, part.beta = values(_WIDTH), values(_WIDTH)
        elif hasattr(part, "weight"):
            part.weight = values(_WIDTH, _WIDTH)
    encoder, decoder = spec.encoder, spec.decoder
    for convolution, inputs in ((encoder.conv1, _MELS), (encoder.conv2, _WIDTH)):
        convolution.weight, convolution.bias = values(_WIDTH, inputs, 3), values(_WIDTH)
    encoder.position_encodings.encodings = values(_FRAMES // 2, _WIDTH)
    encoder.layer[0].self_attention.linear[0].weight = values(3 * _WIDTH, _WIDTH)
    decoder.embeddings.weight = values(_TOKENS, _WIDTH)
    spec.register_vocabulary([str(token) for token in range(_TOKENS)])
    spec.validate()
    spec.save(folder)


def _parts(spec: Any) -> Iterator[Any]:
    from ctranslate2.specs import LayerSpec

    yield spec
    for value in vars(spec).values():
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, LayerSpec):
                yield from _parts(child)
