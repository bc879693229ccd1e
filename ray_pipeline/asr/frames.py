"""The frames of a CTC model: how many a clip has, and the words that their best tokens spell."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ray_pipeline.records import Seconds, Word


def wav2vec2_frames(
    samples: NDArray[np.int64], kernels: Sequence[int], strides: Sequence[int]
) -> NDArray[np.int64]:
    for kernel, stride in zip(kernels, strides, strict=True):
        samples = (samples - kernel) // stride + 1
    return np.maximum(samples, 0)


def greedy_words(
    tokens: NDArray[np.int64], spellings: Sequence[str], frame_s: Seconds, duration: Seconds
) -> tuple[Word, ...]:
    """Words from each frame's best token. The blank is spelt "", and a space begins a new word."""
    starts = np.flatnonzero(np.diff(tokens, prepend=-1))
    ends = np.append(starts[1:], len(tokens))
    words: list[Word] = []
    in_word = False
    for token, first, last in zip(tokens[starts], starts.tolist(), ends.tolist(), strict=False):
        spelling = spellings[token]
        in_word = in_word and not spelling.startswith(" ")
        if text := spelling.strip():
            start, end = min(first * frame_s, duration), min(last * frame_s, duration)
            if in_word:
                begun = words.pop()
                text, start = begun.text + text, begun.start
            words.append(Word(text, start, end))
            in_word = True
    return tuple(words)
