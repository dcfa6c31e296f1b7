"""List the public surface. To record additions: python -m spec_tests.project.public"""

import argparse
import dataclasses
import importlib
import inspect
import pkgutil
from pathlib import Path

import minicaffe
from minicaffe import cli
from minicaffe.schema import SCHEMAS

RECORD = Path(__file__).with_name("public.txt")
PLAIN = (bool, int, float, str, tuple, type(None))


def parameters(name, function):
    """One line for each parameter, so that adding an optional one changes no line."""
    yield name
    required = []
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = (
            position if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD else parameter.kind.name
        )
        default = f"={parameter.default!r}" if isinstance(parameter.default, PLAIN) else ""
        if parameter.name != "self" and not parameter.name.startswith("_"):
            yield f"{name}({place}: {parameter.name}{default})"
            if parameter.default is parameter.empty and not parameter.kind.name.startswith("VAR"):
                required.append(parameter.name)
    if required:
        yield f"{name} requires {', '.join(required)}"


def is_ours(value):
    module = getattr(value, "__module__", None) or ""
    return module.startswith("minicaffe") and not module.endswith("_pb2")


def members(name, value):
    if inspect.isfunction(value):
        yield from parameters(name, value)
        return
    yield name
    if inspect.isclass(value) and is_ours(value):
        if dataclasses.is_dataclass(value):
            fields = [field.name for field in dataclasses.fields(value)]
            yield from (f"{name}.{field}" for field in fields if not field.startswith("_"))
        for attribute in dir(value):
            member = getattr(value, attribute)
            owner = next((base for base in value.__mro__ if attribute in vars(base)), object)
            visible = attribute == "__init__" or not attribute.startswith("_")
            if (
                visible
                and is_ours(owner)
                and (owner is value or owner.__name__ not in PUBLIC_BASES)
            ):
                function = member if inspect.isfunction(member) else None
                yield from members(f"{name}.{attribute}", function)


# What their subclasses inherit is listed once, under these.
PUBLIC_BASES = {"OperatorBase", "NetBase", "Context", "Solver"}


def python_names():
    found = pkgutil.walk_packages(minicaffe.__path__, "minicaffe.")
    current = [info.name for info in found if "._support" not in info.name]
    for name in ["minicaffe", "minicaffe.names", *current]:
        # pycuda's binding cannot be imported without a driver, and has nothing public.
        source = Path(importlib.util.find_spec(name).origin).read_text(encoding="utf-8")
        if "__all__ = " in source:
            module = importlib.import_module(name)
            for public in module.__all__:
                value = getattr(module, public)
                home = importlib.import_module(value.__module__) if is_ours(value) else module
                elsewhere = home is not module and public in getattr(home, "__all__", [])
                yield from members(f"{name}.{public}", None if elsewhere else value)


def operator_names():
    for name in SCHEMAS:
        schema = SCHEMAS.Get(name)
        yield f"operator {name}"
        for argument, default in {**schema.fixed, **schema.args}.items():
            yield f"operator {name}: {argument}"
            if not callable(default):
                yield f"operator {name}: {argument}={default!r}"


def flags(name, parser):
    yield name
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, subparser in action.choices.items():
                yield from flags(f"{name} {word}", subparser)
        else:
            yield from (f"{name} {flag}" for flag in action.option_strings or [action.dest.upper()])


def command_names():
    for name in cli._COMMANDS:
        parser = argparse.ArgumentParser(add_help=False)
        importlib.import_module(f"minicaffe.cli.{name}").add_arguments(parser)
        yield from flags(f"command {name}", parser)


def surface():
    return sorted({*python_names(), *operator_names(), *command_names()})


def recorded():
    return RECORD.read_text(encoding="utf-8").splitlines() if RECORD.exists() else []


if __name__ == "__main__":
    RECORD.write_text("\n".join(sorted({*recorded(), *surface()})) + "\n", encoding="utf-8")
