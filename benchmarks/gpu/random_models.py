"""Model folders with random weights, in transformers' format, at real or tiny shapes."""

import itertools
import json
import string
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import torch
import transformers
from safetensors.torch import save_file

from ray_pipeline.asr.devices import pick_device
from ray_pipeline.records import SAMPLE_RATE, Samples

SPECIAL_TOKENS = 6  # Whisper's end, start, two languages, task, and "no timestamps"


def noise(seconds: float, seed: int) -> Samples:
    """Noise whose level and colour keep changing, so that no two frames look alike."""
    random = np.random.default_rng(seed)
    count = round(seconds * SAMPLE_RATE)
    level, pitch = random.random((2, count // 1600 + 1), np.float32).repeat(1600, 1)[:, :count]
    tone = np.sin(np.cumsum(pitch)).astype(np.float32)
    return 0.2 * level * (tone + 0.1 * random.standard_normal(count, np.float32))


def words(count: int) -> list[str]:
    """The text of each token: one made-up word."""
    spellings = itertools.product(string.ascii_lowercase, repeat=4)
    return ["".join(letters) for letters in itertools.islice(spellings, 0, 8 * count, 8)]


def random_whisper(folder: Path, dtype: torch.dtype, *, tiny: bool) -> Any:
    """Whisper large-v3's shape. Writes the folder and returns transformers' model of it."""
    layers, heads, width, vocabulary = (2, 2, 64, 200) if tiny else (32, 20, 1280, 51866)
    end, start, romanian, english, task, untimed = range(vocabulary - SPECIAL_TOKENS, vocabulary)
    sides = {"layers": layers, "attention_heads": heads, "ffn_dim": 4 * width}
    config = transformers.WhisperConfig(
        **{f"{side}_{name}": sides[name] for side in ("encoder", "decoder") for name in sides},
        d_model=width,
        vocab_size=vocabulary,
        num_mel_bins=128,
        init_std=0.2 if tiny else 0.02,  # large weights make every token depend on its context
        pad_token_id=end,
        bos_token_id=end,
        eos_token_id=end,
        decoder_start_token_id=start,
        begin_suppress_tokens=None,
    )
    model = _instance(transformers.WhisperForConditionalGeneration, config, dtype)
    with torch.no_grad():  # as the padding token, the end starts with no weights and never comes
        model.model.decoder.embed_tokens.weight[end].normal_(0, config.init_std)
    generation = {
        "decoder_start_token_id": start,
        "lang_to_id": {"<|ro|>": romanian, "<|en|>": english},
        "task_to_id": {"transcribe": task},
        "no_timestamps_token_id": untimed,
        "suppress_tokens": [1, 2],
        "begin_suppress_tokens": [3, end],
        "alignment_heads": [[n, n % heads] for n in range(layers)][-10:],
    }
    _save(model, folder)
    (folder / "generation_config.json").write_text(json.dumps(generation))
    return model


def random_parakeet(folder: Path, dtype: torch.dtype, *, tiny: bool) -> Any:
    """Parakeet TDT 0.6B's shape. Writes the folder and returns transformers' model of it."""
    layers, heads, width, vocabulary = (2, 2, 64, 33) if tiny else (24, 8, 1024, 8193)
    spread = 0.15 if tiny else 0.02
    encoder = {
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "subsampling_conv_channels": width // 4,
        "num_mel_bins": 128,
        "attention_bias": tiny,  # the real model has no biases; the tiny one covers them
        "convolution_bias": tiny,
        "scale_input": tiny,
        "initializer_range": spread,
    }
    config = transformers.ParakeetTDTConfig(
        encoder_config=encoder,
        vocab_size=vocabulary,
        blank_token_id=vocabulary - 1,
        decoder_hidden_size=width * 5 // 8,
        initializer_range=spread,
    )
    model = _instance(transformers.ParakeetForTDT, config, dtype)
    model.generation_config.decoder_start_token_id = config.blank_token_id
    model.generation_config.suppress_tokens = list(range(vocabulary, vocabulary + 5))
    with torch.no_grad():
        if tiny:  # a mix of tokens, blanks and durations
            model.joint.head.bias[vocabulary - 1] = 1.5
            model.joint.head.bias[vocabulary] = -0.5
        else:  # a token every second frame: 6.25 a second, as in fluent Romanian
            model.joint.head.bias[vocabulary + 2] = 100
    _save(model, folder)
    return model


def _instance(kind: Any, config: Any, dtype: torch.dtype) -> Any:
    """Tiny models are drawn on the CPU, so that they are the same on every machine."""
    torch.manual_seed(0)
    with torch.device("cpu" if config.vocab_size < 1000 else pick_device()), torch.no_grad():
        model = kind(config).eval()
        for name, tensor in model.state_dict().items():
            if tensor.ndim == 1 and tensor.is_floating_point() and "running_var" not in name:
                tensor += 0.1 * torch.randn_like(tensor)  # biases and gains start at 0 and 1
    return model.to(dtype)


def _save(model: Any, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    weights = {name: w for name, w in model.state_dict().items() if name != "proj_out.weight"}
    save_file(weights, folder / "model.safetensors")
    model.config.to_json_file(folder / "config.json", use_diff=False)
    model.to(pick_device())
    vocabulary = {f"▁{word}": token for token, word in enumerate(words(model.config.vocab_size))}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "▁aaaa"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    tokenizer.decoder = tokenizers.decoders.Metaspace()
    tokenizer.save(str(folder / "tokenizer.json"))
