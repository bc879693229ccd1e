"""A clip's measurements and its stored audio."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ray_pipeline.audio.encode import encode_flac
from ray_pipeline.audio.frames import FRAMES_PER_S, frame_power, framed
from ray_pipeline.records import SAMPLE_RATE, Clip, Piece, Quality, Samples, Seconds, Sound

_CONTEXT_S = 1.0  # pauses this near a clip tell its noise level
_ENOUGH_PAUSE = 10  # frames
_DIGITAL_SILENCE = (0.3 / 32768) ** 2  # a gate or an editor made it; it says nothing of the noise
_SILENT, _NEVER_SILENT = 10**-4.0, 10**-1.0  # power, against the clip's loud level
_SPECTRUM = 512


def finish_clip(piece: Piece, clip: Clip, append_silence_s: float) -> Clip:
    """The clip with its quality, FLAC and duration. Silence is appended after measuring."""
    sound = _sound_of(piece)
    pcm, rate = sound.pcm, SAMPLE_RATE
    if sound.source_pcm is not None:
        pcm, rate = sound.source_pcm, sound.source_rate
    pcm = pcm[_indices(piece, clip.start, clip.end, rate)]
    pcm = np.pad(pcm, (0, round(append_silence_s * rate)))
    quality = measure(piece, clip.start, clip.end)
    return replace(clip, quality=quality, flac=encode_flac(pcm, rate), duration=len(pcm) / rate)


def measure(piece: Piece, start: Seconds, end: Seconds) -> Quality:
    sound, samples = _sound_of(piece), piece.samples(start, end)
    power = frame_power(samples)
    if not len(power):
        return Quality(bandwidth_hz=sound.bandwidth_hz)
    clipping = None
    if sound.clipped_per_frame is not None:
        clipping = float(sound.clipped_per_frame[_indices(piece, start, end, FRAMES_PER_S)].mean())
    audible = power[power > _DIGITAL_SILENCE]
    if not len(audible):
        return Quality(None, clipping, 1.0, None, sound.bandwidth_hz)
    weakest, loud = np.quantile(audible, [0.1, 0.95]).tolist()
    noise = min(weakest, _pause_power(piece, start, end))
    silent = power < np.clip(2 * noise, _SILENT * loud, _NEVER_SILENT * loud)
    spoken = _in_speech(piece, start, len(power))
    signal = max(float(power[spoken if spoken.any() else ~silent].mean()) - noise, noise / 100)
    snr_db = 10 * float(np.log10(signal / noise))
    return Quality(snr_db, clipping, float(silent.mean()), _flatness(samples), sound.bandwidth_hz)


def _pause_power(piece: Piece, start: Seconds, end: Seconds) -> float:
    """The usual level of the pauses in and around a clip; infinite if there are too few."""
    start, end = max(piece.start, start - _CONTEXT_S), end + _CONTEXT_S
    power = frame_power(piece.samples(start, end))
    pauses = power[(power > _DIGITAL_SILENCE) & ~_in_speech(piece, start, len(power))]
    return float(np.median(pauses)) if len(pauses) >= _ENOUGH_PAUSE else np.inf


def _in_speech(piece: Piece, start: Seconds, frames: int) -> NDArray[np.bool_]:
    mask = np.zeros(frames, bool)
    for span in piece.speech:
        if span.end > start:
            first = max(0, round((span.start - start) * FRAMES_PER_S))
            mask[first : round((span.end - start) * FRAMES_PER_S)] = True
    return mask


def _flatness(samples: Samples) -> float | None:
    """Geometric over arithmetic mean of each frame's spectrum: 0 for a tone, 0.56 for hiss."""
    frames = framed(samples, _SPECTRUM)
    frames = frames[frames.any(axis=1)]
    if not len(frames):
        return None
    window = np.hanning(_SPECTRUM).astype(np.float32)
    spectra: NDArray[np.float32] = np.abs(np.fft.rfft(frames * window)) ** 2 + 1e-12
    return float((np.exp(np.log(spectra).mean(axis=1)) / spectra.mean(axis=1)).mean())


def _indices(piece: Piece, start: Seconds, end: Seconds, rate: int) -> slice:
    return slice(*(max(0, round((time - piece.start) * rate)) for time in (start, end)))


def _sound_of(piece: Piece) -> Sound:
    if piece.sound is None:
        raise ValueError("this piece no longer holds its audio")
    return piece.sound
