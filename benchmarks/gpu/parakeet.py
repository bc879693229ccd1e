"""Parakeet TDT 0.6B's shape on 30 s windows, writing a token every second frame."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.gpu import reference
from benchmarks.gpu.limits import Limits, peak_memory, rates_by_batch, release_memory, wall_s
from benchmarks.gpu.random_models import noise, random_parakeet
from ray_pipeline.asr.devices import pick_device, pick_dtype
from ray_pipeline.asr.parakeet import ParakeetEngine
from ray_pipeline.records import SAMPLE_RATE, Samples


@torch.inference_mode()
def measure_parakeet(folder: Path, limits: Limits, *, tiny: bool, peer: bool) -> dict[str, Any]:
    model = random_parakeet(folder, pick_dtype(pick_device(), "auto"), tiny=tiny)
    config, window_s, results = model.config.encoder_config, 2 if tiny else 30, {}
    if peer:
        sizes = (2,) if tiny else (128, 256, 384, 512)
        results["transformers"] = rates_by_batch(lambda n: _peer_rate(model, window_s, n), sizes)
    model.to("meta")  # frees its weights
    release_memory()
    engine = ParakeetEngine(folder, precision="auto", threads=torch.get_num_threads())
    count = 2 if tiny else int(engine.batch_s / window_s)
    batch = [noise(window_s, seed) for seed in range(count)]
    engine.read_batch(batch)  # records the graphs
    total_s = wall_s(lambda: engine.read_batch(batch))
    encoder_s = wall_s(lambda: engine.encode(batch))
    frames, lengths = engine.encode(batch), [engine.encoder.frame_count(batch[0])] * count
    floor_s = count * _encoder_flops(config, lengths[0]) / limits.flops
    results["vorba"] = {
        "batch": count,
        "times_real_time": count * window_s / total_s,
        "encoder_ms_per_window": 1000 * encoder_s / count,
        "encoder_share_of_matrix_rate": floor_s / encoder_s,
        "decoder_ms_per_window": 1000 * wall_s(lambda: engine.decoder(frames, lengths)) / count,
        "unseen_clips_times_real_time": _unseen_clips_rate(engine, batch[0], count),
    } | peak_memory()
    if peer:
        best = max(results["transformers"].values())
        results["speedup"] = results["vorba"]["times_real_time"] / best
    return results


def _unseen_clips_rate(engine: ParakeetEngine, window: Samples, count: int) -> float:
    """Sentence lengths that never repeat, so that whatever a new size costs is counted."""
    shares = np.random.default_rng(0).lognormal(np.log(0.2), 0.55, (12, count)).clip(0.03, 1)
    batches = [[window[: int(share * len(window))] for share in row] for row in shares]
    for batch in batches[:6]:
        engine.read_batch(batch)
    audio_s = shares[6:].sum() * len(window) / SAMPLE_RATE
    return float(audio_s / wall_s(lambda: list(map(engine.read_batch, batches[6:])), 1))


def _peer_rate(model: Any, window_s: int, count: int) -> float:
    """Its features are ready on the device, and it gives no text."""
    one = reference.parakeet_inputs(model, [noise(window_s, 0)])
    inputs = {name: torch.cat([tensor] * count) for name, tensor in one.items()}
    reference.parakeet_tokens(model, inputs)
    return count * window_s / wall_s(lambda: reference.parakeet_tokens(model, inputs), 1)


def _encoder_flops(config: Any, frames: int) -> float:
    """For one window: the blocks' linear layers and attention."""
    width = config.hidden_size
    layer = 4 * width * config.intermediate_size + 7 * width**2 + 3 * frames * width
    return 2.0 * frames * config.num_hidden_layers * layer
