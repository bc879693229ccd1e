import contextlib
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ray_pipeline.corpus import lock_lease
from ray_pipeline.corpus.lock import corpus_lock
from ray_pipeline.errors import VorbaError
from ray_pipeline.storage import Location

HOLD = """
import sys, time
from ray_pipeline.corpus.lock import Location, corpus_lock
corpus = Location(sys.argv[1])
with corpus_lock(corpus), (corpus / "data" / "shard").create():
    print("held", flush=True)
    time.sleep(600)
"""


@pytest.fixture(autouse=True)
def _quick_renewals(monkeypatch):
    monkeypatch.setattr(lock_lease, "RENEW_EVERY_S", 0.2)
    monkeypatch.setattr(lock_lease, "POLL_S", 0.05)


def test_a_second_run_is_refused_and_told_who_holds_the_corpus(folder):
    with corpus_lock(folder) as lock:
        with pytest.raises(VorbaError, match=f"in use.*process {os.getpid()}"), corpus_lock(folder):
            pass
        lock.check()
    with corpus_lock(folder) as lock:
        lock.check()
    assert folder.files() == []


def test_a_killed_run_leaves_no_lock_to_remove(folder, monkeypatch):
    monkeypatch.setattr(lock_lease, "LEASE_S", 1.0)
    with subprocess.Popen([sys.executable, "-c", HOLD, folder.uri], stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"held\n"
        run.kill()
    assert (folder / "work" / "lock").exists()
    with corpus_lock(folder) as lock:
        lock.check()
    assert not [name for _, _, names in os.walk(folder.uri) for name in names]


def test_of_runs_that_start_together_one_wins(folder):
    runs = 8
    started, tried = threading.Barrier(runs), threading.Barrier(runs)

    def wins(_):
        with contextlib.ExitStack() as held:
            started.wait()
            try:
                held.enter_context(corpus_lock(folder))
            except VorbaError:
                return False
            finally:
                tried.wait()
            return True

    with ThreadPoolExecutor(runs) as pool:
        assert sum(pool.map(wins, range(runs))) == 1


def test_a_run_whose_lock_was_removed_may_not_publish(folder):
    with corpus_lock(folder) as lock:
        (folder / "work" / "lock").delete()
        with pytest.raises(VorbaError, match="run the command again"):
            lock.check()


def test_a_run_that_wrote_nothing_leaves_no_folder(tmp_path):
    with corpus_lock(Location.of(tmp_path / "corpus")):
        pass
    assert not os.listdir(tmp_path)


@pytest.mark.cluster
def test_a_stalled_run_loses_its_lease_and_leaves_the_new_one_alone(bucket, monkeypatch):
    monkeypatch.setattr(lock_lease, "RENEW_EVERY_S", 600.0)
    monkeypatch.setattr(lock_lease, "LEASE_S", 0.5)
    with contextlib.ExitStack() as first_run:
        stalled = first_run.enter_context(corpus_lock(bucket))
        with corpus_lock(bucket) as successor:
            with pytest.raises(VorbaError, match="lost its lock"):
                stalled.check()
            first_run.close()
            successor.check()


@pytest.mark.cluster
def test_a_renewal_whose_answer_was_lost_keeps_the_lease(bucket):
    with corpus_lock(bucket) as lease:
        stale = lease._etag
        time.sleep(0.5)
        lease.check()
        lease._etag = stale
        lease.check()
        assert lease._etag != stale
