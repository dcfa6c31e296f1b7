"""Check a stage of a learner's build folder, or run its demo, in this process."""

import ast
import contextlib
import functools
import importlib
import inspect
import io
import linecache
import runpy
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from unittest import mock

from threadpoolctl import threadpool_limits

from exercises import CourseError
from exercises.checking import imports, stage_advice
from exercises.checking.culprit import Watched
from exercises.checking.failure import Failure, explain, how
from exercises.content.stages import PARTS, Stage, stages

FRAMEWORK = "mycaffe.py"
OTHER_FRAMEWORKS = {"minicaffe", "caffe", "caffe2", "torch", "jax", "tensorflow", "tinygrad"}
OWN_WORK = "Your files use numpy and the standard library alone, so that the framework is yours."


class NotChecked(CourseError):
    """This machine lacks something that a stage needs. That says nothing about the answer."""


def check(stage: Stage, folder: Path) -> Failure | None:
    """Run a stage's tests in order, and describe the first that fails. May raise NotChecked."""
    folder = folder.resolve()
    choose_device(stage, emulator_first=True)  # only the emulator counts bytes and finds races
    with _one_core():
        for test in _tests(stage):
            if failure := _run_test(test, stage, folder):
                return failure
    return None


def run_demo(stage: Stage, folder: Path) -> Failure | None:
    """Run a stage's demo on the learner's code. Their copy of it is used, if they have one."""
    folder = folder.resolve()
    demo = (folder if (folder / stage.demo_file).is_file() else stage.part.solved) / stage.demo_file
    try:
        choose_device(stage, emulator_first=False)
        with _one_core(), importing_from(folder, stage):
            _load(stage, folder)
            runpy.run_path(str(demo), run_name="__main__")
    except KeyboardInterrupt:
        raise
    except NotChecked as error:
        return Failure(str(error))
    except BaseException as error:
        failure = explain(error, [str(folder / stage.file)])
        failure.note = f"The demo needs a finished stage. Test it with {how('check', stage.name)}."
        return failure
    return None


def answer_files(stage: Stage, folder: Path) -> list[Path]:
    """Return each of the learner's files that may decide whether a stage passes."""
    modules = _Finder(folder).paths
    used = [folder / file for file in _files_needed(stage)]
    for path in used:  # which grows, so that what an imported file imports is found too
        used += {modules[name] for name in imports.in_file(path) if name in modules} - {*used}
    others = {file for one in stages() for file in one.files} - {path.name for path in used}
    others |= {path.name for path in _given().values()}
    paths = sorted([*folder.glob("*.py"), *folder.glob("*.cu")])
    return [path for path in paths if path.name not in others and path.is_file()]


@functools.cache
def _given() -> dict[str, Path]:
    """Return the modules that the course gives, such as clothes.py: those that no stage edits."""
    edited = tuple(Path(file).stem for stage in stages() for file in stage.files)
    paths = (path for part in PARTS for path in part.solved.glob("*.py"))
    return {path.stem: path for path in paths if path.stem.removesuffix("_continued") not in edited}


@functools.cache
def _driver() -> ModuleType:
    """Import driver.py. It is done once, since the module holds the device."""
    spec = spec_from_file_location("driver", _given()["driver"])
    assert spec and spec.loader
    module = sys.modules["driver"] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def choose_device(stage: Stage, emulator_first: bool) -> None:
    """Have the driver find a device, if the stage needs one. May raise NotChecked."""
    if stage.needs and (sys.platform == "emscripten" or not _driver().choose(emulator_first)):
        raise NotChecked(f"{stage.needs_command_line} See the top of build/{stage.text_file}.")


def _one_core() -> contextlib.AbstractContextManager[object]:
    """Keep BLAS to one thread, since the waiting of others would count as processor time."""
    return contextlib.nullcontext() if sys.platform == "emscripten" else threadpool_limits(1)


def _tests(stage: Stage) -> Iterator[Callable[..., None]]:
    for name in stage.tests:
        package = "spec_tests" if "." in name else f"spec_tests.{stage.part.tests}"
        module = importlib.import_module(f"{package}.{name}")
        yield from (test for key, test in vars(module).items() if key.startswith("test_"))


def _run_test(test: Callable[..., None], stage: Stage, folder: Path) -> Failure | None:
    """Run a test. If a result is wrong, run it again to see which line computed that."""
    watched = Watched(folder)
    error = _attempt(test, stage, folder, watched)
    if error is None:
        return None
    if getattr(error, "not_checked", False):
        raise NotChecked(str(error))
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
    elif lacking := _lacking(error, stage):
        failure.message = lacking
    else:
        failure.where = watched.where()
        unusable = "The test could not use a result. Compare yours with the stage's interface."
        is_sign = "operand type" in str(error)
        failure.note = stage_advice.about(error, example) if is_sign else unusable
    failure.example, failure.values = example, values
    if watched.calls:
        failure.test = test.__name__.removeprefix("test_").replace("_", " ")
    return failure


