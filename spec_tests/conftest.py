"""Fixtures for every test. Python 3.8 syntax, since real Caffe2 runs this file too."""

import functools
import signal
import sys

import numpy as np
import pytest

from spec_tests.harness import optional
from spec_tests.harness.implementation import Implementation
from spec_tests.harness.running import run_operator
from spec_tests.harness.selection import CUDA


def pytest_configure(config):
    """A conftest's own hooks would not see a folder whose conftest.py cannot be imported."""
    config.pluginmanager.register(optional)


@pytest.fixture(scope="session")
def impl(pytestconfig):
    """The modules under test: impl.core, impl.workspace, impl.caffe2_pb2, ..."""
    return Implementation(pytestconfig.getoption("impl"))


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_works():
    """A shell starts a background job with Ctrl-C ignored, and the tests of Ctrl-C need it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def fresh_workspace(impl):
    """Start each test in an empty default workspace. Until it is imported, it is empty."""
    workspace = sys.modules.get(impl.module_name("workspace"))
    if workspace is not None:
        for name in [*workspace.Workspaces(), "default"]:
            workspace.SwitchWorkspace(name, True)
            workspace.ResetWorkspace()


@pytest.fixture
def rng():
    """Seeded random numbers for a test's inputs."""
    return np.random.default_rng(2017)


@pytest.fixture
def device_option(pytestconfig, impl):
    """The DeviceOption that --device asks for."""
    on_cpu = pytestconfig.getoption("device") == "cpu"
    return impl.caffe2_pb2.DeviceOption(device_type=0 if on_cpu else CUDA)


@pytest.fixture(scope="session")
def zoo(pytestconfig):
    """The folder of published models that --zoo names."""
    return (pytestconfig.invocation_params.dir / pytestconfig.getoption("zoo")).resolve()


@pytest.fixture
def run(impl, device_option):
    """run("Relu", [x]) gives one operator's output, computed on the device that --device names."""
    return functools.partial(run_operator, impl, device_option)
