"""Leave out the test modules that need an optional package which is not installed, and say so.

None counts as passed. Any other failure to import is still an error.
"""

import pytest

OPTIONAL = {
    *("lmdb", "PIL", "h5py", "tifffile", "pygraphviz", "pydot", "matplotlib", "onnx"),
    *("onnxruntime", "mkdocs", "markdown", "yaml", "playwright", "marionette_driver"),
}
LEFT_OUT = pytest.StashKey()  # for each absent package, the files and folders that need it


def note(config, package, place):
    config.stash.setdefault(LEFT_OUT, {}).setdefault(package, set()).add(place)


def absent_package(error):
    """The optional package whose absence led to an error, if that is what did."""
    while error is not None:
        if isinstance(error, ModuleNotFoundError) and error.name in OPTIONAL:
            return error.name
        error = error.__cause__
    return None


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector):
    report = (yield).get_result()
    package = report.failed and absent_package(report.call.excinfo.value)
    if package:
        report.outcome, report.longrepr = "passed", None  # as a module with no tests is
        note(collector.config, package, report.nodeid)


def pytest_terminal_summary(terminalreporter, config):
    for package, paths in sorted(config.stash.get(LEFT_OUT, {}).items()):
        line = f"not run, since {package} is not installed: {', '.join(sorted(paths))}"
        terminalreporter.line(line, yellow=True)
