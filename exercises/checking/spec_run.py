"""Run an exercise's spec tests under pytest, and describe the first that fails."""

import ast
import inspect
import io
import re
import textwrap
import traceback
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import AbstractContextManager, redirect_stderr, redirect_stdout
from dataclasses import replace
from typing import Any

import numpy as np
import pytest

from exercises import ROOT
from exercises.checking.failure import Failure, explain

_OPTIONS = ("-x", "--tb=no", "--capture=no")
_UNWANTED = ("cacheprovider", "faulthandler", "debugging")
# Gives the context in which one test runs, given that test's name in words.
Watching = Callable[[str], AbstractContextManager[None]]


def run_tests(
    tests: str, paths: Collection[str], device: str, watching: Watching
) -> Failure | None:
    """Return None only if there were tests and each one ran and passed: a skip is no pass."""
    watcher = _Watcher(paths, watching)
    options = [*_OPTIONS, *(f"-pno:{name}" for name in _UNWANTED), f"--device={device}"]
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        status = pytest.main([str(ROOT / tests), *options], [watcher])
    if watcher.interrupted:
        raise KeyboardInterrupt
    if watcher.failure is None and (status != 0 or not 0 < len(watcher.items) == watcher.passed):
        return Failure(f"The tests did not run to their end: {tests}\n{watcher.trouble}".strip())
    return watcher.failure


class _Watcher:
    """A pytest plugin."""

    def __init__(self, paths: Collection[str], watching: Watching) -> None:
        self.paths, self.watching = paths, watching
        self.items: list[pytest.Item] = []
        self.passed, self.interrupted, self.trouble = 0, False, ""
        self.failure: Failure | None = None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.trouble = report.longreprtext.splitlines()[-1]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.items = session.items

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.interrupted = excinfo.type is KeyboardInterrupt

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, object, object]:
        with self.watching(_in_words(pyfuncitem)):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Function, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.excinfo is None:
            self.passed += call.when == "call"
        elif self.failure is None:
            self.failure = _describe(item, call.excinfo.value, self.paths)
            self.failure.step = _step(item, self.items)
        return report


def _in_words(item: pytest.Function) -> str:
    return item.originalname.removeprefix("test_").replace("_", " ")


def _step(failed: pytest.Item, items: Sequence[pytest.Item]) -> str:
    """Say which of an exercise's steps a test belongs to. `@step` marks the first test of each."""

    def steps(tests: Sequence[pytest.Item]) -> list[str]:
        titles = (getattr(getattr(test, "function", None), "step", "") for test in tests)
        return list(dict.fromkeys(filter(None, titles)))

    reached = steps(items[: items.index(failed) + 1])
    if not reached:
        return ""
    done = len(reached) - 1
    before = {0: "", 1: " Step 1 passes.", 2: " Steps 1 and 2 pass."}
    passing = before.get(done, f" Steps 1 to {done} pass.")
    return f"{done + 1} of {len(steps(items))}: {reached[-1]}.{passing}"


def _describe(item: pytest.Function, error: BaseException, paths: Collection[str]) -> Failure:
    failure = explain(error, paths)
    if type(error).__name__ == "Mismatch":  # see spec_tests/course/chapters/expecting.py
        failure = replace(failure, message="", **vars(error))
    ids = [id for marker in item.iter_markers("spec") for id in marker.args]
    failure.requirement = "\n".join(map(_requirement, ids))
    failure.test = _in_words(item)
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_code is item.function.__code__:
            failure.example = _example(item.function, line)
            given = item.callspec.params if hasattr(item, "callspec") else {}
            failure.values = _values(given, frame.f_locals, failure.example)
    return failure


def _requirement(id: str) -> str:
    for page in (ROOT / "docs" / "spec").glob("*.md"):
        if found := re.search(rf"^## ({id}: .*?) \{{#", page.read_text("utf-8"), re.MULTILINE):
            return f"{found[1]} (minicaffe's docs/spec/{page.name})"
    return id


def _example(test: Any, failed_line: int) -> str:
    """Return the body of a test as far as the statement that failed, which gets an arrow."""
    lines, first = inspect.getsourcelines(test)
    function = ast.parse(textwrap.dedent("".join(lines))).body[0]
    body = [node for node in ast.iter_child_nodes(function) if isinstance(node, ast.stmt)]
    shown = [node for node in body if first + node.lineno - 1 <= failed_line]
    numbers = range(body[0].lineno - 1, shown[-1].end_lineno or 0)
    margin = len(lines[numbers[0]]) - len(lines[numbers[0]].lstrip())
    marked = (f"{'>' if first + n == failed_line else ' '} {lines[n][margin:]}" for n in numbers)
    return "".join(marked).rstrip()


def _values(given: dict[str, object], variables: dict[str, object], example: str) -> dict[str, str]:
    """Return what the example's text does not show: its parameters, and its random inputs."""
    values = {
        name: repr(value) for name, value in given.items() if re.search(rf"\b{name}\b", example)
    }
    for name, value in variables.items():
        if isinstance(value, np.ndarray) and not value.flags.writeable and value.size <= 60:
            values[name] = re.sub(r"\n+", "\n", np.array2string(value, precision=4))
    return values
