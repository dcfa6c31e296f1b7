"""The page of commands, from their own parsers."""

import argparse
import functools
import html
import importlib

from minicaffe.cli import _COMMANDS
from sitegen import search
from sitegen.reference.common import explained, table

INTRODUCTION = """\
# Commands

Run one as `minicaffe COMMAND` or `python -m minicaffe COMMAND`. As in Caffe, a flag may have one
dash or two. [The specification](../spec/commands.md) says what each promises, and lists the exit
statuses.

"""
FORMATTER = functools.partial(argparse.HelpFormatter, width=88)


def row(parser: argparse.ArgumentParser, action: argparse.Action) -> list[str]:
    """Describe a flag or a positional argument as `--help` does."""
    formatter = FORMATTER(parser.prog)
    shown = f"`{formatter._format_action_invocation(action)}`"
    if flags := action.option_strings:
        anchor = parser.prog.removeprefix("minicaffe ").replace(" ", "-") + flags[-1]
        shown += search.marked(anchor, *flags, context=parser.prog)
    return [shown, html.escape(formatter._expand_help(action), False) if action.help else ""]


def help_of(parser: argparse.ArgumentParser) -> str:
    """Return the usage and the arguments of a command, or of each of its own commands."""
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            return "".join(map(help_of, action.choices.values()))
    parser.formatter_class = FORMATTER
    about = f"{parser.description}\n\n" if parser.description else ""
    shown = [a for a in parser._actions if a.dest != "help" and a.help != argparse.SUPPRESS]
    arguments = explained(["Argument", "Meaning"], (row(parser, action) for action in shown))
    return f"```text\n{parser.format_usage()}```\n\n{about}{arguments}"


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
