"""XLS-R, and any other wav2vec 2.0 model: characters, CTC, and a frozen feature encoder."""

import json
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from transformers import (
    Wav2Vec2CTCTokenizer,
    Wav2Vec2FeatureExtractor,
    Wav2Vec2ForCTC,
    Wav2Vec2Processor,
)

from ray_pipeline.asr import ctc, wav2vec2
from ray_pipeline.errors import UsageError
from ray_pipeline.records import Pcm, Seconds
from ray_pipeline.training.step import Batch, Learner

BLANK, UNKNOWN, SPACE = "<pad>", "<unk>", "|"


class XlsrLearner(Learner):
    def __init__(
        self,
        model: wav2vec2.Wav2Vec2,
        characters: str,
        *,
        normalize: bool = True,
        frozen_layers: int = 0,
        gradient_checkpointing: bool = False,
        compile: bool = False,
    ) -> None:
        """`model` has an output for each of `tokens(characters)`; its config sets the masking."""
        super().__init__()
        self.model = model
        self.skips_layers = model.config.layerdrop > 0
        self._characters, self._normalize = characters, normalize
        self._spellings = ["", "", *characters]
        self._ids = {spelling: index for index, spelling in enumerate(self._spellings)}
        self._checkpointing = gradient_checkpointing
        self._layer: Callable[..., Tensor] = wav2vec2.transformer_layer
        self._finish: Callable[..., Tensor] = wav2vec2.norm_and_activate
        if compile:  # all layers share one compiled function, which serves every batch shape
            self._layer = torch.compile(self._layer, dynamic=True)
            self._finish = torch.compile(self._finish, dynamic=True)
        _freeze(model, frozen_layers)

    def forward(self, batch: Batch) -> Tensor:
        device = self.model.device
        frames = wav2vec2.frame_counts(self.model, batch.clips)
        labels = np.array([self._ids[character] for character in "".join(batch.texts)])
        features = wav2vec2.extract_features(
            self.model, batch.clips, normalize=self._normalize, finish=self._finish
        )
        packing = wav2vec2.pack(frames, device)
        scores = wav2vec2.logits(
            self.model, features, packing, mask=self._mask, run_layer=self._run_layer
        )
        return functional.ctc_loss(
            wav2vec2.unpack(scores.float().log_softmax(-1), packing).transpose(0, 1),
            wav2vec2.to_device(labels, device),
            torch.from_numpy(frames),
            torch.tensor([len(text) for text in batch.texts]),
            reduction="sum",
        )

    def _mask(self, rows: Tensor, packing: wav2vec2.Packing) -> Tensor:
        """SpecAugment as wav2vec 2.0 does it, drawn on the device."""
        config = self.model.config
        if config.mask_time_prob:
            hidden = _spans((1, len(rows)), config.mask_time_prob, config.mask_time_length, rows)
            rows = torch.where(hidden.T, self.model.wav2vec2.masked_spec_embed, rows)
        if config.mask_feature_prob:
            shape = (len(packing.offsets) - 1, rows.shape[1])
            hidden = _spans(shape, config.mask_feature_prob, config.mask_feature_length, rows)
            rows = rows.masked_fill(hidden[packing.clip], 0.0)
        return rows

    def _run_layer(self, layer: Any, rows: Tensor, *arguments: Any) -> Tensor:
        if self.skips_layers and torch.rand(()) < self.model.config.layerdrop:
            return rows
        if self._checkpointing:
            rows = checkpoint(self._layer, layer, rows, *arguments, use_reentrant=False)
        else:
            rows = self._layer(layer, rows, *arguments)
        return rows

    def transcribe(self, clips: Sequence[Pcm]) -> list[str]:
        heard = ctc.read_words(self.model, clips, self._spellings, normalize=self._normalize)
        return [" ".join(word.text for word in words) for words in heard]

    def computed_seconds(self, batch: Batch) -> Seconds:
        hop = self.model.config.inputs_to_logits_ratio
        lengths = np.array([len(clip) for clip in batch.clips])
        return batch.seconds * float((-(-lengths // hop) * hop).sum() / lengths.sum())

    def export(self, folder: Path) -> None:
        vocabulary = {token: index for index, token in enumerate(tokens(self._characters))}
        (folder / "vocab.json").write_text(json.dumps(vocabulary))
        tokenizer = Wav2Vec2CTCTokenizer(
            str(folder / "vocab.json"), bos_token=None, eos_token=None, pad_token=BLANK
        )
        extractor = Wav2Vec2FeatureExtractor(
            do_normalize=self._normalize,
            return_attention_mask=self.model.config.feat_extract_norm == "layer",
        )
        Wav2Vec2Processor(extractor, tokenizer).save_pretrained(folder)
        extractor.save_pretrained(folder)
        self.model.save_pretrained(folder)


def tokens(characters: str) -> list[str]:
    return [BLANK, UNKNOWN, *characters.replace(" ", SPACE)]


def load_xlsr(
    folder: Path,
    characters: str,
    *,
    dropout: float = 0.0,
    attention_dropout: float = 0.0,
    layerdrop: float = 0.0,
    time_mask: float = 0.0,
    feature_mask: float = 0.0,
    **options: Any,
) -> XlsrLearner:
    """The model in `folder` under a new head; `options` are those of `XlsrLearner`."""
    dropouts = ("hidden_dropout", "activation_dropout", "feat_proj_dropout", "final_dropout")
    model, loading = Wav2Vec2ForCTC.from_pretrained(
        folder,
        dtype=torch.float32,
        output_loading_info=True,
        attention_dropout=attention_dropout,
        layerdrop=layerdrop,
        mask_time_prob=time_mask,
        mask_feature_prob=feature_mask,
        **dict.fromkeys(dropouts, dropout),
    )
    wav2vec2.check_layout(model)
    new = ("lm_head.", "wav2vec2.masked_spec_embed")
    if missing := sorted(key for key in loading["missing_keys"] if not key.startswith(new)):
        raise UsageError(f"{folder} lacks {len(missing)} weights, such as {missing[0]}")
    if "wav2vec2.masked_spec_embed" in loading["missing_keys"]:
        torch.nn.init.uniform_(model.wav2vec2.masked_spec_embed)
    has_head = "lm_head.weight" not in loading["missing_keys"] and (folder / "vocab.json").is_file()
    _replace_head(
        model, characters, Wav2Vec2CTCTokenizer.from_pretrained(folder) if has_head else None
    )
    normalize = Wav2Vec2FeatureExtractor.from_pretrained(folder).do_normalize
    return XlsrLearner(model, characters, normalize=normalize, **options)


@torch.no_grad()
def _replace_head(model: wav2vec2.Wav2Vec2, characters: str, old_tokenizer: Any) -> None:
    """Where the old head knew a letter, or that letter without its accent, start from its row."""
    old, config = model.lm_head, model.config
    head = torch.nn.Linear(old.in_features, len(tokens(characters)))
    head.weight.normal_(std=config.initializer_range)
    head.bias.zero_()
    if old_tokenizer is not None:
        spellings = ctc.spellings_of(old_tokenizer, old.out_features)
        rows = {spelling.lower(): row for row, spelling in enumerate(spellings)}
        rows[BLANK] = old_tokenizer.pad_token_id
        for index, token in enumerate([BLANK, UNKNOWN, *characters]):
            row = rows.get(token, rows.get(unicodedata.normalize("NFD", token)[0]))
            if row is not None:
                head.weight[index] = old.weight[row]
                head.bias[index] = old.bias[row] - float(token not in rows)  # the plain one leads
    model.lm_head = head
    config.vocab_size = head.out_features
    config.pad_token_id, config.bos_token_id, config.eos_token_id = 0, None, None


def _freeze(model: wav2vec2.Wav2Vec2, layers: int) -> None:
    body = model.wav2vec2
    model.freeze_feature_encoder()
    if layers:  # with all that lies below them, so that the backward pass can stop there
        below = [body.feature_projection, body.encoder.pos_conv_embed]
        below += [] if model.config.do_stable_layer_norm else [body.encoder.layer_norm]
        for module in (*below, *body.encoder.layers[:layers]):
            module.requires_grad_(False)
    if hasattr(body, "masked_spec_embed") and (layers or not model.config.mask_time_prob):
        body.masked_spec_embed.requires_grad_(False)


def _spans(shape: tuple[int, int], share: float, length: int, like: Tensor) -> Tensor:
    """True in random spans of `length`, which cover about `share` of each row."""
    starts = torch.rand(shape[0], shape[1] + length - 1, device=like.device) < share / length
    return starts.unfold(1, length, 1).any(-1)
