"""The table that ends a run: each area, its requirements, and the tests that passed and failed."""

from collections import Counter, defaultdict

from spec_tests.harness.requirements import area_of, read_requirements

ROW = "{:<10}{:>14}{:>9}{:>9}  {}"


def outcomes_by_id(stats):
    """Map each requirement that was tested to its tests, and each of those to whether it passed."""
    outcomes = defaultdict(dict)
    for kind in ("passed", "failed", "error"):  # in this order: an error in teardown undoes a pass
        for report in stats.get(kind, []):
            for id in dict(getattr(report, "user_properties", [])).get("spec", "").split():
                outcomes[id][report.nodeid] = kind == "passed"
    return outcomes


def pytest_terminal_summary(terminalreporter, config):
    outcomes = outcomes_by_id(terminalreporter.stats)
    if not outcomes:
        return
    stated = Counter(area_of(requirement.id) for requirement in read_requirements())
    title = f"specification: {config.getoption('impl')} on {config.getoption('device')}"
    terminalreporter.section(title)
    terminalreporter.line(ROW.format("area", "requirements", "passed", "failed", "").rstrip())
    for area in sorted({area_of(id) for id in outcomes}):
        ids = sorted(id for id in outcomes if area_of(id) == area)
        tests = {test: passed for id in ids for test, passed in outcomes[id].items()}
        broken = " ".join(id for id in ids if not all(outcomes[id].values()))
        passed = sum(tests.values())
        row = ROW.format(area, f"{len(ids)} of {stated[area]}", passed, len(tests) - passed, broken)
        terminalreporter.line(row.rstrip(), red=bool(broken))
