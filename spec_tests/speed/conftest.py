import pytest

import minicaffe
from minicaffe._support import settings


@pytest.fixture(autouse=True)
def restore_settings():
    before = settings.fast_paths
    yield
    minicaffe.use_fast_paths(before)
    minicaffe.set_num_threads(None)
