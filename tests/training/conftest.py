import functools

import pytest
import torch

from tests.training import tiny


@pytest.fixture(scope="session")
def base(tmp_path_factory):
    """base("xlsr") is the path of that family's tiny model."""
    savers = {"xlsr": tiny.save_xlsr, "fastconformer": tiny.save_fastconformer}
    return functools.cache(lambda family: savers[family](tmp_path_factory.mktemp(family)))


@pytest.fixture(autouse=True)
def _one_thread():
    """Tiny models gain nothing from more, and on a busy machine lose much."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)
