"""Tiny float32 models on this device: the engines must give transformers' very tokens."""

from pathlib import Path
from typing import Any

import torch

from benchmarks.gpu import reference
from benchmarks.gpu.random_models import noise, random_parakeet, random_whisper, words
from ray_pipeline.asr.parakeet import ParakeetEngine
from ray_pipeline.asr.torch_whisper import TorchWhisperEngine


def check_tokens(folder: Path) -> dict[str, Any]:
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        found = {
            "whisper": _whisper(folder / "whisper"),
            "parakeet": _parakeet(folder / "parakeet"),
        }
    if differing := [name for name, check in found.items() if not check["equal"]]:
        return found | {"error": f"tokens differ from transformers': {', '.join(differing)}"}
    return found


def _whisper(folder: Path) -> dict[str, Any]:
    model = random_whisper(folder, torch.float32, tiny=True)
    windows = [noise(3 + 2.5 * seed, seed) for seed in range(11)]
    expected = reference.whisper_tokens(model, folder, reference.whisper_inputs(model, windows))
    spelt = words(model.config.vocab_size)
    flawed = [" ".join(spelt[t if n % 5 else 9] for n, t in enumerate(own)) for own in expected]
    engine = TorchWhisperEngine(folder, language="ro", precision="float32", threads=_threads())
    equal = True
    for drafts in 2 * ([None] * len(windows), flawed):  # the second round only replays graphs
        engine.listen(windows)
        equal &= [decoding.tokens for decoding in engine.decode(drafts)] == expected
    return {"equal": equal, "tokens": sum(map(len, expected))}


def _parakeet(folder: Path) -> dict[str, Any]:
    model = random_parakeet(folder, torch.float32, tiny=True)
    batch = [noise(9 - 0.73 * seed, seed) for seed in range(12)]
    expected = reference.parakeet_tokens(model, reference.parakeet_inputs(model, batch))
    engine = ParakeetEngine(folder, precision="float32", threads=_threads())
    lengths = [engine.encoder.frame_count(samples) for samples in batch]
    rounds = [engine.decoder(engine.encoder(batch), lengths) for _ in range(2)]
    equal = all([own.tolist() for own in decoded] == expected for decoded in rounds)
    return {"equal": equal, "tokens": sum(map(len, expected))}


def _threads() -> int:
    return torch.get_num_threads()
