"""What transformers' own models read, to hold the engines against."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from ray_pipeline.asr.torch_mel import HOP, parakeet_features, parakeet_filters, stack_samples
from ray_pipeline.asr.torch_whisper import TOKEN_CAP
from ray_pipeline.records import SAMPLE_RATE, Samples


def whisper_inputs(model: Any, windows: Sequence[Samples]) -> torch.Tensor:
    extractor = transformers.WhisperFeatureExtractor(feature_size=model.config.num_mel_bins)
    inputs = extractor(list(windows), sampling_rate=SAMPLE_RATE, return_tensors="pt")
    return inputs.input_features.to(model.device, model.dtype)


def whisper_tokens(
    model: Any, folder: Path, features: torch.Tensor, processors: Sequence[Any] = ()
) -> list[list[int]]:
    """Plain batched greedy decoding of Romanian, without the long-form bookkeeping."""
    stored = json.loads((folder / "generation_config.json").read_bytes())
    start, end = stored["decoder_start_token_id"], model.config.eos_token_id
    prompt = [start, stored["lang_to_id"]["<|ro|>"], stored["task_to_id"]["transcribe"]]
    prompt.append(stored["no_timestamps_token_id"])
    model.generation_config = transformers.GenerationConfig(
        max_new_tokens=TOKEN_CAP,
        decoder_start_token_id=start,
        eos_token_id=end,
        pad_token_id=end,
        suppress_tokens=[*stored["suppress_tokens"], *range(end + 1, model.config.vocab_size)],
        begin_suppress_tokens=stored["begin_suppress_tokens"],
    )
    sequences = transformers.GenerationMixin.generate(
        model,
        features,
        decoder_input_ids=torch.tensor([prompt] * len(features), device=model.device),
        logits_processor=transformers.LogitsProcessorList(processors),
    )
    return [[token for token in row if token != end] for row in sequences[:, 4:].tolist()]


def parakeet_inputs(model: Any, batch: Sequence[Samples]) -> dict[str, torch.Tensor]:
    """With Vorba's features, because some releases of transformers need librosa for theirs."""
    lengths = torch.tensor([len(samples) for samples in batch], device=model.device)
    audio = stack_samples(batch, int(lengths.max()) + HOP, model.device)
    filters = parakeet_filters(model.config.encoder_config.num_mel_bins).to(model.device)
    features = parakeet_features(audio, lengths, filters).to(model.dtype)
    inside = torch.arange(features.shape[1], device=model.device) < lengths[:, None] // HOP
    return {"input_features": features, "attention_mask": inside}


def parakeet_tokens(model: Any, inputs: Any) -> list[list[list[int]]]:
    """For each item, its [token, first frame, frames spanned]."""
    output = model.generate(**inputs, max_new_tokens=inputs["input_features"].shape[1])
    firsts = output.durations.cumsum(1) - output.durations
    lengths = -(-inputs["attention_mask"].sum(1) // model.config.encoder_config.subsampling_factor)
    spoken = (output.sequences != model.config.blank_token_id) & (firsts < lengths[:, None])
    steps = torch.stack([output.sequences, firsts, output.durations], 2).cpu()
    return [own[kept].tolist() for own, kept in zip(steps, spoken.cpu(), strict=True)]
