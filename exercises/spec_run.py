"""Run an exercise's spec tests under pytest, and describe the first that fails."""

import ast
import inspect
import re
import textwrap
import traceback
from collections.abc import Collection, Generator
from dataclasses import replace
from typing import Any

import numpy as np
import pytest

from exercises.catalog import ROOT, Exercise
from exercises.failure import Failure, explain
from exercises.guard import Guard

_OPTIONS = ("-x", "--tb=no", "--capture=sys", "-p", "no:cacheprovider", "-p", "no:faulthandler")


def run_tests(
    exercise: Exercise, paths: Collection[str], device: str, guard: Guard
) -> Failure | None:
    """Return None only if there were tests and each one ran and passed: a skip is no pass."""
    watcher = _Watcher(paths, guard)
    status = pytest.main([str(ROOT / exercise.tests), *_OPTIONS, f"--device={device}"], [watcher])
    if watcher.failure is None and (status != 0 or not 0 < watcher.selected == watcher.passed):
        return Failure(f"The tests did not run to their end: {exercise.tests}")
    return watcher.failure


class _Watcher:
    """A pytest plugin."""

    def __init__(self, paths: Collection[str], guard: Guard) -> None:
        self.paths, self.guard = paths, guard
        self.selected = self.passed = 0
        self.failure: Failure | None = None

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.selected = len(session.items)

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self) -> Generator[None, object, object]:
        with self.guard.watching_calls():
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
            self.failure.printed = last_lines(report.capstdout + report.capstderr)
        return report


def last_lines(output: str) -> str:
    """Return as much of what a learner printed as is worth showing."""
    return "\n".join(line[:200] for line in output[-10_000:].splitlines()[-30:])


def _describe(item: pytest.Function, error: BaseException, paths: Collection[str]) -> Failure:
    failure = explain(error, paths)
    if type(error).__name__ == "Mismatch":  # see spec_tests/course/chapters/expecting.py
        failure = replace(failure, message="", **vars(error))
    ids = [id for marker in item.iter_markers("spec") for id in marker.args]
    failure.requirement = "\n".join(map(_requirement, ids))
    failure.test = item.originalname.removeprefix("test_").replace("_", " ")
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
