"""NET-8: seeing inside a run."""

import time
from contextlib import contextmanager

import numpy as np
import pytest

from minicaffe import core, observers, workspace
from minicaffe.errors import OperatorError
from spec_tests.harness.running import floats, refused

pytestmark = pytest.mark.spec("NET-8")


@pytest.fixture
def dividing(device_option):
    """ratio = x / (x - 2), and then an operator that works in place."""
    net = core.Net("dividing")
    with core.DeviceScope(device_option):
        net.Sub(["x", net.ConstantFill("x", "two", value=2.0)], "d", name="shift")
        net.Relu(net.Div(["x", "d"], "ratio"), "ratio")

    def run(*x):
        workspace.FeedBlob("x", floats(*x), device_option)
        workspace.RunNetOnce(net)

    return run


@pytest.mark.parametrize("type", ["simple", "dag"])
def test_an_observer_encloses_each_run_until_its_block_ends(calling, type):
    events = []

    @contextmanager
    def observer(operator):
        events.append(f"before {operator.definition.output[0]}")
        yield
        events.append("after")

    net = calling(
        ("", "a", lambda: events.append(1)), ("a", "b", lambda: events.append(2)), type=type
    )
    with pytest.raises(ZeroDivisionError), observers.observe(observer):
        assert net.Run() is True
        raise ZeroDivisionError
    net.Run()
    assert events == ["before a", 1, "after", "before b", 2, "after", 1, 2]


def test_the_first_operator_to_write_an_infinity_is_named(dividing):
    with observers.check_finite():
        dividing(1, 3, 4)
        facts = "Div(x, d) -> ratio, operator 2", '"ratio" has 0 NaN and 1 infinite of its 3'
        with refused(*facts, "inputs were finite", error=OperatorError):
            dividing(1, 2, 4)


def test_an_input_that_came_in_bad_is_named(dividing):
    with observers.check_finite(), refused("Sub(x, two)", 'input "x" has 2 NaN and 0 infinite'):
        dividing(np.nan, 1, np.nan)


@pytest.mark.parametrize("ignore", ["ratio", ["other", core.BlobReference("ratio")]])
def test_a_blob_that_is_meant_to_be_infinite_can_be_ignored(dividing, ignore):
    with observers.check_finite(ignore):
        dividing(2, 4)
    assert workspace.FetchBlob("ratio").tolist() == [np.inf, 2]


def test_a_profile_has_each_operators_name_runs_and_memory(dividing):
    with observers.profile() as profile:
        dividing(1, 3, 4, 5, 6)
        dividing(1, 3)
    assert profile.rows[1].name == "shift: Sub(x, two) -> d"
    assert [(row.runs, row.output_bytes) for row in profile.rows] == [(2, 5 * 4)] * 4


def test_a_profile_prints_memory_in_megabytes(dividing):
    with observers.profile() as profile:
        dividing(*[1] * 3000)
    assert [line.split()[3] for line in str(profile).splitlines()[1:]] == ["0.012"] * 4


def test_a_profile_prints_the_slowest_first(calling, monkeypatch):
    ticks = [100]
    monkeypatch.setattr(time, "perf_counter", lambda: sum(ticks))
    net = calling(("", "a", lambda: ticks.append(1)), ("", "b", lambda: ticks.append(3)))
    with observers.profile() as profile:
        net.Run()
        net.Run()
    assert [row.seconds for row in profile.rows] == [2, 6]
    rows = [line.split() for line in str(profile).splitlines()[1:]]
    assert [(*row[:3], row[-1]) for row in rows] == [
        ("3000.000", "75.0%", "2", "b"),
        ("1000.000", "25.0%", "2", "a"),
    ]
