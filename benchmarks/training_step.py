"""The wav2vec 2.0 training step against transformers' `Trainer`, without Ray or real weights.

    python -m benchmarks.training_step

Both sides get the same random model, precision and pool of clips. Each batches the whole pool its
own way, and is timed on batches spread evenly from its longest clips to its shortest.
"""

import copy
import gc
import string
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import torch
from transformers import Trainer, TrainerCallback, TrainingArguments, Wav2Vec2Config, Wav2Vec2ForCTC
from transformers.trainer_pt_utils import get_length_grouped_indices

from benchmarks.harness import report
from ray_pipeline.asr.devices import pick_device, pick_dtype
from ray_pipeline.asr.wav2vec2 import frame_counts
from ray_pipeline.records import SAMPLE_RATE, Pcm
from ray_pipeline.training.plan import bucket
from ray_pipeline.training.step import Batch, Learner, Stepper
from ray_pipeline.training.xlsr import XlsrLearner, tokens

CHARACTERS = " -" + string.ascii_lowercase + "ăâîșț"
CHARACTERS_A_SECOND = 14
POOL_CLIPS = 12_800
RECIPE_BATCH_S, RECIPE_BATCHES = 480.0, 4  # a step of the `xlsr` recipe on one GPU
XLSR_300M = {"num_hidden_layers": 24, "hidden_size": 1024, "num_attention_heads": 16}
XLSR_SMALL = {"num_hidden_layers": 12, "hidden_size": 768, "num_attention_heads": 12}


@dataclass(frozen=True)
class Pool:
    clips: list[Pcm]
    texts: list[str]

    @property
    def seconds(self) -> Any:
        return np.array([len(clip) for clip in self.clips], np.float32) / SAMPLE_RATE

    def batch(self, members: Sequence[int]) -> Batch:
        return Batch([self.clips[i] for i in members], [self.texts[i] for i in members])


@dataclass(frozen=True)
class TrainerSetup:
    batch_size: int
    accumulation: int = 1
    checkpointing: bool = False
    pad_to_s: float | None = None  # few shapes, so that kernels are chosen only once
    cudnn_attention: bool = True  # torch's choice on an H100; it plans anew for every length
    compile: bool = False

    @property
    def name(self) -> str:
        changed = [f for f in fields(self) if getattr(self, f.name) != f.default]
        return ",".join(f"{field.name}={getattr(self, field.name)}" for field in changed)


def make_pool(longest_s: float = 30.0) -> Pool:
    """Noise and random letters, with the log-normal durations of sentences (median 6 s in 30)."""
    random = np.random.default_rng(0)
    seconds = random.lognormal(np.log(longest_s / 5), 0.55, POOL_CLIPS).clip(1, longest_s)
    noise = random.normal(0, 3000, 64 * SAMPLE_RATE).astype(np.int16)
    letters = "".join(random.choice(list(CHARACTERS), 2000))
    starts = random.integers(0, 1000, POOL_CLIPS)
    return Pool(
        [noise[at * 500 :][: int(s * SAMPLE_RATE)] for at, s in zip(starts, seconds, strict=True)],
        [
            letters[at:][: int(s * CHARACTERS_A_SECOND)]
            for at, s in zip(starts, seconds, strict=True)
        ],
    )


def make_model(shape: dict[str, int]) -> Wav2Vec2ForCTC:
    """XLS-R's layout, with the dropout and masking of the `xlsr` recipe."""
    dropouts = ("attention", "hidden", "activation", "feat_proj", "final")
    config = Wav2Vec2Config(
        **shape,
        **{f"{name}_dropout": 0.0 for name in dropouts},
        intermediate_size=4 * shape["hidden_size"],
        vocab_size=len(tokens(CHARACTERS)),
        feat_extract_norm="layer",
        do_stable_layer_norm=True,
        conv_bias=True,
        layerdrop=0.0,
        mask_time_prob=0.05,
        ctc_loss_reduction="mean",
    )
    torch.manual_seed(0)
    with pick_device():
        return Wav2Vec2ForCTC(config).to(pick_device())


def spread(batches: Sequence[Any], count: int, phase: float) -> list[Any]:
    return [batches[int((i + phase) * len(batches) / count)] for i in range(count)]


