"""The command line: exit status 0 for success, 1 for a failure, and 2 for a wrong call."""

import argparse
import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from exercises import commands
from exercises.catalog import CourseError
from exercises.failure import plain
from exercises.folder import Folder

Command = Callable[[Folder, argparse.Namespace], bool]


def make_parser() -> argparse.ArgumentParser:
    """Describe every command."""
    parser = argparse.ArgumentParser(
        prog="python -m exercises",
        description="Build minicaffe yourself, then train a network on it. Begin with `start`.",
    )
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)

    def add(command: Command, name: str = "", optional: bool = False) -> argparse.ArgumentParser:
        one = subparsers.add_parser(
            command.__name__, help=command.__doc__, description=command.__doc__
        )
        one.set_defaults(command=command)
        if name:
            one.add_argument("name", metavar=name, nargs="?" if optional else None)
        one.add_argument(
            "--dir", type=Path, default="course", metavar="FOLDER", help="your course (./course)"
        )
        return one

    add(commands.start).add_argument("--solved", action="store_true", help="with the solutions in")
    add(commands.status)
    add(commands.check, "NAME", optional=True).add_argument(
        "--json", action="store_true", help="print the results as JSON, for grading"
    )
    add(commands.watch)
    add(commands.hint, "EXERCISE", optional=True)
    add(commands.solution, "EXERCISE")
    add(commands.skip, "NAME").add_argument("--undo", action="store_true", help="stop skipping")
    add(commands.reset, "EXERCISE")
    add(commands.update)
    add(commands.run, "CHAPTER")
    add(commands.train)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    args = make_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return 0 if args.command(Folder(args.dir), args) else 1
    except BrokenPipeError:  # as after `| head`
        return 1
    except (CourseError, OSError) as error:
        print(plain(str(error)), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
