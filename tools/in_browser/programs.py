"""Running a block of a page, after the blocks that it continues."""

import _thread
import contextlib
import io
import linecache
import os
import shlex
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypedDict

from minicaffe import MinicaffeError, cli

THIS_BLOCK = "this block"


class Step(TypedDict):
    """A block as it stands on the page now. One that `fails` is meant to show an error."""

    kind: str
    text: str
    file: str
    fails: bool


class Result(TypedDict):
    """How a run ended. `lacks` names a library that it wanted and the browser does not have."""

    failed: bool
    lacks: str


def run(steps: list[Step]) -> Result:
    """Run the steps in one folder and with one set of variables. Only the last one prints."""
    os.chdir(tempfile.mkdtemp())
    sys.path.insert(0, os.getcwd())
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    variables: dict[str, object] = {"__name__": "__main__"}
    for number, step in enumerate(steps[:-1], start=1):
        printed = io.StringIO()
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            result = run_step(step, f"earlier block {number}", variables)
        if result["failed"] and not step["fails"]:
            print(f"This block was not run, because an earlier one failed.\n\n{printed.getvalue()}")
            return result
    return run_step(steps[-1], THIS_BLOCK, variables)


def submit_at_once(_: object, job: Callable[..., object], *arguments: object) -> Future[object]:
    """Do a thread pool's job now."""
    future: Future[object] = Future()
    try:
        future.set_result(job(*arguments))
    except Exception as error:
        future.set_exception(error)
    return future


if sys.platform == "emscripten":  # which has no threads, and a "dag" net uses them in two ways
    ThreadPoolExecutor.submit = submit_at_once
    _thread.start_new_thread = lambda job, arguments: job(*arguments)


def run_step(step: Step, name: str, variables: dict[str, object]) -> Result:
    """Run one step, and print its error if it has one."""
    try:
        if step["kind"] == "file":
            Path(step["file"]).parent.mkdir(parents=True, exist_ok=True)
            Path(step["file"]).write_text(step["text"] + "\n", encoding="utf-8")
        elif step["kind"] == "console":
            for line in step["text"].replace("\\\n", " ").splitlines():
                run_command(shlex.split(line, comments=True))
        else:
            linecache.cache[name] = (0, None, step["text"].splitlines(keepends=True), name)
            exec(compile(step["text"], name, "exec"), variables)
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code)
        return Result(failed=bool(stop.code), lacks="")
    except BaseException as error:
        return report(error)
    return Result(failed=False, lacks="")


def run_command(words: list[str]) -> None:
    """Run a `minicaffe` command in this interpreter, and exit if it fails."""
    if words and words[0] != "minicaffe":
        sys.exit(f"The browser has no shell: it can run `minicaffe`, but not `{words[0]}`.")
    if words and (status := cli.main(words[1:])):
        sys.exit(status)


def report(error: BaseException) -> Result:
    """Print an error with the reader's own lines. The library's lines would only hide those."""
    absent = error.__cause__ if isinstance(error, MinicaffeError) else error
    if isinstance(absent, ModuleNotFoundError) and absent.name:
        print(f"ModuleNotFoundError: No module named {absent.name!r}")
        return Result(failed=True, lacks=absent.name)
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename.startswith((THIS_BLOCK, "earlier block"))]
    print(*traceback.format_list(own), *traceback.format_exception_only(error), sep="", end="")
    return Result(failed=True, lacks="")
