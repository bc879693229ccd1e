"""The transducer loss in plain torch. NeMo's own needs numba-cuda, and crawls on a CPU."""

import torch
from torch import Tensor
from torch.nn import functional


def transducer_loss(blank: Tensor, label: Tensor, frames: Tensor, lengths: Tensor) -> Tensor:
    """The negative log-likelihood of each clip's labels, over all alignments.

    `blank` is [clips, frames, labels + 1]: the log-probability of moving on a frame after that
    many labels. `label` is [clips, frames, labels]: that of emitting the next label instead.
    """
    # A path enters row u at some frame and then waits, so a whole row is one running sum.
    # That subtracts long sums from each other, which takes float64.
    blank, label = blank.double().permute(2, 0, 1), label.double().permute(2, 0, 1)
    waited = functional.pad(blank.cumsum(2), (1, 0))
    entering = waited[:-1, :, :-1] + label - waited[1:, :, :-1]
    rows = [torch.zeros_like(blank[0])]  # the forward variable, less `waited`
    for gain in entering.unbind():
        rows.append((rows[-1] + gain).logcumsumexp(1))
    clips = torch.arange(len(frames), device=frames.device)
    return -(torch.stack(rows)[lengths, clips, frames - 1] + waited[lengths, clips, frames]).float()
