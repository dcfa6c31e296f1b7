"""OP-7: the element types that operators take, and those that they refuse."""

import numpy as np
import pytest

from minicaffe.errors import OperatorError
from minicaffe.op import Port
from spec_tests.engine.catalogue import CASES
from spec_tests.engine.operator.helpers import infer, info
from spec_tests.harness.running import assert_close, floats, refused


@pytest.mark.spec("OP-7")
@pytest.mark.parametrize(
    ("kind", "allowed"),
    [
        ("float", ["float32", "float64"]),
        ("number", ["float32", "float64", "int32", "int64"]),
        ("label", ["int32", "int64"]),
        ("dims", ["int32", "int64"]),
        ("counter", ["int32", "int64"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_port_takes_the_types_of_its_kind(kind, allowed):
    for dtype in ("float16", "float32", "float64", "uint8", "int32", "int64"):
        x = info("x", dtype, values=(1,))
        assert infer([Port("X", "tensor")], x)[0].meta.name == dtype
        if dtype in allowed:
            assert infer([Port("X", kind)], x)[0].meta.name == dtype
        else:
            with refused(f'"x" is {dtype}', " or ".join(allowed), f"astype(np.{allowed[0]})"):
                infer([Port("X", kind)], x)


@pytest.mark.spec("OP-7")
@pytest.mark.parametrize("kind", ["float", "number"])
def test_numbers_of_two_types_cannot_be_mixed(kind):
    ports = [Port("label", "label"), Port("X", kind, repeated=True)]
    with refused('"a" is float32', '"c" is float64', "astype", error=OperatorError):
        infer(ports, info("l", "int32"), info("a"), info("b"), info("c", "float64"))


@pytest.mark.spec("OP-7")
def test_only_the_weights_of_a_weighted_sum_may_be_of_the_other_type(run):
    x = np.array([1 + 1e-12])
    assert run("WeightedSum", [x, floats(1), x, floats(2)]) == 3 * x
    with refused('"in0" is float64', '"in2" is float32'):
        run("WeightedSum", [x, floats(1), floats(1), floats(2)])
    with refused('"in3" is int64'):
        run("WeightedSum", [x, floats(1), x, np.array([2])])


@pytest.mark.spec("OP-7")
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", CASES)
def test_output_in_float64(case, run, rng, plain_operators):
    inputs = case.arrays(rng, np.float64)
    outputs = run(case.type, inputs, case.outputs, **case.args)
    actual = outputs if len(case.outputs) == 1 else outputs[case.result]
    assert actual.dtype == np.float64
    assert_close(actual, case.formula(*inputs), rtol=1e-6, atol=1e-7)  # arguments are float32
