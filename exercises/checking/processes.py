"""Call a function in a new process, which a learner's code may hang or crash without harm.

Where the system can fork, each comes from a server that has numpy and pytest loaded already.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeVar

from exercises import ROOT, CourseError

Result = TypeVar("Result")

if sys.platform == "win32":
    _context = multiprocessing.get_context("spawn")
else:
    _context = multiprocessing.get_context("forkserver")
    _context.set_forkserver_preload(
        ["exercises.checking.worker", "google.protobuf.internal.builder"]
    )


def call(function: Callable[[], Result], seconds: float | None = None) -> Result:
    """Return what `function` returns. A `CourseError` says if it took too long, or died."""
    receiver, sender = _context.Pipe(duplex=False)
    process = _context.Process(target=_serve, args=(function, dict(os.environ), sender))
    sys.stdout.flush()
    process.start()
    sender.close()
    try:
        if receiver.poll(seconds):
            result: Result = receiver.recv()
            return result
    except EOFError:
        process.join()
        if sys.platform == "win32" or process.exitcode != -signal.SIGPROF:
            raise CourseError(
                f"Python ended (status {process.exitcode}) while it was running your code."
            ) from None
    finally:
        process.kill()
        process.join()
        receiver.close()
    raise CourseError("It was stopped after running too long. Is there a loop that never ends?")


def _serve(function: Callable[[], object], environment: dict[str, str], sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback
    _end_with_the_parent()
    os.environ.clear()
    os.environ.update(environment)
    sys.path.insert(0, str(ROOT))
    result = function()
    sys.stdout.flush()
    sender.send(result)


def _end_with_the_parent() -> None:
    """Have this process end when the command does, even if the command is killed."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    if sys.platform == "linux":
        import fcntl

        # A thread could not run during one long call into C. So the system is asked to send SIGIO,
        # which ends a process, when the parent's end of the pipe closes.
        fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)
        if not parent.is_alive():
            os._exit(1)
    else:

        def watch() -> None:
            parent.join()
            os._exit(1)

        threading.Thread(target=watch, daemon=True).start()
