import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from benchmarks import meters, throughput
from benchmarks.harness import ROOT, run_timed
from benchmarks.meters import Gpu
from benchmarks.scaling import write_recordings

TINY = ["--set=transcriber.model=openai/whisper-tiny", "--set=validator=null"]
KEEP_ALL = ["--set=filters.min_edge_db=null", "--set=filters.min_snr_db=null"]


def test_a_build_is_timed_beside_a_peer_and_a_peer_that_fails_costs_no_figure(tmp_path):
    write_recordings(tmp_path / "audio", [12])
    command = [sys.executable, "-m", "benchmarks.throughput", "--audio", tmp_path / "audio"]
    command += ["--work", tmp_path / "work", *TINY, *KEEP_ALL]
    command += ["--peers", "baseline", "whisperx", "--peers-python", tmp_path / "absent"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert done.returncode == 1, done.stderr
    results = json.loads(done.stdout.splitlines()[-1])
    assert results["audio_hours"] == pytest.approx(12 / 3600)
    assert list(results["stages"]) == ["decode", "transcribe", "measure", "commit"]
    assert "absent" in results["peers"]["whisperx"]["error"]
    assert results["fastest_peer"] == "baseline"
    walls = results["peers"]["baseline"]["wall_s"] / results["command"]["wall_s"]
    assert results["speedup"] == pytest.approx(walls / results["devices"])
    assert not list((tmp_path / "work").iterdir())


def test_the_ratio_is_to_the_fastest_peer():
    peers = {"slow": {"wall_s": 900.0}, "broken": {"error": ""}, "fast": {"wall_s": 360.0}}
    figures = throughput.peer_figures(peers, audio_hours=1.0, own_rate=25.0)
    assert (figures["fastest_peer"], figures["speedup"]) == ("fast", 2.5)


def test_a_missing_model_is_named_before_any_work(capsys):
    assert throughput.main(["--audio", "absent", "--set=transcriber.model=./absent"]) == 1
    assert "no model at" in capsys.readouterr().err


def test_a_childs_memory_counts():
    child = "import time; held = b'x' * 300_000_000; time.sleep(2)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    assert 0.3 < run_timed([sys.executable, "-c", parent]).peak_gb < 0.5


def test_gpu_use_is_the_mean_of_its_samples_and_unknown_where_a_card_will_not_say(monkeypatch):
    nvml, busy, used = meters.nvml(), iter([100, 40, 10]), iter([1, 1, 30, 1, 2, 1])

    def utilisation(card):
        if card == "slice":
            raise nvml.NVMLError(nvml.NVML_ERROR_NOT_SUPPORTED)
        return SimpleNamespace(gpu=next(busy))

    monkeypatch.setattr(meters, "cards", lambda: {0: "whole", 1: "slice"})
    monkeypatch.setattr(nvml, "nvmlDeviceGetName", str)
    monkeypatch.setattr(nvml, "nvmlDeviceGetUtilizationRates", utilisation)
    monkeypatch.setattr(
        nvml, "nvmlDeviceGetMemoryInfo", lambda _: SimpleNamespace(used=next(used) * 1e9)
    )
    meter = meters.Meter()
    meter.sample()
    meter.sample()
    assert meter.usage().gpus == {0: Gpu("whole", 0.5, 30.0), 1: Gpu("slice", None, 1.0)}


def test_a_model_that_cannot_run_is_explained(local_ray, capsys):
    assert throughput.main(["--audio", "absent", *TINY, "--set=language=xx"]) == 1
    assert "does not know 'xx'" in capsys.readouterr().err
