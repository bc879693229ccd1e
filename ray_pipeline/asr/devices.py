"""Which device and number format a worker's torch model uses."""

import torch

from ray_pipeline.errors import UsageError

_DTYPES = {"float16": torch.float16, "bfloat16": torch.bfloat16, "float32": torch.float32}


def pick_device() -> torch.device:
    """The GPU if this process can see one. Ray shows a worker only those that it was given."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def pick_dtype(device: torch.device, precision: str) -> torch.dtype:
    """The floating-point format for a precision setting.

    "auto" is the device's fastest. So is "int8", whose layers sit between floating-point ones.
    """
    if precision in _DTYPES:
        return _DTYPES[precision]
    if precision not in ("auto", "int8"):
        raise UsageError(f"unknown precision {precision!r}; use auto, int8, {', '.join(_DTYPES)}")
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    # Without the instructions, bfloat16 is emulated and several times slower than float32.
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def has_fast_int8(device: torch.device) -> bool:
    """Whether torch multiplies int8 matrices here at twice the rate of any other format."""
    return device.type == "cpu" and torch.cpu._is_vnni_supported()
