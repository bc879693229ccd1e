"""The FastConformer training step against NeMo's Lightning trainer, on random weights.

    python -m benchmarks.training_nemo

NeMo gets the same batches as Vorba, already in memory, so only the steps are compared.
"""

import logging
import tempfile
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch

from benchmarks.harness import report
from benchmarks.training_step import make_pool, now, planned_batches, time_learner
from ray_pipeline.asr import nemo
from ray_pipeline.asr.devices import pick_device, pick_dtype
from ray_pipeline.training.families import make_vocabulary, write_tokenizer
from ray_pipeline.training.fastconformer import FastConformerLearner
from ray_pipeline.training.settings import FastConformerSettings
from ray_pipeline.training.step import Batch

LARGE = {"layers": 17, "width": 512, "heads": 8, "channels": 256, "joint": 640}
_MODULES = "nemo.collections.asr.modules."


def make_fastconformer(
    tokenizer: Path, *, layers: int, width: int, heads: int, channels: int, joint: int
) -> Any:
    """A hybrid FastConformer with random weights."""
    models = nemo.import_models()
    from omegaconf import OmegaConf

    config = {
        "sample_rate": 16000,
        "model_defaults": {"enc_hidden": width, "pred_hidden": joint, "joint_hidden": joint},
        "tokenizer": {"dir": str(tokenizer), "type": "bpe"},
        "preprocessor": {
            "_target_": _MODULES + "AudioToMelSpectrogramPreprocessor",
            "window_size": 0.025,
            "window_stride": 0.01,
            "features": 80,
            "n_fft": 512,
            "pad_to": 0,
        },
        "spec_augment": {
            "_target_": _MODULES + "SpectrogramAugmentation",
            "freq_masks": 2,
            "time_masks": 10,
            "freq_width": 27,
            "time_width": 0.05,
        },
        "encoder": {
            "_target_": _MODULES + "ConformerEncoder",
            "feat_in": 80,
            "n_layers": layers,
            "d_model": width,
            "n_heads": heads,
            "subsampling": "dw_striding",
            "subsampling_factor": 8,
            "subsampling_conv_channels": channels,
            "conv_kernel_size": 9,
        },
        "decoder": {
            "_target_": _MODULES + "RNNTDecoder",
            "blank_as_pad": True,
            "prednet": {"pred_hidden": joint, "pred_rnn_layers": 1, "dropout": 0.2},
        },
        "joint": {
            "_target_": _MODULES + "RNNTJoint",
            "fuse_loss_wer": True,
            "fused_batch_size": 4,
            "jointnet": {"joint_hidden": joint, "activation": "relu", "dropout": 0.2},
        },
        "aux_ctc": {
            "ctc_loss_weight": 0.3,
            "decoder": {
                "_target_": _MODULES + "ConvASRDecoder",
                "feat_in": None,
                "num_classes": -1,
                "vocabulary": [],
            },
        },
        "decoding": {"strategy": "greedy_batch", "greedy": {"max_symbols": 10}},
        "optim": {"name": "adamw", "lr": 1e-5},
    }
    torch.manual_seed(0)
    return models.EncDecHybridRNNTCTCBPEModel(OmegaConf.create(config))


def as_nemo_batch(model: Any, batch: Batch) -> tuple[torch.Tensor, ...]:
    audio = [torch.from_numpy(clip / 32768).float() for clip in batch.clips]
    labels = [torch.tensor(model.tokenizer.text_to_ids(text)) for text in batch.texts]
    return tuple(
        tensor
        for rows in (audio, labels)
        for tensor in (
            torch.nn.utils.rnn.pad_sequence(rows, batch_first=True),
            torch.tensor([len(row) for row in rows]),
        )
    )


def time_lightning(model: Any, warm_up: list[Batch], timed: list[Batch]) -> float:
    import lightning.pytorch as lightning

    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    marks = []

    class Clock(lightning.Callback):  # type: ignore[misc]
        def on_train_batch_end(self, *_: Any) -> None:
            marks.append(now())

    precisions = {torch.bfloat16: "bf16-mixed", torch.float16: "16-mixed", torch.float32: "32"}
    trainer = lightning.Trainer(
        devices=1,
        precision=precisions[pick_dtype(pick_device(), "auto")],
        max_epochs=1,
        limit_val_batches=0,
        gradient_clip_val=1.0,
        log_every_n_steps=1000,  # each log would decode its batch
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        callbacks=[Clock()],
    )
    model.set_trainer(trainer)
    batches = [as_nemo_batch(model, batch) for batch in warm_up + timed]
    trainer.fit(model, torch.utils.data.DataLoader(batches, batch_size=None))
    return sum(batch.seconds for batch in timed) / (marks[-1] - marks[len(warm_up) - 1])


def measure_fastconformer() -> dict[str, Any]:
    on_gpu = torch.cuda.is_available()
    pool = make_pool(30 if on_gpu else 15)
    batch_s, count = (480, 16) if on_gpu else (24, 3)
    warm_up = planned_batches(pool, batch_s, 64, count if on_gpu else 1, 0.9)
    timed = planned_batches(pool, batch_s, 64, count, 0.6)
    settings = FastConformerSettings()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_tokenizer(make_vocabulary(settings, pa.chunked_array([pool.texts]), 0), folder)
        model = make_fastconformer(folder, **LARGE)
        model.save_to(str(folder / "model.nemo"))
        learner = FastConformerLearner(folder / "model.nemo", folder, settings)
        ours = time_learner(learner, warm_up, timed, 1)
        theirs = time_lightning(model, warm_up, timed)
    return {
        "parameters": sum(weight.numel() for weight in model.parameters()),
        "vorba": ours,
        "lightning_audio_s_per_s": theirs,
        "speedup": ours["audio_s_per_s"] / theirs,
    }


if __name__ == "__main__":
    report(measure_fastconformer())
