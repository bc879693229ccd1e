"""Many channels to one, without cancelling or dropping any of them."""

from collections.abc import Iterable, Iterator

import numpy as np

from ray_pipeline.audio.timeline import Block
from ray_pipeline.records import Samples

_OPPOSED = -0.3  # a channel that correlates less than this with the loudest is turned over
_MEMORY = 0.9  # per block: the level follows the last twenty seconds or so
_FADE_S = 0.02


def downmix(blocks: Iterable[Block]) -> Iterator[tuple[Block, Samples]]:
    """Each block of one stretch with its channels summed in phase, at the loudest one's level."""
    weights = None
    loudest_energy = mixed_energy = 1e-20
    for block in blocks:
        channels = block.samples
        if len(channels) == 1:
            yield block, channels[0]
            continue
        # Not a matrix product: BLAS would start a thread per core in every worker.
        totals = channels.sum(axis=1, dtype=np.float64)
        products = np.einsum("it,jt->ij", channels, channels)
        covariance = products - np.outer(totals, totals) / channels.shape[1]
        energy = np.maximum(np.diag(covariance), 0)
        lead = int(energy.argmax())
        signs = np.ones(len(channels)) if weights is None else np.sign(weights)
        alike = covariance[lead] * signs * signs[lead]
        signs[alike < _OPPOSED * np.sqrt(energy * energy[lead]) - 1e-12] *= -1
        loudest_energy = _MEMORY * loudest_energy + energy[lead] + 1e-20
        mixed_energy = _MEMORY * mixed_energy + max(signs @ covariance @ signs, 0) + 1e-20
        gain = np.clip(np.sqrt(loudest_energy / mixed_energy), 1 / len(channels), 1)
        before, weights = weights, (signs * gain).astype(np.float32)
        mono = np.einsum("i,it->t", weights, channels)
        if before is not None:
            head = channels[:, : round(_FADE_S * block.rate)]
            fade = np.linspace(1, 0, head.shape[1], dtype=np.float32)
            mono[: len(fade)] += fade * np.einsum("i,it->t", before - weights, head)
        yield block, mono
