import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from ray_pipeline.asr.torch_lanes import in_lanes

CPU = torch.device("cpu")


@pytest.fixture
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def test_each_lane_has_one_thread_and_what_is_left_over_has_them_all(three_threads):
    together = threading.Barrier(3, timeout=60)

    def threads_of(item):
        if item < 3:
            together.wait()
        return item, torch.get_num_threads()

    assert in_lanes(threads_of, range(8), CPU) == [(n, 1 if n < 6 else 3) for n in range(8)]


def test_an_error_reaches_the_caller_and_later_threads_keep_the_count(three_threads):
    with pytest.raises(ZeroDivisionError):
        in_lanes(lambda item: 1 / item, range(3), CPU)
    with ThreadPoolExecutor(1) as later:
        assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 3


def test_a_gpus_work_stays_on_the_calling_thread(three_threads):
    threads = in_lanes(lambda _: threading.get_ident(), range(6), torch.device("cuda"))
    assert set(threads) == {threading.get_ident()}