def now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def model_flops(model: Wav2Vec2ForCTC, batch: Batch) -> float:
    """Useful work only: no padding, no recomputation, and the frozen encoder forward alone.

    The positional convolution is left out, since an FFT replaces its products.
    """
    config, frames = model.config, frame_counts(model, batch.clips).astype(float)
    linear = sum(m.weight.numel() for m in model.modules() if isinstance(m, torch.nn.Linear))
    attention = 12 * config.num_hidden_layers * config.hidden_size * np.square(frames).sum()
    convolutions, length = 0.0, batch.seconds * SAMPLE_RATE
    for layer in model.wav2vec2.feature_extractor.conv_layers:
        length /= layer.conv.stride[0]
        convolutions += 2 * length * layer.conv.weight.numel()
    return float(6 * linear * frames.sum() + attention + convolutions)


def matrix_flops_a_second(device: torch.device, dtype: torch.dtype) -> float:
    size, repeats = (8192, 10) if device.type == "cuda" else (2048, 3)
    a, b = torch.randn(2, size, size, device=device, dtype=dtype)
    rates = []
    for _ in range(3):
        started = now()
        for _ in range(repeats):
            a @ b
        rates.append(2 * size**3 * repeats / (now() - started))
    return max(rates)


def planned_batches(
    pool: Pool, batch_s: float, window: int, count: int, phase: float
) -> list[Batch]:
    seconds = pool.seconds
    members = np.flatnonzero(seconds.cumsum() < batch_s * window)
    return [pool.batch(batch) for batch in spread(bucket(members, seconds, batch_s), count, phase)]


def time_learner(
    learner: Learner, warm_up: list[Batch], timed: list[Batch], batches_per_step: int
) -> dict[str, float]:
    device = pick_device()
    stepper = Stepper(learner, device, pick_dtype(device, "auto"))

    def run(batches: list[Batch]) -> float:
        started = now()
        for first in range(0, len(batches), batches_per_step):
            step = batches[first : first + batches_per_step]
            stepper.accumulate(step, sum(len(text) for batch in step for text in batch.texts))
            if not np.isfinite(stepper.update(1e-5)):
                raise FloatingPointError("the gradient is not finite")
        return now() - started

    warm_up_s, wall_s = run(warm_up), run(timed)
    audio_s = sum(batch.seconds for batch in timed)
    return {
        "audio_s_per_s": audio_s / wall_s,
        "padding": 1 - audio_s / sum(map(learner.computed_seconds, timed)),
        "warm_up_s": warm_up_s,
    }


def time_vorba(
    model: Wav2Vec2ForCTC, pool: Pool, batch_s: float, batches_per_step: int, count: int
) -> dict[str, float]:
    on_gpu = model.device.type == "cuda"
    learner = XlsrLearner(copy.deepcopy(model), CHARACTERS, compile=on_gpu)
    warm_up = planned_batches(pool, batch_s, 64, count if on_gpu else 1, 0.1)
    timed = planned_batches(pool, batch_s, 64, count, 0.6)
    result = time_learner(learner, warm_up, timed, batches_per_step)
    flops = sum(model_flops(model, batch) for batch in timed) / sum(b.seconds for b in timed)
    return result | {"tflops": flops * result["audio_s_per_s"] / 1e12}


