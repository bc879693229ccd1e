"""EBU R128 integrated loudness, and the gain that reaches a target."""

import numpy as np

from ray_pipeline.audio.frames import framed
from ray_pipeline.records import SAMPLE_RATE, Samples

MAX_GAIN_DB = 40.0  # or an empty room would be raised to the level of speech
_STEP_S = 0.1
_STEPS_PER_BLOCK = 4
_STEPS_AT_ONCE = 256
_OFFSET_DB, _ABSOLUTE_GATE_LUFS, _RELATIVE_GATE = -0.691, -70.0, 0.1
# The two K-weighting filters of ITU-R BS.1770, as (numerator, denominator) at 48 kHz.
_K_FILTERS = (
    ((1.53512485958697, -2.69169618940638, 1.19839281085285),
     (1.0, -1.69065929318241, 0.73248077421585)),
    ((1.0, -2.0, 1.0), (1.0, -1.99004745483398, 0.99007225036621)),
)  # fmt: skip


def loudness_lufs(samples: Samples, rate: int = SAMPLE_RATE) -> float | None:
    """None for silence. K-weighting is applied to each step's spectrum, which needs no filter."""
    step = round(_STEP_S * rate)
    steps = framed(samples, step)
    if not len(steps):
        return None
    delay = np.exp(-2j * np.pi * np.minimum(np.fft.rfftfreq(step, 1 / rate), 24_000) / 48_000)
    response = np.prod([np.polyval(b, delay) / np.polyval(a, delay) for b, a in _K_FILTERS], axis=0)
    weights = 2 * np.abs(response) ** 2 / step**2
    power = np.concatenate(
        [
            (np.abs(np.fft.rfft(steps[n : n + _STEPS_AT_ONCE])) ** 2 * weights).sum(axis=1)
            for n in range(0, len(steps), _STEPS_AT_ONCE)
        ]
    )
    width = min(_STEPS_PER_BLOCK, len(power))
    blocks = np.convolve(power, np.ones(width) / width, "valid")
    blocks = blocks[blocks > 10 ** ((_ABSOLUTE_GATE_LUFS - _OFFSET_DB) / 10)]
    if not len(blocks):
        return None
    return _OFFSET_DB + 10 * float(np.log10(blocks[blocks > _RELATIVE_GATE * blocks.mean()].mean()))


def gain_to(target_lufs: float | None, measured_lufs: float | None, peak: float = 0.0) -> float:
    """The factor that reaches the target, or the most that keeps `peak` within full scale."""
    gain = 1.0
    if target_lufs is not None and measured_lufs is not None:
        gain = 10 ** (min(target_lufs - measured_lufs, MAX_GAIN_DB) / 20)
    return min(gain, 1 / peak) if peak else gain


def peak_of(samples: Samples) -> float:
    return max(float(samples.max(initial=0)), -float(samples.min(initial=0)))
