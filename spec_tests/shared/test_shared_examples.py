"""The programs in docs/examples give their results, on Caffe2 too with only new imports."""

import re

import pytest

from spec_tests.harness.requirements import ROOT

pytestmark = pytest.mark.spec("DOC-1")


@pytest.fixture
def run_example(impl, tmp_path, monkeypatch, capsys):
    """Run a program in an empty folder, and return the lines that it prints."""

    def change_import(match):
        modules = [impl.module_name(name).rsplit(".", 1) for name in match[1].split(", ")]
        return "; ".join(f"from {package} import {name}" for package, name in modules)

    def run_example(name):
        path = ROOT / "docs" / "examples" / name
        source = path.read_text(encoding="utf-8")
        source = re.sub(r"from minicaffe(?:\.proto)? import (.*)", change_import, source)
        monkeypatch.chdir(tmp_path)
        if impl.name == "minicaffe":  # Caffe2 has no such switch
            impl.context.seed(0)
        exec(compile(source, str(path), "exec"), {"__name__": "__main__"})
        return capsys.readouterr().out.splitlines()

    return run_example


def test_basics(run_example):
    assert run_example("basics.py")[-4:] == [
        "positive: [[0.0, 2.0, 0.0], [4.0, 0.0, 6.0]]",
        "sums: [[2.5], [10.5]]",
        "blobs in scratch: []",
        "blobs in default: ['bias', 'positive', 'sums', 'weights', 'x']",
    ]


def test_the_first_net_learns_only_with_an_update(run_example):
    first, unchanged, learnt = (float(line.split()[-1]) for line in run_example("first_net.py"))
    assert first == unchanged > 0.7
    assert learnt < 0.3


def test_toy_regression_finds_the_line(run_example):
    assert run_example("toy_regression.py") == ["weights: 3.0 -2.0", "bias: 0.5"]


def test_a_python_operator(run_example):
    assert run_example("python_operator.py")[-3:] == [
        "y: [1.0, -8.0, 0.125]",
        "dy/dx: [3.0, 12.0, 0.75]",
        "agrees with finite differences: True",
    ]


def test_making_a_data_set(run_example):
    assert run_example("make_dataset.py") == [
        "[[0.0, 0.0], [1.0, 1.0], [2.0, 4.0]] [0, 1, 0]",
        "[[3.0, 9.0], [4.0, 16.0], [0.0, 0.0]] [1, 0, 0]",
    ]


def test_running_a_saved_model(run_example, tmp_path):
    assert run_example("saved_model.py") == ["same sign: [1, 0, 0, 1]"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["init_net.pb", "predict_net.pb"]
