"""NeMo's hybrid FastConformer: a new subword vocabulary, and both of its losses."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from ray_pipeline.asr import nemo
from ray_pipeline.asr.wav2vec2 import to_device
from ray_pipeline.records import SAMPLE_RATE, Pcm, Seconds
from ray_pipeline.training.settings import FastConformerSettings
from ray_pipeline.training.step import Batch, Learner
from ray_pipeline.training.transducer import transducer_loss

# The joint network scores every token for every pair of frame and label. Past this many scores,
# clips go through it a few at a time, and again in the backward pass.
MOST_JOINT_SCORES = 400_000_000


class FastConformerLearner(Learner):
    def __init__(
        self,
        file: Path,
        tokenizer: Path,
        settings: FastConformerSettings,
        *,
        gradient_checkpointing: bool = False,
    ) -> None:
        """The model in `file`, with the SentencePiece model in the folder `tokenizer`."""
        super().__init__()
        self.model = model = nemo.restore(file)
        model.change_vocabulary(str(tokenizer), "bpe")
        self._settings = settings
        _set_noise(model, settings)
        layers = model.encoder.layers
        self._frozen = list(layers[: settings.frozen_layers])
        self._frozen += [model.encoder.pre_encode] if settings.frozen_layers else []
        self._frozen += [model.decoder, model.joint] if settings.ctc_weight == 1 else []
        for module in self._frozen:
            module.requires_grad_(False)
        if gradient_checkpointing:
            for layer in layers:
                layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for part in [self.model] if self._settings.freeze_batch_norm else self._frozen:
            for module in part.modules():
                if isinstance(module, torch.nn.BatchNorm1d):
                    module.eval()
        return self

    def forward(self, batch: Batch) -> Tensor:
        tokens = [self.model.tokenizer.text_to_ids(text) for text in batch.texts]
        counts = np.array([len(ids) for ids in tokens])
        padded = np.array([ids + [0] * (counts.max() - len(ids)) for ids in tokens])
        labels, lengths = to_device(padded, self.model.device), to_device(counts, self.model.device)
        encoded, frames = nemo.encode(self.model, batch.clips)
        scores = self.model.ctc_decoder(encoder_output=encoded).float().transpose(0, 1)
        blank = scores.shape[-1] - 1
        loss = functional.ctc_loss(scores, labels, frames, lengths, blank, reduction="sum")
        share = self._settings.ctc_weight
        if share == 1:
            return loss
        return share * loss + (1 - share) * self._transducer(encoded, frames, labels, lengths)

    def _transducer(
        self, encoded: Tensor, frames: Tensor, labels: Tensor, lengths: Tensor
    ) -> Tensor:
        joint = self.model.joint
        with torch.autocast(labels.device.type, enabled=False):  # not every LSTM kernel has bf16
            predicted, _, _ = self.model.decoder(targets=labels, target_length=lengths)
        heard = joint.project_encoder(encoded.transpose(1, 2))
        expected = joint.project_prednet(predicted.transpose(1, 2))
        scores_a_clip = heard.shape[1] * expected.shape[1] * joint.num_classes_with_blank
        at_once = max(1, MOST_JOINT_SCORES // scores_a_clip)
        if at_once >= len(labels):
            lattice = self._lattice(heard, expected, labels)
        else:
            parts = zip(*(whole.split(at_once) for whole in (heard, expected, labels)), strict=True)
            lattice = torch.cat([checkpoint(self._lattice, *p, use_reentrant=False) for p in parts])
        return transducer_loss(lattice[..., 0], lattice[:, :, :-1, 1], frames, lengths).sum()

    def _lattice(self, heard: Tensor, expected: Tensor, labels: Tensor) -> Tensor:
        """[clips, frames, labels + 1, 2]: log-probabilities of the blank and of the next label."""
        scores = self.model.joint.joint_net(heard[:, :, None] + expected[:, None])
        following = functional.pad(labels, (0, 1))
        wanted = torch.stack([torch.full_like(following, scores.shape[-1] - 1), following], -1)
        wanted = wanted[:, None].expand(-1, heard.shape[1], -1, -1)
        return functional.log_softmax(scores, -1, dtype=torch.float32).gather(-1, wanted)

    def transcribe(self, clips: Sequence[Pcm]) -> list[str]:
        heard = nemo.read_words(self.model, clips)
        return [" ".join(word.text for word in words) for words in heard]

    def computed_seconds(self, batch: Batch) -> Seconds:
        return len(batch.clips) * max(len(clip) for clip in batch.clips) / SAMPLE_RATE

    def export(self, folder: Path) -> None:
        self.model.save_to(str(folder / "model.nemo"))


def _set_noise(model: nemo.NemoModel, settings: FastConformerSettings) -> None:
    from nemo.collections.asr.modules import SpectrogramAugmentation

    model.preprocessor.featurizer.dither = settings.dither
    model.spec_augmentation = None
    if settings.time_masks or settings.frequency_masks:
        model.spec_augmentation = SpectrogramAugmentation(
            settings.frequency_masks, settings.time_masks, freq_width=27, time_width=0.05
        )
    if settings.dropout is not None:
        for module in model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = settings.dropout
            elif isinstance(module, torch.nn.LSTM):
                module.dropout = settings.dropout
            elif hasattr(module, "dropout_rate"):  # attention
                module.dropout_rate = settings.dropout
