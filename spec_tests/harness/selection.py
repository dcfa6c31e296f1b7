"""The suite's options and markers, and which tests they select.

A test that cannot run is deselected, never skipped, so that it cannot be taken for a pass.
"""

import importlib
import os
from collections import Counter
from pathlib import Path

import pytest

from spec_tests.harness.commands import options_for
from spec_tests.harness.requirements import ROOT, matches, read_requirements

TOOLS = (
    *("g++", "nvcc", "mpi", "chromium", "firefox", "pyodide", "wine", "pyright"),
    *("caffe", "micromamba", "pycuda", "onnx", "torch", "hub", "slow"),
)
MARKERS = (
    "spec(*ids): the requirements in docs/spec that the test checks",
    "ours: true of minicaffe alone; deselected under another --impl",
    "needs(*tools): deselected unless --with names each of the tools",
    "zoo: reads published models; deselected unless --zoo is given",
    "gpu: deselected unless --device is cuda or emulated",
    "cpu: uses an operator that has no CUDA kernel; deselected unless --device is cpu",
    "posix: uses a system call that Windows lacks; deselected there",
)
PORTABLE = ("shared", "part_one")  # the folders whose tests run on any --impl
CUDA = 1  # DeviceOption.device_type
COLLECTED = pytest.StashKey()  # every test, before any is deselected


def pytest_addoption(parser):
    add = parser.getgroup("minicaffe").addoption
    add("--spec", action="append", default=[], metavar="ID", help="only these: WS-2, GRAD, ...")
    add("--impl", default="minicaffe", help="test caffe2, or any package with our module names")
    add(
        "--with",
        dest="tools",
        action="append",
        default=[],
        metavar="TOOL",
        help=f"also run the tests that need these: {', '.join(TOOLS)}, or all",
    )
    add("--zoo", type=Path, metavar="FOLDER", help="published models (write --zoo=FOLDER)")
    add("--device", default="cpu", choices=("cpu", "cuda", "emulated"), help="where operators run")


def listed(config, option):
    """The values of an option that may be repeated, or separated by commas."""
    return [word for value in config.getoption(option) for word in value.split(",") if word]


def pytest_configure(config):
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)

    for tool in listed(config, "tools"):
        if tool not in (*TOOLS, "all"):
            raise pytest.UsageError(f"--with {tool}: choose from {', '.join(TOOLS)}, or all")
    for wanted in listed(config, "spec"):
        if not any(matches(requirement.id, wanted) for requirement in read_requirements()):
            raise pytest.UsageError(f"--spec {wanted}: docs/spec has no such requirement or area")
    zoo = config.getoption("zoo")
    if zoo is not None and not zoo.is_dir():
        raise pytest.UsageError(f"--zoo {zoo}: there is no such folder")

    if config.getoption("device") == "emulated":
        os.environ["MINICAFFE_CUDA"] = "emulate"
    elif config.getoption("device") == "cuda":
        require_a_gpu()


def require_a_gpu():
    """Stop at once, and not at every test, when there is no real GPU."""
    os.environ.pop("MINICAFFE_CUDA", None)
    context = importlib.import_module("minicaffe.context")
    caffe2_pb2 = importlib.import_module("minicaffe.proto.caffe2_pb2")
    try:
        context.create_context(caffe2_pb2.DeviceOption(device_type=CUDA))
    except RuntimeError as error:
        raise pytest.UsageError(f"--device cuda: {error}") from error


def pytest_ignore_collect(collection_path, config):
    """Another implementation gets the portable folders alone: the others import minicaffe."""
    if config.getoption("impl") == "minicaffe":
        return None
    folders = [ROOT / "spec_tests" / name for name in PORTABLE]
    path = collection_path.resolve()
    return None if any(f in (path, *path.parents) or path in f.parents for f in folders) else True


def marker_values(item, name):
    return [value for marker in item.iter_markers(name) for value in marker.args]


def is_wanted(item, config):
    """Whether --spec asks for a test. Without that option, every test is wanted."""
    wanted = listed(config, "spec")
    return not wanted or any(matches(id, w) for id in marker_values(item, "spec") for w in wanted)


def lacking(item, config):
    """What this run lacks for a test: options, or a system. It is empty if the test can run."""
    given = listed(config, "tools")
    tools = set() if "all" in given else set(marker_values(item, "needs")) - set(given)
    available = {
        "ours": config.getoption("impl") == "minicaffe",
        "zoo": config.getoption("zoo") is not None,
        "cpu": config.getoption("device") == "cpu",
        "gpu": config.getoption("device") != "cpu",
        "posix": os.name == "posix",
    }
    marks = [mark for mark in available if not available[mark] and item.get_closest_marker(mark)]
    others = {"ours": "--impl minicaffe", "cpu": "--device cpu", "posix": "Linux or macOS"}
    return options_for(tools, marks) + [others[mark] for mark in marks if mark in others]


def is_selected(item, config):
    return is_wanted(item, config) and not lacking(item, config)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    config.stash[COLLECTED] = list(items)
    selected, deselected = [], []
    for item in items:
        # A property travels with the test's report, also from a pytest-xdist worker.
        item.user_properties.append(("spec", " ".join(marker_values(item, "spec"))))
        (selected if is_selected(item, config) else deselected).append(item)
    config.hook.pytest_deselected(items=deselected)
    items[:] = selected


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    """Say why tests that --spec asked for did not run."""
    if not listed(config, "spec"):
        return
    wanted = [item for item in config.stash.get(COLLECTED, []) if is_wanted(item, config)]
    for missing, count in Counter(" ".join(lacking(item, config)) for item in wanted).most_common():
        if missing:
            message = f"{count} of the {len(wanted)} tests asked for did not run without {missing}"
            terminalreporter.line(message, yellow=True)
