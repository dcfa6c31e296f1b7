"""Running a block of a page, after the blocks that it continues."""

import contextlib
import difflib
import doctest
import importlib
import io
import linecache
import os
import pkgutil
import shlex
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path
from typing import NamedTuple, TypedDict

from in_browser import progress

THIS_BLOCK = "this block"
# What the site's pages and minicaffe's extras use, and a browser does not have.
ABSENT = {"PIL", "cv2", "h5py", "lmdb", "matplotlib", "mpi4py", "onnx", "onnxruntime", "pycuda"}
ABSENT |= {"pydot", "pygraphviz", "scipy", "skimage", "torch"}


class Step(TypedDict):
    """A block as it stands on the page now. One that `fails` is meant to show an error."""

    kind: str
    text: str
    file: str
    fails: bool


class Request(TypedDict):
    """The steps of a program. This interpreter has already run those before the `first`."""

    steps: list[Step]
    first: int


class Result(TypedDict):
    """How a run ended. `lacks` names a library that it wanted and the browser does not have."""

    failed: bool
    lacks: str
    seconds: list[float]  # that each step took, up to the first that failed


class Done(NamedTuple):
    """A step that has run, with the variables as it left them."""

    seconds: float
    variables: dict[str, object]


_variables: dict[str, object] = {}
_done: list[Done] = []


def run(request: Request) -> Result:
    """Run a page's program, in a folder of its own."""
    if not request["first"]:
        work_in(Path(tempfile.mkdtemp()))
    return run_steps(request["steps"], request["first"])


def work_in(folder: Path) -> None:
    """Be as a Python that was started in a folder."""
    os.chdir(folder)
    sys.path.insert(0, os.getcwd())


def run_steps(steps: list[Step], first: int = 0) -> Result:
    """Run the steps from `first` on, with one set of variables. Only the last one prints."""
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    del _done[first:]
    _variables.clear()
    _variables.update(_done[-1].variables if _done else {"__name__": "__main__"})
    error = None
    for number, step in enumerate(steps[first:], start=first + 1):
        is_last, start = number == len(steps), time.perf_counter()
        progress.note(block=f"block {number} of {len(steps)}" * (len(steps) > 1))
        printed = sys.stdout if is_last else io.StringIO()
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            error = run_step(step, THIS_BLOCK if is_last else f"earlier block {number}")
        if error and not step["fails"]:
            if isinstance(printed, io.StringIO):
                print("This block was not run, because an earlier one failed.\n")
                print(printed.getvalue())
            break
        _done.append(Done(time.perf_counter() - start, dict(_variables)))
    return Result(failed=bool(error), lacks=lacked(error), seconds=[one.seconds for one in _done])


def run_step(step: Step, name: str) -> BaseException | None:
    """Run one step. If it has an error, print that and return it."""
    try:
        if step["kind"] == "file":
            Path(step["file"]).parent.mkdir(parents=True, exist_ok=True)
            Path(step["file"]).write_text(step["text"] + "\n", encoding="utf-8")
        elif step["kind"] == "console":
            for line in step["text"].replace("\\\n", " ").splitlines():
                run_command(shlex.split(line, comments=True))
        elif step["kind"] == "pycon":
            run_examples(step["text"], name)
        else:
            execute(step["text"], name, "exec")
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code)
        return stop if stop.code else None
    except BaseException as error:
        report(error)
        return error
    return None


def execute(code: str, name: str, mode: str) -> None:
    """Run some code, so that a traceback can quote it."""
    linecache.cache[name] = (0, None, code.splitlines(keepends=True), name)
    exec(compile(code, name, mode), _variables)


def run_examples(text: str, name: str) -> None:
    """Show what Python's prompt would, if the lines that begin with >>> were typed at it."""
    for example in doctest.DocTestParser().get_examples(text):
        print(">>>", example.source.rstrip().replace("\n", "\n... "))
        try:
            execute(example.source, name, "single")
        except Exception as error:
            if example.exc_msg is None:
                raise
            print(*traceback.format_exception_only(error), sep="", end="")


def run_command(words: list[str]) -> None:
    """Run a `minicaffe` command in this interpreter, and exit if it fails."""
    if words and words[0] != "minicaffe":
        sys.exit(f"The browser has no shell: it can run `minicaffe`, but not `{words[0]}`.")
    if words and (status := importlib.import_module("minicaffe.cli").main(words[1:])):
        sys.exit(status)


def lacked(error: BaseException | None) -> str:
    """Name the library that an error came from the want of, if a browser cannot have it."""
    while error is not None and not isinstance(error, ModuleNotFoundError):
        error = error.__cause__
    return error.name if error is not None and error.name in ABSENT else ""


def report(error: BaseException) -> None:
    """Print an error with the reader's own lines. The library's lines would only hide those."""
    places = (THIS_BLOCK, "earlier block", tempfile.gettempdir())
    own = [f for f in traceback.extract_tb(error.__traceback__) if f.filename.startswith(places)]
    lines = [*traceback.format_list(own), *traceback.format_exception_only(error)]
    if lacked(error):  # and not the library's advice to install it
        lines[-1:] = [f"ModuleNotFoundError: No module named {lacked(error)!r}\n"]
    elif isinstance(error, ModuleNotFoundError) and error.name:
        known = [module.name for module in pkgutil.iter_modules()]
        near = sorted(difflib.get_close_matches(error.name, known, 2, 0.8))
        lines += [f"Did you mean {' or '.join(near)}?\n"] * bool(near)
    print("".join(lines).replace(os.getcwd() + os.sep, ""), end="")
