"""Tiny models of both families, and small corpora."""

import json

import numpy as np
import pyarrow as pa
import torch
from transformers import Wav2Vec2Config, Wav2Vec2FeatureExtractor, Wav2Vec2ForPreTraining

from ray_pipeline.audio.decode import load_samples
from ray_pipeline.audio.encode import encode_flac, to_pcm
from ray_pipeline.audio.synthesis import speak
from ray_pipeline.text.normalize import normalize
from ray_pipeline.training.families import load_learner, make_vocabulary, write_tokenizer
from ray_pipeline.training.settings import FastConformerSettings, load_train_recipe
from ray_pipeline.training.step import Batch
from tests.corpus.made_up import Build, clip

TEXTS = ["ana are mere", "s-a făcut târziu", "da", "în țara aceea plouă", "ce faci", "nu știu"]
SMALL = ["run.precision=float32", "run.threads=1", "optimizer.learning_rate=0.008"]
OVERFITTING = [*SMALL, "data.step_s=30", "optimizer.betas=[0.8, 0.9]"]
NO_NOISE = {
    "xlsr": ["model.time_mask=0"],
    "fastconformer": [
        "model.dropout=0",
        "model.dither=0",
        "model.time_masks=0",
        "model.frequency_masks=0",
        "model.vocabulary_size=48",
    ],
}


def wav2vec2_config(**changes):
    shape = {
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "conv_dim": [32] * 7,
        "num_conv_pos_embeddings": 16,
        "num_conv_pos_embedding_groups": 4,
    }
    xlsr_layout = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
    return Wav2Vec2Config(**shape | xlsr_layout | changes)


def save_xlsr(folder):
    """As XLS-R is published: pre-trained only, with no CTC head and no vocabulary."""
    torch.manual_seed(0)
    Wav2Vec2ForPreTraining(wav2vec2_config()).save_pretrained(folder)
    Wav2Vec2FeatureExtractor(return_attention_mask=True).save_pretrained(folder)
    return folder


def save_fastconformer(folder):
    from benchmarks.training_nemo import make_fastconformer

    english = pa.chunked_array([["the quick brown fox", "jumps over a lazy dog"]])
    write_tokenizer(make_vocabulary(FastConformerSettings(), english, 0), folder)
    model = make_fastconformer(folder, layers=2, width=64, heads=2, channels=8, joint=16)
    model.save_to(str(folder / "tiny.nemo"))
    return folder / "tiny.nemo"


def learner(family, base, scratch, *overrides):
    """One with nothing random in its forward pass, unless the overrides add it."""
    recipe = load_train_recipe(family, [f"model.base={base}", *NO_NOISE[family], *overrides])
    vocabulary = make_vocabulary(recipe.model, pa.chunked_array([TEXTS]), 0)
    torch.manual_seed(0)
    return load_learner(recipe, vocabulary, scratch, on_gpu=False)


def noise_batch(members, seed=0):
    lengths = [12_000 + 1500 * len(TEXTS[i]) + 7 * i for i in members]
    clips = [np.random.default_rng(n).normal(0, 3000, n).astype(np.int16) for n in lengths]
    return Batch(clips, [TEXTS[i] for i in members], seed)


def real_speech(shared, count):
    """The shortest Common Voice clips, as (samples, normalised text)."""
    folder = shared / "data" / "ro-commonvoice"
    rows = [json.loads(line) for line in (folder / "manifest.jsonl").read_bytes().splitlines()]
    return [
        (load_samples((folder / row["audio"]).read_bytes()), normalize(row["text"]))
        for row in sorted(rows, key=lambda row: row["duration"])[:count]
    ]


def spoken(texts):
    return [(speak(text), text) for text in texts]


def make_corpus(folder, rate=16000, **splits):
    """Each split is a list of (samples, text)."""
    build = Build(folder)
    for split, pairs in splits.items():
        clips = [
            clip(text, 100.0 * n, len(samples) / rate, flac=encode_flac(to_pcm(samples), rate))
            for n, (samples, text) in enumerate(pairs)
        ]
        build.add(split, clips, split=split)
    build.publish(filters=dict.fromkeys(["min_s", "max_s", "min_words", "min_cps", "max_cps"]))
    return folder
