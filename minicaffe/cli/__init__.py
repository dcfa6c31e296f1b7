"""The `minicaffe` command.

Each subcommand is a module here with two functions: `add_arguments(parser)` and `run(args)`.
The exit status is 0 for success, 1 for a bad file or a failed job, and 2 for a wrong call.
"""

import argparse
import importlib
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from minicaffe import __version__
from minicaffe.errors import MinicaffeError, printable
from minicaffe.interrupts import handling, named

__all__ = ["main"]

_COMMANDS = {
    "demo": "train a small net on the sample that comes with minicaffe",
    "train": "train a net as a solver file says",
    "test": "score trained weights",
    "time": "time a net's forward and backward pass, layer by layer",
    "show": "summarise a net, weights, solver, mean or Caffe2 file",
    "draw": "draw a net as DOT, SVG or PNG",
    "export": "write a net as ONNX, or its weights as numpy arrays",
    "convert": "make an LMDB from idx files or images, or the mean image of one",
}
_INTERRUPTED = 130  # what a shell reports for a program that Ctrl-C ended


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command line, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe's encoding may lack a name's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Being told to end raises an exception, so that a half-written file is removed.
    ends = [n for n in named("SIGTERM", "SIGHUP") if signal.getsignal(n) == signal.SIG_DFL]
    try:
        with warnings.catch_warnings(), handling(ends, lambda number, _: sys.exit(128 + number)):
            warnings.showwarning = lambda message, *_, **__: _report("warning", message)
            _run(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
    except SystemExit as stop:  # help, the version, a wrong call or a signal
        return int(stop.code or 0)
    except KeyboardInterrupt:
        print("minicaffe: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except MemoryError as error:
        _report("error", f"Out of memory. {error}")
        return 1
    except (MinicaffeError, OSError) as error:
        _report("error", error)
        return 1
    return 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # It quotes the words of the command line.


def _run(argv: Sequence[str]) -> None:
    """Parse a command line and hand it to its module."""
    # Caffe's flags may have one dash or two.
    words = ["-" + word if _is_long_flag(word) else word for word in argv]
    parser = _Parser(
        prog="minicaffe", description="Train, score and inspect Caffe and Caffe2 nets."
    )
    parser.add_argument("--version", action="version", version=f"minicaffe {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:  # Load only what this command needs.
            module = importlib.import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run, wrong_call=command.error)
    args = parser.parse_args(words or ["--help"])
    args.run(args)


def _is_long_flag(word: str) -> bool:
    """Say whether a word is like -solver, as against -h, -1 or --solver."""
    return len(word) > 2 and word[0] == "-" and word[1].isalpha()


def _report(level: str, message: object) -> None:
    """Write to standard error, with no control character but the line breaks."""
    lines = map(printable, str(message).split("\n"))
    with suppress(OSError):  # A terminal that has closed must not end the work.
        print(f"minicaffe: {level}:", "\n".join(lines), file=sys.stderr)
