"""The page of commands, from their own parsers."""

import argparse
import functools
import importlib

from minicaffe.cli import _COMMANDS
from sitegen.reference.common import table

INTRODUCTION = """\
# Commands

Run one as `minicaffe COMMAND` or `python -m minicaffe COMMAND`. As in Caffe, a flag may have one
dash or two. [The specification](../spec/commands.md) says what each promises, and lists the exit
statuses.

"""
FORMATTER = functools.partial(argparse.HelpFormatter, width=88)


def help_of(parser: argparse.ArgumentParser) -> str:
    """Return what `--help` prints for a command, or for each of its own commands."""
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            return "".join(map(help_of, action.choices.values()))
    parser.formatter_class = FORMATTER
    return f"```text\n{parser.format_help()}```\n\n"


def page() -> str:
    """Describe every command."""
    text = INTRODUCTION + table(
        ["Command", "Use it to"], [[f"[{name}](#{name})", use] for name, use in _COMMANDS.items()]
    )
    for name, use in _COMMANDS.items():
        parser = argparse.ArgumentParser(prog=f"minicaffe {name}", add_help=False)
        importlib.import_module(f"minicaffe.cli.{name}").add_arguments(parser)
        text += f"## {name}\n\n{use[0].upper()}{use[1:]}.\n\n{help_of(parser)}"
    return text
