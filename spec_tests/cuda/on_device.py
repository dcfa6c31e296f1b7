"""A pytest plugin for tools/check-gpu: it selects the tests whose work --device decides."""

import importlib.util
import re

import pytest

from minicaffe.cuda import driver
from spec_tests.harness.optional import OPTIONAL, note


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


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """A GPU machine may lack a package that a test, or a command in it, needs as it runs."""
    report = (yield).get_result()
    if report.failed:
        said = f"{call.excinfo and call.excinfo.value} {report.capstderr}"
        for package in set(re.findall(r"""(?:No module named|This needs) ['"](\w+)""", said)):
            if package in OPTIONAL and importlib.util.find_spec(package) is None:
                report.outcome, report.longrepr = "skipped", (str(item.path), 0, f"no {package}")
                note(item.config, package, f"a part of {item.nodeid.partition('::')[0]}")
