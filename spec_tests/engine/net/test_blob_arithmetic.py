"""NET-2: arithmetic on blob references adds operators."""

import numpy as np
import pytest

from minicaffe import core, optimizer, workspace
from minicaffe.errors import NetError
from spec_tests.harness.running import assert_close, normal, refused

pytestmark = pytest.mark.spec("NET-2")
FORMULAS = "a+b a-b a*b a/b a@c a+2 2+a a-7 7-a a*3 3*a a/4 4/a a**3 -a np.float32(2)*a sum([a,b])"


@pytest.mark.parametrize("formula", FORMULAS.split())
def test_a_formula_gives_numpy_s_values_and_has_their_gradient(net, rng, formula):
    arrays = {"a": normal(rng, 2, 3) + 4, "b": normal(rng, 3) + 4, "c": normal(rng, 3, 4)}
    workspace.blobs.update(arrays)
    y = eval(formula, {"np": np}, {name: net.AddExternalInput(name) for name in arrays})
    gradients = net.AddGradientOperators([y])
    workspace.RunNetOnce(net)
    assert_close(workspace.FetchBlob(y), eval(formula, {"np": np}, arrays))
    a = arrays["a"].astype(np.float64)
    up, down = (eval(formula, {"np": np}, {**arrays, "a": a + h}).sum() for h in (1e-5, -1e-5))
    assert_close(
        workspace.FetchBlob(gradients["a"]).sum(), np.float32((up - down) / 2e-5), rtol=1e-3
    )


def test_adding_a_string_makes_a_name(net):
    a = net.AddExternalInput("a")
    assert (a + "_w", "_" + a, a + b"_b", (a + "_w").Net()) == ("a_w", "_a", "a_b", net)
    assert len(net.Proto().op) == 0


def test_arithmetic_on_a_parameter_runs_on_every_step(model):
    w = model.create_param("w", [1], ("ConstantFill", {"value": 1.0}))
    model.AddGradientOperators([(3 * w) * w])
    optimizer.build_sgd(model, 0.1)
    workspace.RunNetOnce(model.param_init_net)
    workspace.CreateNet(model.net)
    workspace.RunNet(model.net, 2)
    assert workspace.FetchBlob("w") == pytest.approx((1 - 0.1 * 6) ** 2)


def test_a_parameter_that_every_step_would_make_afresh_is_refused(model):
    w = model.param_init_net.GaussianFill([], "drawn", shape=[2]) * 0.1
    model.AddParameter(w)
    model.AddGradientOperators([model.AveragedLoss(w)])
    with refused("Power", "every step", "param_init_net", error=NetError):
        optimizer.build_sgd(model, 0.1)


def test_what_has_no_one_net_or_no_operator_is_refused(net):
    a, other = net.AddExternalInput("a"), core.Net("other").AddExternalInput("b")
    assert (core.BlobReference("loose") + a).Net() is net
    with refused('"a"', '"b"', "one net", "net.Add(", error=NetError):
        a + other
    with refused("one net", error=NetError):
        core.BlobReference("loose") * 2
    for attempt in (lambda: a * np.ones(3), lambda: a * "b", lambda: a**a, lambda: a @ 2):
        with refused('"a"', error=TypeError):
            attempt()


def test_a_method_of_a_parameter_runs_on_every_step(model):
    w = model.param_init_net.ConstantFill([], "raw", shape=[3], value=-2.0).Scale([], "w", scale=2)
    model.AddParameter(w)
    w.ConstantFill([], "zeros")
    model.AddGradientOperators([w.Abs().ReduceSum(keepdims=0)])
    optimizer.build_sgd(model, 0.25)
    workspace.RunNetOnce(model.param_init_net)
    workspace.CreateNet(model.net)
    workspace.RunNet(model.net, 2)
    assert workspace.FetchBlob("w").tolist() == [-3.5] * 3
    assert [op.type for op in model.InitProto().op][:3] == ["ConstantFill", "Scale", "ConstantFill"]


def test_an_update_of_a_parameter_must_say_when_it_happens(model):
    w = name = model.create_param("w", [3], "ConstantFill")
    total = w * 2
    total += w
    name += "_grad"
    assert (name, model.Proto().op[-1].type) == ("w_grad", "Add")
    with refused('"w"', "optimizer", error=NetError):
        w -= total
    with refused('"w"', "model.net.Clip", "model.param_init_net.Clip", error=NetError):
        w.Clip([], w, max=1.0)
