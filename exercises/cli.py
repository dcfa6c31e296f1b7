"""The command line: exit status 0 for success, 1 for a failure, and 2 for a wrong call."""

import argparse
import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from exercises import CourseError, commands
from exercises.checking.failure import plain
from exercises.folder.files import Folder
from exercises.folder.migration import migrate
from exercises.teaching import grading

Command = Callable[[Folder, argparse.Namespace], bool]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(plain(message))  # it may quote what was typed


def make_parser() -> argparse.ArgumentParser:
    """Describe every command."""
    parser = _Parser(
        prog="python -m exercises",
        description="Build a deep-learning framework of your own, then write the parts of "
        "minicaffe. Begin with `start`.",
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
            "--dir",
            type=Path,
            metavar="FOLDER",
            help="your course: ./course, or the one you are in",
        )
        return one

    add(commands.start).add_argument("--solved", action="store_true", help="with the solutions in")
    add(commands.status)
    add(commands.check, "NAME", optional=True).add_argument(
        "--json", action="store_true", help="print the results as JSON"
    )
    add(commands.watch)
    add(commands.hint, "NAME", optional=True)
    add(commands.solution, "NAME").add_argument(
        "--whole", action="store_true", help="print the whole solved file, and nothing else"
    )
    add(commands.skip, "NAME").add_argument("--undo", action="store_true", help="stop skipping")
    add(commands.reset, "NAME")
    add(commands.update)
    add(commands.run, "NAME")
    add(commands.train)

    about = grading.grade.__doc__
    grade = subparsers.add_parser("grade", help=about, description=about)
    grade.set_defaults(command=grading.grade)
    grade.add_argument("folders", metavar="FOLDER", type=Path, nargs="+", help="or a zip file")
    grade.add_argument(
        "--chapters",
        "--chapter",
        action="append",
        default=[],
        metavar="NAMES",
        help="only these, separated by commas: build,modern,tensor,3",
    )
    form = grade.add_mutually_exclusive_group()
    form.add_argument("--csv", action="store_true", help="print CSV, for a spreadsheet")
    form.add_argument("--json", action="store_true", help="print JSON, with every failure")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    args = make_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if args.command is grading.grade:
            return 0 if grading.grade(args) else 1
        folder = Folder.find(args.dir, is_new=args.command is commands.start)
        if folder.record.exists():
            for line in migrate(folder):
                print(plain(line), file=sys.stderr)  # so that --json and --whole print nothing else
        return 0 if args.command(folder, args) else 1
    except BrokenPipeError:  # as after `| head`
        return 1
    except (CourseError, OSError) as error:
        print(plain(str(error)), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
