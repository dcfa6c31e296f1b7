import pytest

import minicaffe
from spec_tests.engine.signals import ctrl_c  # noqa: F401


@pytest.fixture(autouse=True)
def restore_settings():
    before = minicaffe.op.fast_paths
    yield
    minicaffe.use_fast_paths(before)
    minicaffe.set_num_threads(None)
