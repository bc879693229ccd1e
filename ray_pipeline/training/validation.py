"""Error rates on the fixed validation subset, which the workers read a share of each."""

from functools import cached_property

import numpy as np
import torch
from torch import distributed

from ray_pipeline.records import Pcm, Seconds
from ray_pipeline.scoring.rates import Count, rate, score_utterances
from ray_pipeline.training.decoding import addresses, read_clips
from ray_pipeline.training.folder import Score
from ray_pipeline.training.plan import ClipIndex, bucket
from ray_pipeline.training.step import Stepper


class Validator:
    def __init__(self, index: ClipIndex, stepper: Stepper, batch_s: Seconds, language: str) -> None:
        self._index, self._stepper, self._language = index, stepper, language
        batches = bucket(np.arange(len(index)), index.seconds, batch_s)
        self._batches = batches[stepper.rank :: stepper.workers]

    @cached_property
    def _decoded(self) -> tuple[list[Pcm], list[str]]:
        clips = np.concatenate([np.zeros(0, np.int64), *self._batches])
        return read_clips(addresses(self._index, clips))

    def score(self, step: int) -> Score:
        stepper, (clips, texts) = self._stepper, self._decoded
        stepper.share_statistics()
        stepper.learner.eval()
        heard: list[str] = []
        with torch.no_grad(), stepper.autocast():
            for batch in self._batches:
                heard += stepper.learner.transcribe(clips[len(heard) : len(heard) + len(batch)])
        stepper.learner.train()
        counts = score_utterances(texts, heard, self._language).counts.sum(axis=0)
        summed = torch.from_numpy(counts).to(stepper.device)
        if stepper.workers > 1:
            distributed.all_reduce(summed)
        totals = summed.tolist()
        return Score(
            step,
            wer=rate(totals[Count.WORD_ERRORS], totals[Count.WORDS]),
            cer=rate(totals[Count.CHARACTER_ERRORS], totals[Count.CHARACTERS]),
        )
