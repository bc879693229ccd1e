"""Whisper large-v3's shape, made to write as many tokens as real windows hold.

`agreement.json` has a list for each real window: how many tokens in a row Parakeet's text
predicted, each run but the last followed by a token that it missed.
"""

import itertools
import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from benchmarks.gpu import reference
from benchmarks.gpu.limits import Limits, peak_memory, rates_by_batch, release_memory, wall_s
from benchmarks.gpu.random_models import SPECIAL_TOKENS, noise, random_whisper, words
from ray_pipeline.asr.devices import pick_device, pick_dtype
from ray_pipeline.asr.torch_whisper import TorchWhisperEngine
from ray_pipeline.asr.torch_whisper_decoder import POSITIONS

AGREEMENT = Path(__file__).with_name("agreement.json")
WINDOW_S = 30
PROMPT = 4
SMALL_BATCH = 20  # one ten-minute piece


class Script:
    """The tokens that each window is to get, and a draft that is wrong where the real one was."""

    def __init__(self, windows: int, vocabulary: int) -> None:
        random, spelt = np.random.default_rng(0), words(vocabulary)
        self.end = vocabulary - SPECIAL_TOKENS
        self.tokens = np.full((windows, POSITIONS), self.end)  # the choice at each position
        self.drafts: list[str | None] = []
        self.passes = self.window_passes = 0
        patterns = itertools.cycle(json.loads(AGREEMENT.read_bytes()))
        for row, runs in zip(self.tokens, patterns, strict=False):
            misses = np.cumsum(np.add(runs, 1))[:-1] - 1
            drafted = random.integers(self.end, size=sum(runs) + len(misses))
            row[PROMPT - 1 :][: len(drafted)] = drafted
            drafted[misses] = (drafted[misses] + self.end // 2) % self.end
            self.drafts.append(" ".join(spelt[token] for token in drafted))

    def steer(self, engine: TorchWhisperEngine) -> None:
        """Let every pass run in full, then replace what it chose."""
        choose = engine.decoder.choose

        def scripted(inputs: NDArray[np.int64]) -> list[list[int]]:
            positions = inputs[:, 1:2] + np.arange(len(choose(inputs)[0]))
            self.passes += 1
            self.window_passes += int((inputs[:, 0] >= 0).sum())
            return self.tokens[inputs[:, :1], positions].tolist()

        engine.decoder.choose = scripted

    def processor(self, device: torch.device) -> Any:
        """The same for transformers' `generate`."""
        tokens = torch.from_numpy(self.tokens).to(device)
        return lambda ids, scores: scores.scatter(1, tokens[:, ids.shape[1] - 1, None], torch.inf)


@torch.inference_mode()
def measure_whisper(folder: Path, limits: Limits, *, tiny: bool, peer: bool) -> dict[str, Any]:
    model = random_whisper(folder, pick_dtype(pick_device(), "auto"), tiny=tiny)
    config, results = model.config, {}
    if peer:
        sizes = (2,) if tiny else (64, 128, 192, 240)
        results["transformers"] = rates_by_batch(lambda n: _peer_rate(model, folder, n), sizes)
    model.to("meta")  # frees its weights
    release_memory()
    results["vorba"] = _measure_engine(folder, config, limits, tiny)
    if peer:
        best = max(results["transformers"].values())
        for case in ("with_draft", "no_draft"):
            results[f"speedup_{case}"] = results["vorba"][case]["times_real_time"] / best
    return results


def _peer_rate(model: Any, folder: Path, count: int) -> float:
    """Its features are ready on the device, and it gives neither text nor language."""
    features = reference.whisper_inputs(model, [noise(WINDOW_S, 0)]).repeat(count, 1, 1)
    script = Script(count, model.config.vocab_size)
    steer = [script.processor(model.device)]

    def read() -> None:
        reference.whisper_tokens(model, folder, features, steer)

    return count * WINDOW_S / min(wall_s(read, 1) for _ in range(2))  # the first warms up


def _measure_engine(folder: Path, config: Any, limits: Limits, tiny: bool) -> dict[str, Any]:
    threads = torch.get_num_threads()
    engine = TorchWhisperEngine(folder, language="ro", precision="auto", threads=threads)
    count, repeats = (2, 1) if tiny else (engine.batch_size, 3)
    windows = [noise(WINDOW_S, seed) for seed in range(count)]
    script = Script(count, config.vocab_size)
    script.steer(engine)
    engine.listen(windows)
    encoder_s = wall_s(lambda: engine.listen(windows), repeats)
    results: dict[str, Any] = {
        "batch": count,
        "tokens_per_window": float((script.tokens != script.end).sum() / count),
        "encoder_ms_per_window": 1000 * encoder_s / count,
        "encoder_share_of_matrix_rate": count * _encoder_flops(config) / limits.flops / encoder_s,
    }

    def case(drafts: list[str | None], timed: bool) -> dict[str, float]:
        script.passes = script.window_passes = 0
        engine.read_windows(windows, drafts, timed=timed)  # records the graphs
        passes, floor_s = script.window_passes, _decoder_bytes(config, script) / limits.bytes_per_s
        total_s = wall_s(lambda: engine.read_windows(windows, drafts, timed=timed), repeats)
        decoder_s = wall_s(lambda: engine.decode(drafts), repeats)
        return {
            "times_real_time": count * WINDOW_S / total_s,
            "passes_per_window": passes / count,
            "decoder_ms_per_window": 1000 * decoder_s / count,
            "decoder_share_of_memory_rate": floor_s / decoder_s,
        }

    results["with_draft"] = case(script.drafts, timed=False)
    results["no_draft"] = case([None] * count, timed=True)
    few = min(count, SMALL_BATCH)

    def read_few() -> None:
        engine.read_windows(windows[:few], script.drafts[:few], timed=False)

    read_few()
    results[f"with_draft_batch_{few}"] = {
        "times_real_time": few * WINDOW_S / wall_s(read_few, repeats)
    }
    return results | peak_memory()


def _encoder_flops(config: Any) -> float:
    """For one window, with the decoder's keys and values of it."""
    width, frames = config.d_model, config.max_source_positions
    layer = 12 * width**2 + 2 * frames * width
    rest = (2 * config.decoder_layers + 3) * width**2 + 6 * config.num_mel_bins * width
    return 2.0 * frames * (config.encoder_layers * layer + rest)


def _decoder_bytes(config: Any, script: Script) -> float:
    """The weights once a pass, and a window's keys and values in each pass that it takes."""
    width, layers = config.d_model, config.decoder_layers
    weights = 14 * layers * width**2 + config.vocab_size * width
    audio = 2 * layers * config.max_source_positions * width
    return 2.0 * (script.passes * weights + script.window_passes * audio)
