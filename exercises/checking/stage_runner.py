"""Check a stage of a learner's build folder, or run its demo, in this process."""

import ast
import contextlib
import importlib
import inspect
import io
import linecache
import runpy
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from unittest import mock

from threadpoolctl import threadpool_limits

from exercises import CourseError
from exercises.checking import stage_advice
from exercises.checking.culprit import Watched
from exercises.checking.failure import Failure, explain
from exercises.content.stages import SOLVED, Stage, stages

FRAMEWORK, GIVEN = "mycaffe.py", "clothes.py"
OTHER_FRAMEWORKS = {"minicaffe", "caffe", "caffe2", "torch", "jax", "tensorflow", "tinygrad"}
OWN_WORK = "Part one uses numpy and the standard library alone, so that the framework is all yours."


def check(stage: Stage, folder: Path) -> Failure | None:
    """Run a stage's tests in order, and describe the first that fails."""
    folder = folder.resolve()
    with _one_core():
        for test in _tests(stage):
            if failure := _run_test(test, stage, folder):
                return failure
    return None


def run_demo(stage: Stage, folder: Path) -> Failure | None:
    """Run a stage's demo on the learner's code. Their copy of it is used, if they have one."""
    folder = folder.resolve()
    demo = (folder if (folder / stage.demo_file).is_file() else SOLVED) / stage.demo_file
    try:
        with _one_core(), _importing_from(folder):
            _load(stage, folder)
            runpy.run_path(str(demo), run_name="__main__")
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        failure = explain(error, [str(folder / stage.file)])
        failure.note = f"The demo needs a finished stage. Does `check {stage.name}` pass?"
        return failure
    return None


def answers(stage: Stage, folder: Path) -> str:
    """Return all of the learner's code that may decide whether a stage passes."""
    others = {one.file for one in stages()} - set(_files_needed(stage))
    paths = [path for path in sorted(folder.glob("*.py")) if path.name not in {*others, GIVEN}]
    return "".join(path.read_text(encoding="utf-8-sig", errors="replace") for path in paths)


def _one_core() -> contextlib.AbstractContextManager[object]:
    """Keep BLAS to one thread, since the waiting of others would count as processor time."""
    return contextlib.nullcontext() if sys.platform == "emscripten" else threadpool_limits(1)


def _tests(stage: Stage) -> Iterator[Callable[..., None]]:
    for name in stage.tests:
        module = importlib.import_module(f"spec_tests.part_one.{name}")
        yield from (test for key, test in vars(module).items() if key.startswith("test_"))


def _run_test(test: Callable[..., None], stage: Stage, folder: Path) -> Failure | None:
    """Run a test. If a result is wrong, run it again to see which line computed that."""
    watched = Watched(folder)
    error = _attempt(test, stage, folder, watched)
    if error is None:
        return None
    failure = explain(error, [str(folder / stage.file)])
    if isinstance(error, CourseError):  # there is nothing to test yet, so no example is shown
        return Failure(failure.message, note=f"The stage's text is build/{stage.text_file}.")
    # The tests note what they are trying on any exception that passes through them.
    example, values = getattr(error, "trying", ("", {}))
    if isinstance(error, importlib.import_module("spec_tests.part_one.expecting").Mismatch):
        failure = Failure(**error.report)
        if watched.look_for(error.wrong_value, error.blame):
            # The learner has already had their prints and breakpoints from the first run.
            no_breakpoints = mock.patch("sys.breakpointhook")
            with contextlib.redirect_stdout(io.StringIO()), no_breakpoints:
                _attempt(test, stage, folder, watched)
                watched.find_own_code()
        failure.where = failure.where or watched.where()
    elif failure.where:
        failure.note = stage_advice.about(error, example)
        if isinstance(error, RecursionError):  # the usual message is about part two
            failure.message = "A function calls itself without end."
    else:
        failure.where = watched.where()
        failure.note = "The test could not use a result. Compare yours with the stage's interface."
    failure.example, failure.values = example, values
    if watched.calls:
        failure.test = test.__name__.removeprefix("test_").replace("_", " ")
    return failure


def _attempt(
    test: Callable[..., None], stage: Stage, folder: Path, watched: Watched
) -> BaseException | None:
    """Give a test its fixtures, as pytest would, on a fresh import of the learner's files."""
    try:
        with _importing_from(folder), contextlib.ExitStack() as stack:
            modules = _load(stage, folder)
            fixtures: dict[str, Callable[[], Any]] = {
                "fw": lambda: watched.wrap(modules[0]),
                "answer": lambda: watched.wrap(modules[-1]),
                "tmp_path": lambda: Path(stack.enter_context(tempfile.TemporaryDirectory())),
            }
            test(*(fixtures[name]() for name in inspect.signature(test).parameters))
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return error
    return None


def _files_needed(stage: Stage) -> list[str]:
    """Return the stage's file, after the framework if that has been begun."""
    begun = any(one.file == FRAMEWORK for one in stages() if one.number < stage.number)
    return [FRAMEWORK, stage.file] if begun else [stage.file]


def _load(stage: Stage, folder: Path) -> list[ModuleType]:
    for file in _files_needed(stage):
        if not (folder / file).is_file():
            raise CourseError(f"{folder / file} is missing. `start` brings back an empty one.")
    return [importlib.import_module(Path(file).stem) for file in _files_needed(stage)]


@contextlib.contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Make the folder's files importable, and refuse a run that imported another framework."""

    def take_out(packages: set[str]) -> dict[str, ModuleType]:
        names = [name for name in sys.modules if name.partition(".")[0] in packages]
        return {name: sys.modules.pop(name) for name in names}

    finder = _Finder(folder)
    hidden = take_out({*finder.paths, *OTHER_FRAMEWORKS})
    linecache.clearcache()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        borrowed = take_out(OTHER_FRAMEWORKS)
        take_out(set(finder.paths))
        sys.modules.update(hidden)
    if borrowed:
        raise CourseError(f"Your code imports {min(borrowed)}. {OWN_WORK}")


class _Finder:
    """Finds the learner's modules. The data always comes from the course's own clothes.py."""

    def __init__(self, folder: Path) -> None:
        own = [path for path in folder.glob("*.py") if path.stem not in sys.stdlib_module_names]
        self.paths = {path.stem: path for path in [*own, SOLVED / GIVEN] if path.stem != "numpy"}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.paths:
            return None
        loader = _Loader(name, str(self.paths[name]))
        return spec_from_file_location(name, loader.path, loader=loader)


class _Loader(SourceFileLoader):
    """Checks a file's imports, and neither reads nor writes bytecode."""

    def get_code(self, fullname: str) -> CodeType:
        path = Path(self.path)
        tree = ast.parse(path.read_bytes(), self.path)
        own = {other.stem for other in path.parent.glob("*.py")}
        allowed = {"numpy", Path(GIVEN).stem, *own, *sys.stdlib_module_names}
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [getattr(node, "module", None) or alias.name for alias in node.names]
                for name in names:
                    if name.partition(".")[0] not in allowed:
                        place = f"Line {node.lineno} of {path.name}"
                        raise CourseError(f"{place} imports {name}. {OWN_WORK}")
        return compile(tree, self.path, "exec", dont_inherit=True)
