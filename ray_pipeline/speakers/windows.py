"""Speaker embeddings of masked windows, from a pyannote pipeline's own network.

pyannote runs the network on every 10 s window, once for each of three possible speakers. But the
mask enters only at the last pooling, and the layers before it are convolutions, whose frames
hardly depend on where a window starts. So each second of audio passes through them once, and
every window and speaker pools the same frames.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from ray_pipeline.records import SAMPLE_RATE

T = TypeVar("T")

TILE = 10 * SAMPLE_RATE  # filter banks are centred over a tile, as they are over a window
TILE_UNIT = 2 * SAMPLE_RATE  # a last tile is a multiple of this, so that short files share batches
FBANK_OVERHANG = 240  # samples by which the last 25 ms frame passes its 10 ms step


@dataclass(frozen=True, slots=True)
class Window:
    audio: int  # index into the batch's audios
    start: int  # sample
    masks: NDArray[np.float32]  # (speakers, frames) over the window's whole length


def batched(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[first : first + size] for first in range(0, len(items), size))


def cut(audio: torch.Tensor, start: int, length: int) -> torch.Tensor:
    """(1, length) samples, with silence past the end."""
    part = audio[start : start + length]
    return torch.nn.functional.pad(part, (0, length - len(part)))[None]


def is_resnet(model: Any) -> bool:
    return hasattr(model, "compute_fbank") and hasattr(model, "resnet")


def resnet_frames(model: Any, waves: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    banks = model.compute_fbank(waves)  # their powers overflow in half precision
    with torch.autocast(waves.device.type, dtype, enabled=dtype != torch.float32):
        frames: torch.Tensor = model.resnet.forward_frames(banks)
    return frames


class WindowEmbedder:
    """The embedding network of a pipeline. WeSpeaker's ResNets take the fast way."""

    def __init__(
        self, stock: Any, *, length: int, dtype: torch.dtype, batch_size: int, share_frames: bool
    ) -> None:
        self.stock = stock
        self.length = length  # of a window, in samples
        self.dtype = dtype
        self.batch_size = batch_size
        self.model = stock.model_ if hasattr(stock, "model_") else stock
        self.splits = is_resnet(self.model)
        self.shares = self.splits and share_frames
        if self.splits:
            self.model.to(memory_format=torch.channels_last)

    def embed(
        self, audios: Sequence[torch.Tensor], windows: Sequence[Window], heard: "Frames"
    ) -> NDArray[np.float32]:
        """(windows, speakers, dimension). A speaker with an empty mask gets ones."""
        speakers = len(windows[0].masks) if windows else 0
        result = np.ones((len(windows), speakers, self.stock.dimension), np.float32)
        spoken = [index for index, window in enumerate(windows) if window.masks.any()]
        if self.shares:
            self._hear(audios, [windows[index] for index in spoken], heard)
        for indices in batched(spoken, self.batch_size):
            batch = [windows[index] for index in indices]
            masks = torch.from_numpy(np.stack([window.masks for window in batch]))
            if self.shares:
                found = self._pooled(torch.stack([heard.of(w, self.length) for w in batch]), masks)
            else:
                waves = torch.stack([cut(audios[w.audio], w.start, self.length) for w in batch])
                found = self._alone(waves, masks)
            result[list(indices)] = np.where(masks.any(2, keepdim=True).numpy(), found, 1)
        return result

    def _alone(self, waves: torch.Tensor, masks: torch.Tensor) -> NDArray[np.float32]:
        """The very embeddings that pyannote computes."""
        if self.splits:
            return self._pooled(resnet_frames(self.model, waves, self.dtype), masks)
        found = np.ones((*masks.shape[:2], self.stock.dimension), np.float32)
        window, speaker = masks.any(2).nonzero(as_tuple=True)
        found[window.numpy(), speaker.numpy()] = self.stock(waves[window], masks[window, speaker])
        return found

    def _pooled(self, frames: torch.Tensor, masks: torch.Tensor) -> NDArray[np.float32]:
        pooled = self.model.forward_embedding(frames.float(), masks.to(frames.device))
        found: NDArray[np.float32] = pooled.numpy(force=True)
        return found

    def _hear(
        self, audios: Sequence[torch.Tensor], windows: Sequence[Window], heard: "Frames"
    ) -> None:
        """Run the convolutions on the tiles that these windows listen to and no earlier one did."""
        wanted = set()
        for window in windows:
            on = np.flatnonzero(window.masks.any(0)) * self.length // window.masks.shape[1]
            samples = np.minimum(window.start + on, len(audios[window.audio]) - 1)
            wanted |= {(window.audio, tile) for tile in np.unique(samples // TILE).tolist()}
        by_length = defaultdict(list)
        for audio, tile in sorted(wanted - heard.tiles):
            left = len(audios[audio]) - tile * TILE
            by_length[min(TILE, math.ceil(left / TILE_UNIT) * TILE_UNIT)].append((audio, tile))
        for length, tiles in by_length.items():
            for batch in batched(tiles, self.batch_size):
                waves = [_looped(audios[a], tile * TILE, length) for a, tile in batch]
                found = resnet_frames(self.model, torch.stack(waves), self.dtype)
                for (audio, tile), frames in zip(batch, found, strict=True):
                    heard.put(audio, tile, frames, length, len(audios[audio]) + self.length)


class Frames:
    """The network's last frames for a batch of audios, as far as they have been computed."""

    def __init__(self) -> None:
        self.tiles: set[tuple[int, int]] = set()
        self._by_audio: dict[int, torch.Tensor] = {}
        self._per_sample = 0.0

    def put(self, audio: int, tile: int, frames: torch.Tensor, length: int, total: int) -> None:
        self._per_sample = frames.shape[-1] / length
        if audio not in self._by_audio:
            count = math.ceil((total + TILE_UNIT) * self._per_sample)
            self._by_audio[audio] = frames.new_zeros(*frames.shape[:-1], count)
        first = round(tile * TILE * self._per_sample)
        self._by_audio[audio][..., first : first + frames.shape[-1]] = frames
        self.tiles.add((audio, tile))

    def of(self, window: Window, length: int) -> torch.Tensor:
        first = round(window.start * self._per_sample)
        return self._by_audio[window.audio][..., first : first + round(length * self._per_sample)]


def _looped(audio: torch.Tensor, start: int, length: int) -> torch.Tensor:
    """A tile that runs backwards past the end, since added silence would shift its mean."""
    length += FBANK_OVERHANG
    if start + length <= len(audio):
        return audio[None, start : start + length]
    index = torch.arange(start, start + length, device=audio.device) % (2 * len(audio))
    return audio[None, torch.minimum(index, 2 * len(audio) - 1 - index)]
