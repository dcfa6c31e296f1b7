"""The options that select each test, for the suite's own messages and for the site.

As a plugin, `pytest --collect-only -p spec_tests.harness.commands --describe-into=FILE` writes what
the site shows of every test. Many marks are computed, so only pytest can tell what they are.
"""

import json
from pathlib import Path


def options_for(tools, marks):
    """The options that select tests which need `tools` and have the marks named in `marks`."""
    options = [f"--with {','.join(sorted(tools))}"] if tools else []
    if "zoo" in marks:
        options.append("--zoo=FOLDER")
    if "gpu" in marks:
        options.append("--device emulated")
    return options


def described(item):
    """A test's place, its requirements, what it needs, and the options that select it."""
    ids, tools = (
        {v for m in item.iter_markers(name) for v in m.args} for name in ("spec", "needs")
    )
    marks = [mark for mark in ("zoo", "gpu") if item.get_closest_marker(mark)]
    path, _, name = item.nodeid.partition("[")[0].partition("::")
    file, line, _ = item.reportinfo()  # a test that a library made is in that library's file
    return {
        "ids": sorted(ids),
        "name": name.replace("::", "."),
        "path": path,
        "line": line + 1 if Path(file) == item.path else 1,
        "needs": [*sorted(tools), *marks],
        "options": " ".join(options_for(tools, marks)),
    }


def pytest_addoption(parser):
    parser.addoption("--describe-into", type=Path, metavar="FILE")


def pytest_collection(session):
    session.described = []


def pytest_itemcollected(item):
    item.session.described.append(described(item))


def pytest_collection_finish(session):
    session.config.getoption("describe_into").write_text(json.dumps(session.described))
