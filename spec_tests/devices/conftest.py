"""Under pytest, the tests run on the solved folder, and on the device that --device names."""

import importlib

import pytest

from exercises.checking.stage_runner import importing_from
from exercises.content import stage_solutions
from exercises.content.stages import find_stage


@pytest.fixture(scope="session")
def solved_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    for name, text in stage_solutions.files(solved=True).items():
        if name.endswith((".py", ".cu")) and "/" not in name:
            (folder / name).write_text(text, encoding="utf-8")
    return folder


@pytest.fixture
def load(request, solved_folder):
    """Import the folder's modules afresh, as the checker does."""
    with importing_from(solved_folder, find_stage("modern-kernels")):
        if request.node.get_closest_marker("gpu"):
            is_counted = hasattr(request.function, "is_counted")
            assert importlib.import_module("driver").choose(emulator_first=is_counted)
        yield importlib.import_module


def _module(name, module):
    return pytest.fixture(name=name)(lambda load: load(module))


_fw = _module("fw", "mycaffe")
_gpu, _driver, _compiler, _parallel, _ranks = (
    _module(name, name) for name in ("gpu", "driver", "compiler", "parallel", "ranks")
)
