"""The command that runs a requirement's tests, with the options that those tests need.

The marks are read from the source, so that the site can print a command without pytest installed.
"""

import ast
import functools
from collections import defaultdict

from spec_tests.harness.requirements import ROOT, matches


def options_for(tools, marks):
    """The options that select tests which need `tools` and have the marks named in `marks`."""
    options = [f"--with {','.join(sorted(tools))}"] if tools else []
    if "zoo" in marks:
        options.append("--zoo=FOLDER")
    if "gpu" in marks:
        options.append("--device emulated")
    return options


def command_for(wanted, folder=ROOT / "spec_tests"):
    """The command for a requirement or an area, such as `pytest --spec GPU-3 --device emulated`.

    If some of its tests need the GPU and others the CPU, that is two commands, joined by `&&`.
    """
    marks = defaultdict(set)
    for test in tests_in_source(folder):
        if any(matches(id, wanted) for id in test.get("spec", ())):
            for name, values in test.items():
                marks[name] |= values
    runs = [marks.keys() - {"gpu"}, set(marks)] if {"cpu", "gpu"} <= set(marks) else [set(marks)]
    return " && ".join(
        " ".join(["pytest --spec", wanted, *options_for(marks["needs"], run)]) for run in runs
    )


@functools.lru_cache(maxsize=None)
def tests_in_source(folder):
    """The marks of each test under a folder, as a dict from a mark's name to its arguments."""
    found = []
    for path in sorted(folder.rglob("test_*.py")):
        body = ast.parse(path.read_bytes()).body
        defined = {name: node for node in body for name in names_defined(node)}
        found += [marks_in(code, defined) for code in code_of_tests(body, [])]
    return found


def names_defined(statement):
    if isinstance(statement, ast.FunctionDef):
        return [statement.name]
    targets = getattr(statement, "targets", [])
    return [node.id for target in targets for node in ast.walk(target) if hasattr(node, "id")]


def code_of_tests(body, inherited):
    """For each test, the code that can mark it: `pytestmark`, its decorators and its fixtures."""
    inherited = inherited + [node for node in body if "pytestmark" in names_defined(node)]
    for node in body:
        if isinstance(node, ast.ClassDef) and node.name.startswith("Test"):
            yield from code_of_tests(node.body, inherited + node.decorator_list)
        elif isinstance(node, ast.FunctionDef) and node.name.startswith("test_"):
            yield [*inherited, *node.decorator_list, node.args]


def marks_in(code, defined):
    """Each `pytest.mark.NAME` in some code, and in the tables and functions that it refers to."""
    marks, waiting, seen = {}, list(code), set()
    while waiting:
        for node in ast.walk(waiting.pop()):
            mark = getattr(node, "func", node)
            if isinstance(mark, ast.Attribute) and getattr(mark.value, "attr", None) == "mark":
                values = [a.value for a in getattr(node, "args", []) if isinstance(a, ast.Constant)]
                marks.setdefault(mark.attr, set()).update(values)
            name = getattr(node, "id", None) or getattr(node, "arg", None)
            if name in defined and name not in seen:
                seen.add(name)
                waiting.append(defined[name])
    return marks
