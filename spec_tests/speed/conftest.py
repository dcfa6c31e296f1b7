import pytest

import minicaffe


@pytest.fixture(autouse=True)
def restore_settings():
    before = minicaffe.op.fast_paths
    yield
    minicaffe.use_fast_paths(before)
    minicaffe.set_num_threads(None)
