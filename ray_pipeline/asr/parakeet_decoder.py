"""Greedy token-and-duration decoding of a whole batch, with no work on the host between steps."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ray_pipeline.asr.torch_graphs import GraphedStep
from ray_pipeline.asr.torch_layers import Checkpoint, Linear

_STEPS_PER_LOOK = 8  # steps between two looks at which rows have finished


class ParakeetDecoder:
    def __init__(self, weights: Checkpoint, config: dict[str, Any]) -> None:
        self._device = weights.device
        self._blank: int = config["blank_token_id"]
        self._vocabulary: int = config["vocab_size"]
        self._most_tokens_per_frame: int = config["max_symbols_per_step"]
        self._durations = torch.tensor(config["durations"], device=self._device)
        self._embedding = weights.keep(weights["decoder.embedding.weight"], weights.fast_dtype)
        self._cells = [_lstm_gates(weights, layer) for layer in range(config["num_decoder_layers"])]
        self._project = weights.linear("decoder.decoder_projector", int8=False)
        self._joint = weights.linear("joint.head")
        self._row_step = 64 if self._device.type == "cuda" else 8
        self._allocate(0, 0)

    def __call__(self, frames: Tensor, lengths: Sequence[int]) -> list[NDArray[np.int64]]:
        """For each item, rows of (token, first frame, frames spanned). Longest first is fastest."""
        self._start(frames, lengths)
        rows, found = len(lengths), []
        while rows:
            self.steps(self._padded(rows))
            found.append(self._found[:, : len(lengths)].cpu().numpy().copy())
            found[-1][:, rows:, 0] = self._blank
            unfinished = (self._now < self._end).nonzero()
            rows = int(unfinished[-1]) + 1 if len(unfinished) else 0
        firsts = np.cumsum(lengths) - lengths
        return [
            steps[steps[:, 0] != self._blank] - (0, first, 0)
            for steps, first in zip(np.concatenate(found).swapaxes(0, 1), firsts, strict=True)
        ]

    @torch.inference_mode()
    def favour(self, tokens: list[int], bonus: float) -> None:
        """Raise these tokens' scores from now on."""
        assert self._joint.bias is not None
        self._joint.bias[tokens] += bonus

    def _padded(self, rows: int) -> int:
        return -(-rows // self._row_step) * self._row_step

    def _allocate(self, rows: int, frames: int) -> None:
        width = self._embedding.shape[1]
        self._frames = self._embedding.new_zeros(frames, width)
        self._now, self._end, self._stalled = self._durations.new_zeros(3, rows)
        self._found = self._durations.new_zeros(_STEPS_PER_LOOK, rows, 3)
        # Each LSTM layer's output and memory, and then the prediction that they give.
        self._state = torch.zeros(2 * len(self._cells) + 1, rows, width, device=self._device)
        self.steps = GraphedStep(self._steps, self._device)

    def _start(self, frames: Tensor, lengths: Sequence[int]) -> None:
        if len(lengths) > len(self._now) or len(frames) >= len(self._frames):
            rows = max(len(self._now), self._padded(2 * len(lengths)))
            self._allocate(rows, max(len(self._frames), 2 * len(frames)))
        self._frames[: len(frames)] = frames
        ends = torch.tensor(lengths).cumsum(0)
        for counter in (self._now, self._end, self._stalled):
            counter.zero_()
        self._end[: len(ends)] = ends
        self._now[1 : len(ends)] = ends[:-1]
        blank = self._durations.new_full((1,), self._blank)
        self._state[:] = self._predict(blank, self._state[:, :1].zero_())

    def _steps(self, rows: int) -> None:
        now, end, stalled = self._now[:rows], self._end[:rows], self._stalled[:rows]
        state = self._state[:, :rows]
        for found in self._found[:, :rows]:
            scores = self._joint((self._frames[now] + state[-1]).relu_())
            token = torch.where(now < end, scores[:, : self._vocabulary].max(1)[1], self._blank)
            duration = self._durations[scores[:, self._vocabulary :].argmax(1)]
            found.copy_(torch.stack([token, now, duration], 1))
            spoken = token != self._blank
            stalled += 1
            stays = spoken & (duration == 0) & (stalled < self._most_tokens_per_frame)
            stalled *= stays
            torch.minimum(now + duration.clamp(min=1) * ~stays, end, out=now)
            state.copy_(torch.where(spoken[:, None], self._predict(token, state), state))

    def _predict(self, token: Tensor, state: Tensor) -> Tensor:
        x, after = self._embedding[token].float(), []
        for layer, cell in enumerate(self._cells):
            gates = cell(torch.cat([x, state[2 * layer]], 1)).float()
            admit, retain, _, emit = gates.sigmoid().chunk(4, 1)
            memory = torch.addcmul(
                retain * state[2 * layer + 1], admit, gates.chunk(4, 1)[2].tanh()
            )
            x = emit * memory.tanh()
            after += [x, memory]
        return torch.stack([*after, self._project(x).float()])


def _lstm_gates(weights: Checkpoint, layer: int) -> Linear:
    """One LSTM layer's gates, from its input and its last output side by side."""
    weight = torch.cat(
        [weights[f"decoder.lstm.weight_{part}_l{layer}"] for part in ("ih", "hh")], 1
    )
    bias = weights[f"decoder.lstm.bias_ih_l{layer}"] + weights[f"decoder.lstm.bias_hh_l{layer}"]
    return Linear(weights.keep(weight, weights.fast_dtype), weights.keep(bias, weights.fast_dtype))