def time_trainer(
    model: Wav2Vec2ForCTC, pool: Pool, setup: TrainerSetup, steps: int
) -> dict[str, float]:
    on_gpu, size = model.device.type == "cuda", setup.batch_size * setup.accumulation
    lengths = [len(clip) for clip in pool.clips]
    # What `group_by_length` does: it sorts within runs of 50 steps.
    order = get_length_grouped_indices(lengths, size, generator=torch.Generator().manual_seed(0))
    grouped = np.reshape(order[50 * size : 100 * size], (50, size))
    timed = spread(grouped, steps, 0.5)
    # Rounded lengths all recur in a long run, so they are warmed up; exact lengths never recur.
    warm_up = timed if setup.pad_to_s and on_gpu else spread(grouped, 1, 0.9)
    marks: list[float] = []

    class Clock(TrainerCallback):  # type: ignore[misc]
        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            if state.global_step in (len(warm_up), len(warm_up) + steps):
                marks.append(now())

    dtype = pick_dtype(model.device, "auto")
    collate = _collator(pool, setup.pad_to_s)
    model = copy.deepcopy(model)
    model.freeze_feature_encoder()
    with tempfile.TemporaryDirectory() as scratch:
        arguments = TrainingArguments(
            scratch,
            per_device_train_batch_size=setup.batch_size,
            gradient_accumulation_steps=setup.accumulation,
            gradient_checkpointing=setup.checkpointing,
            torch_compile=setup.compile,
            bf16=dtype == torch.bfloat16,
            fp16=dtype == torch.float16,
            use_cpu=not on_gpu,
            learning_rate=1e-5,
            num_train_epochs=1,
            train_sampling_strategy="sequential",
            dataloader_num_workers=4 if on_gpu else 0,
            remove_unused_columns=False,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        clips = np.concatenate([*warm_up, *timed]).tolist()
        torch.backends.cuda.enable_cudnn_sdp(setup.cudnn_attention)
        Trainer(model, arguments, collate, clips, callbacks=[Clock()]).train()
        torch.backends.cuda.enable_cudnn_sdp(True)
    audio = sum(lengths[i] for i in np.ravel(timed))
    batches = np.reshape(timed, (-1, setup.batch_size))
    padded = sum(collate(batch)["input_values"].numel() for batch in batches)
    return {
        "audio_s_per_s": audio / SAMPLE_RATE / (marks[1] - marks[0]),
        "padding": 1 - audio / padded,
    }


def _collator(pool: Pool, pad_to_s: float | None) -> Callable[[Any], dict[str, torch.Tensor]]:
    multiple = int(pad_to_s * SAMPLE_RATE) if pad_to_s else 1
    ids = {character: index for index, character in enumerate(CHARACTERS, 2)}

    def collate(members: Sequence[int]) -> dict[str, torch.Tensor]:
        batch = pool.batch(members)
        width = -(-max(map(len, batch.clips)) // multiple) * multiple
        audio = torch.zeros(len(members), width)
        mask = torch.zeros(len(members), width, dtype=torch.int32)
        labels = torch.full((len(members), max(map(len, batch.texts))), -100)
        for row, (clip, text) in enumerate(zip(batch.clips, batch.texts, strict=True)):
            audio[row, : len(clip)] = torch.from_numpy(clip) / 3000
            mask[row, : len(clip)] = 1
            labels[row, : len(text)] = torch.tensor([ids[character] for character in text])
        return {"input_values": audio, "attention_mask": mask, "labels": labels}

    return collate


def measure_step(*, with_trainer: bool = True) -> dict[str, Any]:
    """XLS-R 300M's shape on a GPU; on a CPU, a third of it and shorter clips."""
    device = pick_device()
    if on_gpu := device.type == "cuda":
        model, pool, steps = make_model(XLSR_300M), make_pool(), 8
        usual = TrainerSetup(16, accumulation=2, checkpointing=True)
        others = [
            replace(usual, cudnn_attention=False),
            TrainerSetup(32, cudnn_attention=False),
            TrainerSetup(32, pad_to_s=0.5),
            TrainerSetup(64, pad_to_s=0.5),
            TrainerSetup(32, pad_to_s=0.5, compile=True),
        ]
    else:
        model, pool, steps = make_model(XLSR_SMALL), make_pool(longest_s=15), 3
        usual = TrainerSetup(4, accumulation=2, checkpointing=True)
        others = [TrainerSetup(8)]
    peak = matrix_flops_a_second(device, pick_dtype(device, "auto"))
    # The same audio for each update as the usual set-up has.
    step_s = usual.batch_size * usual.accumulation * float(pool.seconds.mean())
    matched = time_vorba(model, pool, step_s, 1, 32 if on_gpu else steps)
    ours = time_vorba(model, pool, RECIPE_BATCH_S, RECIPE_BATCHES, 32) if on_gpu else matched
    results: dict[str, Any] = {
        "weights": "random",
        "parameters": model.num_parameters(),
        "vorba": ours,
        "vorba_at_trainers_step": matched | {"step_s": step_s},
        "matrix_tflops": peak / 1e12,
        "matrix_share": ours["tflops"] * 1e12 / peak,
        "padding": ours["padding"],
    }
    if with_trainer:
        trainers = {}
        for setup in (usual, *others):
            gc.collect()
            trainers[setup.name] = time_trainer(model, pool, setup, steps)
        rates = [trainer["audio_s_per_s"] for trainer in trainers.values()]
        results |= {
            "trainer": trainers,
            "speedup": matched["audio_s_per_s"] / rates[0],
            "speedup_over_best_trainer": ours["audio_s_per_s"] / max(rates),
        }
    return results


if __name__ == "__main__":
    report(measure_step())
