"""Synthetic speech from espeak-ng, for the demo and for tests."""

import contextlib
import ctypes
from collections.abc import Iterator

import espeakng_loader
import numpy as np
import soxr

from ray_pipeline.errors import UsageError
from ray_pipeline.records import SAMPLE_RATE, Samples

_SYNCHRONOUS, _UTF8, _BY_CHARACTER, _RATE = 2, 1, 1, 1  # from speak_lib.h
_Callback = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.c_void_p
)


@contextlib.contextmanager
def _espeak() -> Iterator[tuple[ctypes.CDLL, int]]:
    """Loaded anew each time, as its voice carries a phase over from whatever it said before."""
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    data = espeakng_loader.get_data_path().encode()
    try:
        yield library, library.espeak_Initialize(_SYNCHRONOUS, 0, data, 0)
    finally:
        library.espeak_Terminate()
        ctypes.CDLL(None).dlclose(ctypes.c_void_p(library._handle))


def speak(text: str, language: str = "ro", words_per_minute: int = 150) -> Samples:
    """`language` may name a variant of the voice, as in "ro+f3"."""
    chunks: list[bytes] = []

    def collect(samples: "ctypes._Pointer[ctypes.c_short]", count: int, _events: int) -> int:
        chunks.append(ctypes.string_at(samples, 2 * count) if count else b"")
        return 0

    callback = _Callback(collect)
    encoded = text.encode()
    with _espeak() as (library, rate):
        if library.espeak_SetVoiceByName(language.encode()):
            raise UsageError(f"espeak-ng has no voice {language!r}")
        library.espeak_SetSynthCallback(callback)
        library.espeak_SetParameter(_RATE, words_per_minute, 0)
        library.espeak_ng_SetRandSeed(ctypes.c_long(1))  # or its breath noise follows the clock
        size = ctypes.c_size_t(len(encoded) + 1)
        library.espeak_Synth(encoded, size, 0, _BY_CHARACTER, 0, _UTF8, None, None)
    spoken = np.frombuffer(b"".join(chunks), np.int16).astype(np.float32) / np.float32(32768)
    return np.asarray(soxr.resample(0.8 * spoken, rate, SAMPLE_RATE), dtype=np.float32)
