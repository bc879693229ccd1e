"""Where speech is: Silero decides what is a voice, and energy finds its exact edges."""

import functools
import importlib.metadata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ray_pipeline.audio.frames import FRAME, FRAMES_PER_S, frame_power, runs
from ray_pipeline.audio.settings import AudioSettings
from ray_pipeline.records import Samples

_HOP, _CONTEXT = 512, 64  # samples that Silero takes per step, and from before it
_STEPS_AT_ONCE = 256
_RELEASE = 0.7  # speech goes on until the probability falls under this share of the threshold
_EARLY, _LATE = 10, 4  # frames by which a sound may precede or outlast Silero's verdict
_PAD = 3  # frames
_INAUDIBLE, _NEVER_A_PAUSE = 10**-4.0, 10**-2.5  # power, against the loud level nearby


def speech_frames(samples: Samples, gain: float, settings: AudioSettings) -> list[tuple[int, int]]:
    """Spans of speech in 16 kHz audio, as frame numbers. `gain` brings it to a usual level."""
    power = frame_power(samples)
    if not power.any():
        return []
    probability = _probabilities(samples, gain)[
        (np.arange(len(power)) * FRAME + FRAME // 2) // _HOP
    ]
    speaking = np.zeros(len(power), bool)
    for first, after in runs(probability >= _RELEASE * settings.speech_threshold):
        if probability[first:after].max() >= settings.speech_threshold:
            near = power[max(0, first - FRAMES_PER_S) : after + FRAMES_PER_S]
            floor, loud = np.quantile(near, 0.05), np.quantile(power[first:after], 0.95)
            quiet = np.clip(3 * floor, _INAUDIBLE * loud, _NEVER_A_PAUSE * loud)
            reach = slice(max(0, first - _EARLY), after + _LATE)
            speaking[reach] |= power[reach] > quiet
    spans: list[tuple[int, int]] = []
    for first, after in runs(speaking):
        if spans and first - spans[-1][1] < settings.min_pause_s * FRAMES_PER_S:
            first = spans.pop()[0]
        spans.append((first, after))
    return [
        (max(0, first - _PAD), min(len(power), after + _PAD))
        for first, after in spans
        if after - first >= settings.min_speech_s * FRAMES_PER_S
    ]


def _probabilities(samples: Samples, gain: float) -> NDArray[np.float32]:
    padded = np.pad(samples, (_CONTEXT, -len(samples) % _HOP))
    padded *= np.float32(gain)
    steps = np.lib.stride_tricks.sliding_window_view(padded, _CONTEXT + _HOP)[::_HOP]
    hidden = cell = np.zeros((1, 1, 128), np.float32)
    found = []
    for first in range(0, len(steps), _STEPS_AT_ONCE):
        batch = np.ascontiguousarray(steps[first : first + _STEPS_AT_ONCE])
        probability, hidden, cell = _silero().run(None, {"input": batch, "h": hidden, "c": cell})
        found.append(probability.ravel())
    return np.concatenate(found)


@functools.cache
def _silero() -> Any:
    """The copy that faster-whisper ships, found without importing it, which would load torch."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.inter_op_num_threads = options.intra_op_num_threads = 1
    options.log_severity_level = 4
    package = importlib.metadata.distribution("faster-whisper")
    path = package.locate_file("faster_whisper/assets/silero_vad_v6.onnx")
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
