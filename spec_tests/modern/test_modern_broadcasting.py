"""Stage 17: broadcasting, sums along axes, and four more functions, with their gradients."""

import pytest

from spec_tests.modern.formulas import numbers, positive, step
from spec_tests.part_one.driving import check_builder, check_maker, check_operator

pytestmark = pytest.mark.spec("MODERN-17")
PAIRS = [
    ((2, 3), (2, 3)),
    ((2, 3), (3,)),
    ((2, 3), (2, 1)),
    ((), (2, 3)),
    ((3, 1), (1, 3)),
    ((2, 1, 3), (4, 1)),
    ((1, 1), (2,)),
]
STRETCHED = "A gradient has its input's shape. Sum over the axes that were added or stretched."


def test_functions_of_one_input(fw):
    for op_type in ("Exp", "Log", "Tanh", "Sqrt"):
        inputs = (positive if op_type in ("Log", "Sqrt") else numbers)(x=(2, 3))
        check_operator(fw, step(op_type, "x", "y"), inputs)
        check_maker(fw, step(op_type, "x", "y"), inputs)


def test_arithmetic_broadcasts(fw):
    for op_type in ("Add", "Sub", "Mul", "Div"):
        for a, b in PAIRS:
            check_operator(fw, step(op_type, "a b", "y"), numbers(a=a, b=b))


def test_the_gradient_of_a_stretched_input_is_a_sum(fw):
    for a, b in PAIRS:
        for op_type in ("Add", "Sub", "Mul", "Div"):
            check_maker(fw, step(op_type, "a b", "y"), numbers(a=a, b=b), STRETCHED)


def test_reduce_sum(fw):
    cases = [{"axes": [1]}, {"axes": [-1], "keepdims": 1}]
    cases += [{"axes": axes, "keepdims": 0} for axes in ([0], [1], [-1], [0, 2], [0, 1, 2])]
    for shape in [(2, 3, 4), (2, 2, 2)]:  # in a cube, a wrong axis raises no exception
        for arguments in cases:
            check_operator(fw, step("ReduceSum", "x", "y", **arguments), numbers(x=shape))
            check_maker(fw, step("ReduceSum", "x", "y", **arguments), numbers(x=shape))


def test_the_builder_derives_softmax_from_its_parts(fw):
    steps = [
        step("Exp", "x", "e"),
        step("ReduceSum", "e", "total", axes=[1]),
        step("Div", "e total", "p"),
        step("Mul", "p w", "y"),
    ]
    check_builder(fw, steps, numbers(x=(2, 3), w=3))


def test_one_blob_on_both_sides_and_in_several_operators(fw):
    steps = [
        step("Mul", "x x", "a"),
        step("Sub", "a b", "c"),
        step("Div", "c b", "d"),
        step("Add", "d d", "e"),
        step("Mul", "x e", "y"),
    ]
    note = "A blob that a backward step writes on its way needs a name that no other step uses."
    check_builder(fw, steps, numbers(x=(2, 3), b=3), note=note)
