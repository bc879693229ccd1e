"""NeMo models from a .nemo file. One with a CTC head is read by that head, greedily."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ray_pipeline.asr.devices import pick_device, pick_dtype
from ray_pipeline.asr.frames import greedy_words
from ray_pipeline.asr.wav2vec2 import Audio, to_device
from ray_pipeline.errors import UsageError
from ray_pipeline.records import SAMPLE_RATE, Samples, Seconds, Word

NemoModel = Any
MIN_SAMPLES = SAMPLE_RATE // 10  # features are normalised per clip, which takes a few frames


class NemoEngine:
    def __init__(self, file: Path, *, precision: str = "auto", threads: int = 1) -> None:
        torch.set_num_threads(threads)
        device = pick_device()
        self._dtype = pick_dtype(device, precision)
        self.batch_s: Seconds = 600.0 if device.type == "cuda" else 60.0
        self._model = restore(file).to(device).eval()

    def read_batch(self, batch: Sequence[Samples]) -> list[tuple[Word, ...]]:
        if not batch:
            return []
        mixed = self._dtype != torch.float32
        with torch.no_grad(), torch.autocast(self._model.device.type, self._dtype, mixed):
            if _ctc_head(self._model) is None:
                return _read_by_transducer(self._model, batch)
            return read_words(self._model, batch)


def import_models() -> Any:
    """`nemo.collections.asr.models`, with NeMo's own logging off unless ours is verbose."""
    try:
        from nemo.utils import logging as nemo_logging

        if not logging.getLogger(__name__).isEnabledFor(logging.DEBUG):
            nemo_logging.set_verbosity(logging.ERROR)
        from nemo.collections.asr import models
    except ImportError as error:
        raise UsageError(f"NeMo models need `pip install 'vorba[nemo]'` ({error})") from error
    return models


def restore(file: Path) -> NemoModel:
    models = import_models()
    try:
        model = models.ASRModel.restore_from(str(file), map_location="cpu")
    except Exception as error:  # tar, YAML, Hydra and torch each have their own
        raise UsageError(f"{file} is not a NeMo speech recogniser: {error}") from error
    if model.cfg.preprocessor.get("sample_rate", SAMPLE_RATE) != SAMPLE_RATE:
        raise UsageError(f"{file} does not take {SAMPLE_RATE} Hz audio")
    # Otherwise every forward pass waits for one on every other training worker.
    model.encoder.sync_max_audio_length = False
    return model


def encode(model: NemoModel, clips: Sequence[Audio]) -> tuple[Tensor, Tensor]:
    """The encoder's output, [clips, width, frames], and each clip's number of frames."""
    lengths = np.array([max(len(clip), MIN_SAMPLES) for clip in clips])
    padded = np.zeros((len(clips), lengths.max()), np.float32)
    for row, clip in zip(padded, clips, strict=True):
        np.multiply(clip, 1 / 32768 if clip.dtype == np.int16 else 1, out=row[: len(clip)])
    features, counts = model.preprocessor(
        input_signal=to_device(padded, model.device), length=to_device(lengths, model.device)
    )
    if model.training and model.spec_augmentation is not None:
        features = model.spec_augmentation(input_spec=features, length=counts)
    encoded, frames = model.encoder(audio_signal=features, length=counts)
    return encoded, frames


def read_words(model: NemoModel, clips: Sequence[Audio]) -> list[tuple[Word, ...]]:
    head = _ctc_head(model)
    encoded, frames = encode(model, clips)
    best = head(encoder_output=encoded).argmax(-1).cpu().numpy()
    spellings = ["" if token == "<unk>" else token.replace("▁", " ") for token in head.vocabulary]
    spellings.append("")  # the blank
    frame_s = model.cfg.preprocessor.window_stride * getattr(model.encoder, "subsampling_factor", 2)
    return [
        greedy_words(tokens[:count], spellings, frame_s, len(clip) / SAMPLE_RATE)
        for clip, tokens, count in zip(clips, best, frames.tolist(), strict=True)
    ]


def _ctc_head(model: NemoModel) -> Any:
    return getattr(model, "ctc_decoder", None if hasattr(model, "joint") else model.decoder)


def _read_by_transducer(model: NemoModel, clips: Sequence[Samples]) -> list[tuple[Word, ...]]:
    audio = [np.pad(clip, (0, max(0, MIN_SAMPLES - len(clip)))) for clip in clips]
    heard = model.transcribe(audio, batch_size=len(clips), timestamps=True, verbose=False)
    ends = [len(clip) / SAMPLE_RATE for clip in clips]
    return [
        tuple(
            Word(word["word"], min(word["start"], end), min(word["end"], end))
            for word in hypothesis.timestamp["word"]
        )
        for hypothesis, end in zip(heard, ends, strict=True)
    ]
