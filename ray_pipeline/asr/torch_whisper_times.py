"""Token times from Whisper's cross-attention, by dynamic time warping."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_MEDIAN_WIDTH = 7
# Ordering these pairs in turn leaves the median of seven values in the middle.
_MEDIAN_NETWORK = (
    *((0, 5), (0, 3), (1, 6), (2, 4), (0, 1), (3, 5), (2, 6)),
    *((2, 3), (3, 6), (4, 5), (1, 4), (1, 3), (3, 4)),
)


def alignment_costs(scores: Tensor) -> Tensor:
    """(tokens, frames) costs from (heads, tokens, frames) scores, by Whisper's own method."""
    weights = scores.softmax(2)
    weights -= weights.mean(1, keepdim=True)
    weights /= weights.square().mean(1, keepdim=True).sqrt().clamp(min=1e-12)
    return -median_filter(weights).mean(0)


def median_filter(x: Tensor) -> Tensor:
    """Along the last of three axes; many times faster than sorting each neighbourhood."""
    length, reach = x.shape[2], _MEDIAN_WIDTH // 2
    if length <= reach:
        return x
    padded = torch.nn.functional.pad(x, (reach, reach), mode="reflect")
    values = [padded[..., shift : shift + length] for shift in range(_MEDIAN_WIDTH)]
    for low, high in _MEDIAN_NETWORK:
        values[low], values[high] = (
            values[low].minimum(values[high]),
            values[low].maximum(values[high]),
        )
    return values[reach]


def first_frames(costs: Sequence[Tensor]) -> list[NDArray[np.int64]]:
    """For each (tokens, frames) matrix, the frame at which its cheapest path reaches each token.

    A path runs from corner to corner, moving on by a token, a frame or both.
    """
    tokens, frames = (max(sizes) for sizes in zip(*(cost.shape for cost in costs), strict=True))
    padded = costs[0].new_zeros(tokens, len(costs), frames)
    for index, cost in enumerate(costs):
        padded[: cost.shape[0], index, : cost.shape[1]] = cost
    # Within a token a path only runs along frames, so a running minimum gives all of its cells.
    through = padded.cumsum(2)
    before = through - padded
    totals = padded.new_full((len(costs), 1 + frames), torch.inf)
    totals[:, 1:] = through[0]
    codes = torch.zeros_like(padded, dtype=torch.int16)  # twice the first frame, +1 if diagonal
    for token in range(1, tokens):
        diagonal = totals[:, :-1] <= totals[:, 1:]
        best, entry = (totals[:, :-1].minimum(totals[:, 1:]) - before[token]).cummin(1)
        codes[token] = 2 * entry + diagonal.gather(1, entry)
        totals[:, 1:] = best + through[token]
    table = codes.cpu().numpy()
    return [_trace_back(table[: len(c), i], c.shape[1] - 1) for i, c in enumerate(costs)]


def _trace_back(codes: NDArray[np.int16], frame: int) -> NDArray[np.int64]:
    firsts = np.zeros(len(codes), np.int64)
    for token in range(len(codes) - 1, 0, -1):
        first, diagonal = divmod(codes.item(token, frame), 2)
        firsts[token], frame = first, first - diagonal
    return firsts
