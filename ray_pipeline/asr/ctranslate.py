"""Whisper on faster-whisper and CTranslate2."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from faster_whisper import WhisperModel
from faster_whisper.tokenizer import Tokenizer
from faster_whisper.transcribe import get_suppressed_tokens
from numpy.typing import NDArray

from ray_pipeline.asr.cublas import preload_cublas
from ray_pipeline.asr.fragments import whole_words
from ray_pipeline.asr.models import Family, LocalModel, made_once
from ray_pipeline.asr.protocol import WindowReading
from ray_pipeline.errors import UsageError
from ray_pipeline.records import Samples, Word

TOKEN_CAP = 224  # CTranslate2 stops here without saying so
WINDOW_FRAMES = 3000
_CPU_BATCH, _GPU_BATCH = 8, 32


def converted(model: LocalModel) -> Path:
    """The model in CTranslate2's format, converted on first use."""
    if model.family is Family.CTRANSLATE2_WHISPER:
        return model.path

    def convert(folder: Path) -> None:
        from transformers import AutoProcessor

        converter = ctranslate2.converters.TransformersConverter(str(model.path))
        converter.convert(str(folder), quantization="float16")
        # Without these two files faster-whisper would fetch whisper-tiny's.
        processor = AutoProcessor.from_pretrained(model.path)
        processor.tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
        processor.feature_extractor.to_json_file(folder / "preprocessor_config.json")

    return made_once(f"ctranslate2/{model.revision}", convert)


def has_gpu() -> bool:
    return bool(ctranslate2.get_cuda_device_count())


class CTranslateEngine:
    def __init__(
        self, folder: Path, *, language: str, precision: str, threads: int, beam: int
    ) -> None:
        device = "cuda" if has_gpu() else "cpu"
        if device == "cuda":
            preload_cublas()
        self.batch_size = _GPU_BATCH if device == "cuda" else _CPU_BATCH
        self._beam = beam
        self._model = WhisperModel(
            str(folder), device, compute_type=_compute_type(device, precision), cpu_threads=threads
        )
        if language not in self._model.supported_languages:
            raise UsageError(f"language: the Whisper model in {folder} does not know {language!r}")
        self._multilingual = self._model.model.is_multilingual
        self._tokenizer = Tokenizer(
            self._model.hf_tokenizer, self._multilingual, task="transcribe", language=language
        )
        self._prompt = self._model.get_prompt(self._tokenizer, [], without_timestamps=True)
        self._suppressed = list(get_suppressed_tokens(self._tokenizer, [-1]))

    def read_windows(
        self, windows: Sequence[Samples], drafts: Sequence[str | None], *, timed: bool
    ) -> list[WindowReading]:
        encoded = self._model.encode(np.stack([self._features(window) for window in windows]))
        results = self._model.model.generate(
            encoded,
            [self._prompt] * len(windows),
            beam_size=self._beam,
            max_length=2 * TOKEN_CAP,
            suppress_tokens=self._suppressed,
        )
        generated = [result.sequences_ids[0] for result in results]
        tokens = [[token for token in own if token < self._tokenizer.eot] for own in generated]
        words = self._timed_words(encoded, tokens, windows) if timed else [()] * len(windows)
        return [
            WindowReading(self._tokenizer.decode(own).strip(), times, len(raw) >= TOKEN_CAP, chance)
            for own, raw, times, chance in zip(
                tokens, generated, words, self._language_chances(encoded, len(windows)), strict=True
            )
        ]

    def _features(self, window: Samples) -> NDArray[np.float32]:
        extractor = self._model.feature_extractor
        padded = np.pad(window, (0, max(0, extractor.n_samples - len(window))))
        return np.asarray(extractor(padded, padding=0)[:, :WINDOW_FRAMES])

    def _language_chances(self, encoded: Any, count: int) -> list[float | None]:
        if not self._multilingual:
            return [None] * count
        token = f"<|{self._tokenizer.language_code}|>"
        return [dict(ranked)[token] for ranked in self._model.model.detect_language(encoded)]

    def _timed_words(
        self, encoded: Any, tokens: list[list[int]], windows: Sequence[Samples]
    ) -> list[tuple[Word, ...]]:
        frames = [len(window) // self._model.feature_extractor.hop_length for window in windows]
        aligned = self._model.find_alignment(self._tokenizer, tokens, encoded, frames)
        return [
            whole_words((part["word"], float(part["start"]), float(part["end"])) for part in parts)
            for parts in aligned
        ]


def _compute_type(device: str, precision: str) -> str:
    supported = ctranslate2.get_supported_compute_types(device)
    if precision == "auto":
        preferred = ("float16", "int8") if device == "cuda" else ("int8",)
        return next((kind for kind in preferred if kind in supported), "float32")
    if precision not in supported:
        raise UsageError(f"precision: this {device} cannot run Whisper in {precision}; use auto")
    return precision
