"""Under pytest, the framework is the one that --impl names, and the answer is the solved one."""

import runpy
import sys
from types import SimpleNamespace

import pytest

from spec_tests.harness.requirements import ROOT


@pytest.fixture
def fw(impl):
    return SimpleNamespace(
        **vars(impl.workspace),
        CreateOperator=impl.core.CreateOperator,
        Net=impl.core.Net,
        GetGradientForOp=impl.core.GradientRegistry.GetGradientForOp,
        GradientChecker=impl.gradient_checker.GradientChecker,
    )


@pytest.fixture
def answer(request, fw, monkeypatch):
    """The solved file that the test's module names in FILE. Its `import mycaffe` gives `fw`."""
    monkeypatch.setitem(sys.modules, "mycaffe", fw)
    path = ROOT / "exercises" / "content" / "build" / "solved-folder" / request.module.FILE
    return SimpleNamespace(**runpy.run_path(str(path)))
