"""A pytest plugin for tools/check-gpu: it selects the tests whose work --device decides."""

import importlib

import pytest

from minicaffe.cuda import driver


def pytest_addoption(parser):
    parser.addoption("--no-pool", action="store_true", help="get all memory from the driver")


class NoPool:
    """A pool rounds sizes up and keeps freed blocks, so a sanitizer would miss small overruns."""

    def allocate(self, size):
        return importlib.import_module("pycuda.driver").mem_alloc(size)

    def free_held(self):
        pass


@pytest.hookimpl(tryfirst=True)  # before --device cuda opens the GPU
def pytest_configure(config):
    if config.getoption("no_pool"):
        driver.Pycuda.create_pool = lambda self: NoPool()


def pytest_collection_modifyitems(config, items):
    def uses_device(item):
        return item.get_closest_marker("gpu") or "device_option" in item.fixturenames

    config.hook.pytest_deselected(items=[item for item in items if not uses_device(item)])
    items[:] = filter(uses_device, items)
