import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from ray_pipeline.cluster import private
from ray_pipeline.cluster.session import _check_address
from ray_pipeline.errors import UsageError, VorbaError

SESSION = """
import json, os, time, psutil
from ray_pipeline.cluster.session import ray_session

with ray_session(cpus=1, gpus=0):
    import ray

    @ray.remote
    class Busy:
        def variables(self):
            return dict(os.environ)

        def work(self):
            time.sleep(600)

    worker = Busy.remote()
    variables = ray.get(worker.variables.remote())
    worker.work.remote()
    family = psutil.Process().children(recursive=True)
    sockets = [link for process in family for link in process.net_connections()]
    print(json.dumps({
        "variables": variables,
        "processes": {process.pid: process.cmdline() for process in family},
        "addresses": [end.ip for link in sockets for end in (link.laddr, link.raddr) if end],
    }))
"""


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_private_ray_stays_on_loopback_and_leaves_nothing_behind(tmp_path):
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        variables = {name: value for name, value in os.environ.items() if "RAY_" not in name}
        variables |= {"HOME": str(tmp_path), "RAY_TMPDIR": scratch, "PYTHONPATH": os.getcwd()}
        done = subprocess.run(
            [sys.executable, "-c", SESSION], env=variables, stdout=subprocess.PIPE, check=True
        )
        assert os.listdir(scratch) == []
    seen = json.loads(done.stdout)
    assert os.listdir(tmp_path) == []
    assert {address.removeprefix("::ffff:") for address in seen["addresses"]} == {"127.0.0.1"}
    assert seen["variables"]["RAY_USAGE_STATS_ENABLED"] == "0"
    assert seen["variables"]["RAY_AUTH_TOKEN"]
    # The API server is what reports usage and asks the cloud who it is.
    assert not [line for line in seen["processes"].values() if "dashboard.py" in " ".join(line)]
    deadline = time.monotonic() + 10  # for the kernel to finish them off
    while (left := [pid for pid in seen["processes"] if is_running(int(pid))]) and (
        time.monotonic() < deadline
    ):
        time.sleep(0.05)
    assert left == []


def test_only_the_folders_of_dead_runs_are_cleared_up(tmp_path):
    for name in ("dead", "alive", "just-made"):
        (tmp_path / f"vorba-ray-{name}").mkdir()
        (tmp_path / f"vorba-ray-{name}" / "in-use").touch()
    (tmp_path / "vorba-ray-notes").mkdir()
    for name in ("dead", "alive", "notes"):
        os.utime(tmp_path / f"vorba-ray-{name}", (0, 0))
    with private._locked(tmp_path / "vorba-ray-alive"):
        private.remove_abandoned_folders(tmp_path)
    assert {path.name[10:] for path in tmp_path.iterdir()} == {"alive", "just-made", "notes"}


def test_the_private_home_keeps_caches_and_credentials(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws" / "config").write_text("[default]")
    (tmp_path / "private").mkdir()
    variables = private.private_home(tmp_path / "private")
    assert Path(variables["HOME"], ".aws", "config").read_text() == "[default]"
    assert Path(variables["HOME"], "ray_bootstrap_config.yaml").exists()
    assert variables["XDG_CACHE_HOME"] == str(tmp_path / ".cache")


def test_an_address_that_cannot_work_is_refused_at_once():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*closed.getsockname())
        with pytest.raises(UsageError, match="ray job submit"):
            _check_address(f"http://{address}")
        with pytest.raises(VorbaError, match="no Ray cluster answers"):
            _check_address(address)
