import ctypes
import subprocess
import sys

import pytest

from ray_pipeline.asr import cublas
from ray_pipeline.errors import VorbaError


@pytest.fixture(autouse=True)
def _other_names(monkeypatch):
    """Names that no machine has, so that the real library plays no part."""
    monkeypatch.setattr(cublas, "WHEEL", "made-up-blas")
    monkeypatch.setattr(cublas, "LIBRARIES", ("libmadeupLt.so.12", "libmadeup.so.12"))
    cublas.preload_cublas.cache_clear()
    yield
    cublas.preload_cublas.cache_clear()


def test_a_missing_library_names_the_extra():
    with pytest.raises(VorbaError, match=r"vorba\[cuda\]"):
        cublas.preload_cublas()


def test_a_wheels_library_then_opens_by_its_bare_name(tmp_path, program, monkeypatch):
    for name, needs in zip(cublas.LIBRARIES, ((), cublas.LIBRARIES[:1]), strict=True):
        link = ["-shared", f"-Wl,-soname,{name},--no-as-needed", *needs, "-o", name]
        source = b"int made_up_version(void) { return 12; }"
        subprocess.run([program("cc"), *link, "-xc", "-"], input=source, cwd=tmp_path, check=True)
    (record := tmp_path / "made_up_blas-1.dist-info" / "RECORD").parent.mkdir()
    record.write_text("".join(f"{name},,\n" for name in cublas.LIBRARIES))
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])

    cublas.preload_cublas()
    assert ctypes.CDLL("libmadeup.so.12").made_up_version() == 12
    assert not hasattr(ctypes.CDLL(None), "made_up_version")