def _lacking(error: BaseException, stage: Stage) -> str:
    """Say so, if the test has asked one of the learner's objects for a name that it lacks."""
    if (
        not isinstance(error, AttributeError)
        or f"{type(error.obj).__module__}.py" not in stage.files
    ):
        return ""
    return f"Your {type(error.obj).__name__} has no {error.name} yet."


def _attempt(
    test: Callable[..., None], stage: Stage, folder: Path, watched: Watched
) -> BaseException | None:
    """Give a test its fixtures, as pytest would, on a fresh import of the learner's files."""
    try:
        with importing_from(folder, stage), contextlib.ExitStack() as stack:
            modules = _load(stage, folder)

            def fixture(name: str) -> object:
                if name == "tmp_path":
                    return Path(stack.enter_context(tempfile.TemporaryDirectory()))
                if name == "folder":
                    return folder
                known = {"fw": modules[0], "answer": modules[-1]}
                return watched.wrap(known.get(name) or importlib.import_module(name))

            test(*map(fixture, inspect.signature(test).parameters))
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return error
    return None


def _files_needed(stage: Stage) -> list[str]:
    """Return the stage's files, after those that it builds on and that have been begun."""
    begun = {file for one in stages() if one.number < stage.number for file in one.files}
    return [*(file for file in stage.part.shared if file in begun), *reversed(stage.files)]


def _load(stage: Stage, folder: Path) -> list[ModuleType]:
    """Import the framework, if it has been begun, and then the stage's own files."""
    files = [file for file in _files_needed(stage) if file in (FRAMEWORK, *stage.files)]
    for file in files:
        if not (folder / file).is_file():
            raise CourseError(f"{folder / file} is missing. For an empty one, use {how('start')}.")
    return [importlib.import_module(Path(file).stem) for file in files if file.endswith(".py")]


@contextlib.contextmanager
def importing_from(folder: Path, stage: Stage) -> Iterator[None]:
    """Make the folder's files importable, and refuse a run that imported another framework."""

    def take_out(packages: set[str]) -> dict[str, ModuleType]:
        names = [name for name in sys.modules if name.partition(".")[0] in packages]
        return {name: sys.modules.pop(name) for name in names}

    # The driver is built on minicaffe's emulator.
    forbidden = OTHER_FRAMEWORKS - {"minicaffe"} if stage.needs else OTHER_FRAMEWORKS
    finder = _Finder(folder)
    hidden = take_out({*finder.paths, *forbidden})
    if stage.needs:
        sys.modules["driver"] = _driver()
    linecache.clearcache()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        borrowed = take_out(forbidden)
        take_out(set(finder.paths))
        sys.modules.update(hidden)
    if borrowed:
        raise CourseError(f"Your code imports {min(borrowed)}. {OWN_WORK}")


class _Finder:
    """Finds the learner's modules. A given one always comes from the course's own copy."""

    def __init__(self, folder: Path) -> None:
        own = [path for path in folder.glob("*.py") if path.stem not in sys.stdlib_module_names]
        self.paths = {path.stem: path for path in own if path.stem != "numpy"} | _given()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.paths:
            return None
        loader = _Loader(name, str(self.paths[name]))
        return spec_from_file_location(name, loader.path, loader=loader)


class _Loader(SourceFileLoader):
    """Checks the imports of a learner's file, and neither reads nor writes bytecode."""

    def get_code(self, fullname: str) -> CodeType:
        path = Path(self.path)
        code, imported = _compiled(self.path, path.read_bytes())
        own = {other.stem for other in path.parent.glob("*.py")}
        allowed = {"numpy", *_given(), *own, *sys.stdlib_module_names}
        for line, name in () if fullname in _given() else imported:
            package = name.partition(".")[0]
            if package in allowed:
                continue
            if any(path.parent.glob(f"{package}/**/*.py")):
                raise CourseError(
                    f"Line {line} of {path.name} imports {name}, from your folder {package}/. "
                    "Your own modules must lie directly in build/, so move them there."
                )
            # A misspelt name is left to fail as any import does.
            if package in OTHER_FRAMEWORKS or find_spec(package):
                raise CourseError(f"Line {line} of {path.name} imports {name}. {OWN_WORK}")
        return code


@functools.lru_cache(maxsize=16)  # each test imports the files afresh
def _compiled(path: str, source: bytes) -> tuple[CodeType, list[tuple[int, str]]]:
    """Return a file's code, and the line and the name of each module that it imports."""
    tree = ast.parse(source, path)
    return compile(tree, path, "exec", dont_inherit=True), imports.in_tree(tree)
