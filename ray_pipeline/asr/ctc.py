"""wav2vec 2.0 models with a CTC head, XLS-R among them, read greedily."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import Wav2Vec2CTCTokenizer, Wav2Vec2FeatureExtractor, Wav2Vec2ForCTC

from ray_pipeline.asr import wav2vec2
from ray_pipeline.asr.devices import pick_device, pick_dtype
from ray_pipeline.asr.frames import greedy_words
from ray_pipeline.errors import UsageError
from ray_pipeline.records import SAMPLE_RATE, Samples, Seconds, Word


class CtcEngine:
    def __init__(self, folder: Path, *, precision: str = "auto", threads: int = 1) -> None:
        torch.set_num_threads(threads)
        if not (folder / "vocab.json").is_file():
            raise UsageError(
                f"{folder} has no vocab.json, so it cannot write text: "
                "fine-tune it first with `vorba train`"
            )
        device = pick_device()
        self._dtype = pick_dtype(device, precision)
        self.batch_s: Seconds = 600.0 if device.type == "cuda" else 60.0
        self._model = Wav2Vec2ForCTC.from_pretrained(folder, dtype=torch.float32).to(device).eval()
        wav2vec2.check_layout(self._model)
        for module in self._model.modules():
            if isinstance(module, torch.nn.Linear):  # once, instead of in every call
                module.to(self._dtype)
        self._normalize = Wav2Vec2FeatureExtractor.from_pretrained(folder).do_normalize
        tokenizer = Wav2Vec2CTCTokenizer.from_pretrained(folder)
        self._spellings = spellings_of(tokenizer, self._model.config.vocab_size)

    def read_batch(self, batch: Sequence[Samples]) -> list[tuple[Word, ...]]:
        mixed = self._dtype != torch.float32
        with torch.inference_mode(), torch.autocast(self._model.device.type, self._dtype, mixed):
            return read_words(self._model, batch, self._spellings, normalize=self._normalize)


def spellings_of(tokenizer: Any, size: int) -> list[str]:
    """What each output stands for in a text."""
    silent = (tokenizer.pad_token, tokenizer.unk_token, tokenizer.bos_token, tokenizer.eos_token)
    special = dict.fromkeys(silent, "") | {tokenizer.word_delimiter_token: " "}
    tokens = tokenizer.convert_ids_to_tokens(list(range(size)))
    spellings = [special.get(token, token) for token in tokens]
    return [spelling.lower() for spelling in spellings] if tokenizer.do_lower_case else spellings


def read_words(
    model: wav2vec2.Wav2Vec2,
    clips: Sequence[wav2vec2.Audio],
    spellings: Sequence[str],
    *,
    normalize: bool,
) -> list[tuple[Word, ...]]:
    frames = wav2vec2.frame_counts(model, clips)
    heard = frames.nonzero()[0].tolist()  # a clip shorter than one frame has no words
    words: list[tuple[Word, ...]] = [()] * len(clips)
    if heard:
        features = wav2vec2.extract_features(model, [clips[i] for i in heard], normalize=normalize)
        scores = wav2vec2.logits(model, features, wav2vec2.pack(frames[heard], model.device))
        frame_s = model.config.inputs_to_logits_ratio / SAMPLE_RATE
        for i, tokens in zip(
            heard, torch.split(scores.argmax(-1).cpu(), frames[heard].tolist()), strict=True
        ):
            words[i] = greedy_words(tokens.numpy(), spellings, frame_s, len(clips[i]) / SAMPLE_RATE)
    return words
