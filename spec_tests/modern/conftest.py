"""Under pytest, a test runs on the solved files, and on its module's PEER."""

import ast
import contextlib
import ctypes
import functools
import gc
import importlib
import math
from types import SimpleNamespace

import numpy as np
import pytest

from exercises.checking.stage_runner import importing_from
from exercises.content import stage_solutions
from exercises.content.stages import MODERN
from minicaffe import core, passes, workspace
from spec_tests.modern import memory

PASSES = ("single_assignment", "remove_unused", "merge_repeats", "fold_constants")
PASSES += ("share_memory", "recompute")
MODELS = ("SelfAttention", "Block", "GPT")


def pytest_generate_tests(metafunc):
    subjects, peer = ["solved"], getattr(metafunc.module, "PEER", None)
    if peer and not metafunc.definition.get_closest_marker("ours"):
        subjects.append(pytest.param(peer, marks=[pytest.mark.needs("torch")] * (peer == "torch")))
    metafunc.parametrize("subject", subjects)


@pytest.fixture(scope="session")
def solved_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    for name, text in stage_solutions.solved_up_to(MODERN.stages[-1].number).items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


@pytest.fixture(autouse=True)
def load(subject, solved_folder, monkeypatch):
    """A function from the name of a learner's module to what stands for it."""
    if subject == "solved":
        with importing_from(solved_folder, MODERN.stages[0]):
            yield importlib.import_module
    elif subject == "torch":
        yield {"mytorch": as_mytorch(monkeypatch)}.get
    else:
        names = {"CreateOperator": core.CreateOperator, "Net": core.Net}
        compiler = {name: returning_a_net(getattr(passes, name)) for name in PASSES}
        yield {
            "mycaffe": SimpleNamespace(**vars(workspace), **names),
            "compiler": SimpleNamespace(**compiler),
        }.get


@pytest.fixture
def fw(load):
    return load("mycaffe")


@pytest.fixture
def mytorch(load):
    return load("mytorch")


@pytest.fixture
def compiler(load):
    return load("compiler")


def returning_a_net(rewrite):
    return lambda *arguments: core.Net(rewrite(*arguments))


def as_mytorch(monkeypatch):
    """PyTorch's names side by side, with the solved file's own models built on them."""
    torch = importlib.import_module("torch")
    torch.manual_seed(0)
    monkeypatch.setattr(torch.Tensor, "numpy", functools.partialmethod(copied, torch.Tensor.numpy))
    monkeypatch.setattr(memory, "counting", counting_malloc)
    names = {**vars(torch.optim), **vars(torch.nn.functional), **vars(torch.nn)}
    names |= {"tensor": torch.tensor, "Tensor": torch.Tensor, "no_grad": torch.no_grad}
    names |= {"gelu": functools.partial(names["gelu"], approximate="tanh"), "np": np, "math": math}
    tree = ast.parse(stage_solutions.files(solved=True)["mytorch.py"])
    tree.body = [node for node in tree.body if getattr(node, "name", "") in MODELS]
    exec(compile(tree, "mytorch.py", "exec"), names)
    return SimpleNamespace(**names)


def copied(tensor, numpy):
    """PyTorch's `numpy` gives a view, and refuses a tensor that requires grad."""
    return numpy(tensor.detach()).copy()


class Mallinfo(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_size_t * 10),)


@contextlib.contextmanager
def counting_malloc():
    """tracemalloc cannot see PyTorch's memory, so ask the GNU C library."""
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Mallinfo

    def in_use():
        gc.collect()
        counts = mallinfo().counts
        return counts[4] + counts[7]  # in blocks of their own, and in the heap

    start = in_use()
    yield lambda: in_use() - start
