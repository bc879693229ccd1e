"""CTranslate2 opens CUDA 12's cuBLAS by name at its first encode, and torch brings CUDA 13's."""

import ctypes
import functools
import importlib.metadata

from ray_pipeline.errors import VorbaError

WHEEL = "nvidia-cublas-cu12"
LIBRARIES = ("libcublasLt.so.12", "libcublas.so.12")  # the second needs the first


@functools.cache
def preload_cublas() -> tuple[ctypes.CDLL, ...]:
    """Load cuBLAS 12 from its wheel, or else from the system, so that CTranslate2 finds it.

    Its symbols stay out of the global scope, where they would shadow those of torch's cuBLAS.
    """
    in_wheel = _wheel_files()
    try:
        return tuple(ctypes.CDLL(in_wheel.get(name, name), ctypes.RTLD_LOCAL) for name in LIBRARIES)
    except OSError as error:
        raise VorbaError(
            f"Whisper on a GPU needs cuBLAS 12 ({error}): pip install 'vorba[cuda]'"
        ) from None


def _wheel_files() -> dict[str, str]:
    try:
        files = importlib.metadata.files(WHEEL) or []
    except importlib.metadata.PackageNotFoundError:
        return {}
    return {file.name: str(file.locate()) for file in files}
