"""From the same weights and data: the operators and the numbers that real Caffe2 gave."""

import numpy as np
import pytest

from spec_tests.harness.requirements import ROOT
from spec_tests.harness.running import assert_close
from spec_tests.shared import scenarios


def assert_as_recorded(answers, file, prefix=""):
    with np.load(ROOT / "spec_tests" / "recorded" / "caffe2" / file) as archive:
        recorded = {key[len(prefix) :]: archive[key] for key in archive if key.startswith(prefix)}
    assert answers.keys() == recorded.keys()
    for name, expected in recorded.items():
        if expected.dtype.kind == "U":
            assert answers[name].tolist() == expected.tolist()
        else:
            assert_close(answers[name], expected, rtol=2e-4, err_msg=name)


@pytest.mark.spec("MODEL-1", "GRAD-2")
def test_the_first_net(impl):
    assert_as_recorded(scenarios.first_net_answers(impl), "first_net.npz")


@pytest.mark.spec("GRAD-2", "GRAD-3")
@pytest.mark.parametrize("seed", scenarios.GRAPH_SEEDS)
def test_a_random_graph(impl, seed):
    assert_as_recorded(scenarios.random_graph_answers(impl, seed), "graphs.npz", f"{seed}/")


@pytest.mark.spec("MODEL-3")
@pytest.mark.parametrize("optimizer", scenarios.OPTIMIZERS)
def test_the_loss_curve_of(impl, optimizer):
    assert_as_recorded(scenarios.training_answers(impl, optimizer), "training.npz", f"{optimizer}/")


@pytest.mark.spec("NET-3", "OP-4")
@pytest.mark.zoo
@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("graph", scenarios.ZOO_GRAPHS)
def test_a_published_graph(impl, zoo, graph):
    assert_as_recorded(scenarios.zoo_answers(impl, zoo / graph), "zoo.npz", f"{graph}/")
