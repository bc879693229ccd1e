import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.gpu import checks
from benchmarks.gpu.__main__ import main
from benchmarks.gpu.whisper import AGREEMENT


def results_of(capsys):
    return json.loads(capsys.readouterr().out.splitlines()[-1])


def test_the_tiny_mode_checks_and_times_both_readers(capsys):
    assert main(["--tiny", "--stages", "checks", "whisper", "parakeet"]) == 0
    results = results_of(capsys)
    assert "random weights" in results["method"]
    assert all(check["equal"] and check["tokens"] > 100 for check in results["checks"].values())
    whisper, replayed = results["whisper"]["vorba"], json.loads(AGREEMENT.read_text())[:2]
    assert whisper["no_draft"]["passes_per_window"] == sum(sum(r) + len(r) for r in replayed) / 2
    assert whisper["with_draft"]["passes_per_window"] == pytest.approx(
        sum(run // 6 + 1 for runs in replayed for run in runs) / 2, rel=0.3
    )
    assert results["parakeet"]["speedup"] > 0


def test_a_wrong_token_fails_the_run_and_keeps_the_other_figures(capsys, monkeypatch):
    monkeypatch.setattr(checks.reference, "whisper_tokens", lambda *_: [[4]] * 11)
    assert main(["--tiny", "--no-peer", "--stages", "checks", "parakeet"]) == 1
    results = results_of(capsys)
    assert results["checks"]["error"].endswith("whisper")
    assert results["parakeet"]["vorba"]["times_real_time"] > 0


def test_it_imports_without_the_rest_of_the_dependencies():
    absent = ["ray", "pydantic", "av", "ctranslate2", "faster_whisper", "rapidfuzz", "librosa"]
    code = f"import sys; sys.modules |= dict.fromkeys({absent}); import benchmarks.gpu.__main__"
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0
    )
