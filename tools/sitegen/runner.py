"""Running the site's programs side by side, each in a new process, and remembering the results."""

import functools
import hashlib
import json
import multiprocessing
import os
import re
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from minicaffe.formats.files import atomic_write
from sitegen.paths import ROOT, PageError
from sitegen.program import Program, StepError, run

PLACEHOLDER = re.compile(r"<!--result (\S+) (\d+) (\d+)-->")
PRELOADED = ["sitegen.runner", "matplotlib.pyplot", "minicaffe.caffe", "mkdocs.__main__"]


def digest_of(*folders: str) -> str:
    """Return a hash of all the code and data in some folders."""
    digest = hashlib.sha256()
    for path in sorted(path for folder in folders for path in (ROOT / folder).rglob("*.*")):
        if path.is_file() and path.suffix not in (".pyc", ".md", ".css", ".js"):
            digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()


@functools.cache
def library_digest() -> str:
    """Hash what is imported once, so that under `mkdocs serve` old code gets no new hash."""
    return digest_of("minicaffe", "tools/sitegen")


def run_or_recall(program: Program, cache_file: Path) -> list[str]:
    """Return a program's results, running it only if no earlier build has."""
    if not cache_file.exists():
        results = run(program)
        cache_file.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(cache_file) as temporary:
            Path(temporary).write_text(json.dumps(results))
    return list(json.loads(cache_file.read_text()))


def send_results(program: Program, cache_file: Path, pipe: Connection) -> None:
    """In a program's own process: send back its results, or the error that stopped it."""
    try:
        pipe.send(run_or_recall(program, cache_file))
    except (StepError, TypeError, ValueError) as error:  # the last two from a picture
        pipe.send(StepError(str(error)))


def run_apart(context: Any, program: Program, cache_file: Path) -> list[str]:
    """Run a program in a new process, and wait for its results."""
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=send_results, args=(program, cache_file, theirs))
    with ours:
        with theirs:  # once our copy is closed, a process that dies is noticed
            process.start()
        try:
            results = ours.recv()
        except (EOFError, BrokenPipeError):
            results = StepError("Its process ended before it had a result.")
    process.join()
    if isinstance(results, StepError):
        raise results
    return list(results)


def process_context() -> Any:
    """Choose how to start a process. Forking saves each the second that imports take."""
    can_fork = "forkserver" in multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if can_fork else "spawn")
    # The workers, and the commands that they start, must find the same `minicaffe` and `sitegen`.
    folders = [str(ROOT), str(ROOT / "tools")]
    sys.path[:] = dict.fromkeys([*folders, *sys.path])
    inherited = filter(None, os.getenv("PYTHONPATH", "").split(os.pathsep))
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([*folders, *inherited]))
    if can_fork:
        context.set_forkserver_preload(PRELOADED)
    return context


class Runner:
    """The programs of one build."""

    def __init__(self) -> None:
        self._pool: ThreadPoolExecutor | None = None
        self._results: dict[tuple[str, int], Future[list[str]]] = {}
        self._inputs = ""

    def reset(self) -> None:
        """Forget the last build."""
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)
        self._pool, self._results = None, {}
        read = digest_of("docs", "spec_tests/harness", "spec_tests/shared")
        self._inputs = f"{library_digest()} {read}"

    def start(self, program: Program) -> None:
        """Have a program run in the background."""
        inputs = (self._inputs, sorted(program.needs), program.missing(), program.steps)
        key = hashlib.sha256(repr(inputs).encode())
        cache_file = Path(os.getenv("SITE_CACHE", ROOT / "build/site-cache"), key.hexdigest())
        result: Future[list[str]] = Future()
        if cache_file.exists():
            result.set_result(run_or_recall(program, cache_file))
        else:
            self._pool = self._pool or ThreadPoolExecutor(min(os.cpu_count() or 1, 4))
            result = self._pool.submit(run_apart, process_context(), program, cache_file.resolve())
        self._results[program.page, program.number] = result

    def fill_in(self, html: str) -> str:
        """Put the steps' results into a page, waiting for them if need be."""

        def result(match: re.Match[str]) -> str:
            try:
                return self._results[match[1], int(match[2])].result()[int(match[3])]
            except StepError as error:
                raise PageError(f"{match[1]}: a program failed.\n\n{error}") from None

        return PLACEHOLDER.sub(result, html)
