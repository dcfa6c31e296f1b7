"""Stage 31: three kernels, and the operators that train a classifier with them."""

import numpy as np
import pytest

from spec_tests.devices.measuring import (
    context_with,
    counted,
    expect_at_most,
    expect_fetched,
    expect_on_device,
    expect_values,
    normal,
    require_counts,
)
from spec_tests.part_one.driving import create, describe, listing, make_net
from spec_tests.part_one.expecting import expect_error, trying
from spec_tests.part_one.formulas import FORMULAS, evaluate, floats, ints, numbers, slopes, step

pytestmark = [pytest.mark.gpu, pytest.mark.spec("DEV-2")]

BINARY = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
UNARY = {
    **{"Exp": np.exp, "Log": np.log, "Tanh": np.tanh, "Sqrt": np.sqrt},
    "Relu": lambda x: np.where(x > 0, x, 0),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}
IN_THE_KERNEL = "Look in the kernel, in kernels.cu, as well as in the function below."
STRIDES = "An input is a view. Does the kernel get its address, and use its strides?"
NEEDS_CODE = "Each type that your gradient makers emit for this net needs code for the GPU too."
CLASSIFIER = [
    step("FC", "x w1 b1", "a"),
    step("Relu", "a", "h"),
    step("FC", "h w2 b2", "scores"),
    step("SoftmaxWithLoss", "scores labels", "p loss"),
]


def check(gpu, driver, function, args, expected, note=""):
    """Call a math function. An argument that is an array is put on the device first."""
    given = [gpu.to_device(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
    with driver.counting() as counts:
        result = getattr(gpu, function)(*given)
    expect_on_device(counts, function)
    expect_values(gpu, result, expected, "the result", f"{note} {IN_THE_KERNEL}".strip(), function)
    for arg, tensor in zip(args, given, strict=True):
        if isinstance(arg, np.ndarray):
            expect_values(gpu, tensor, arg, "the input afterwards", "It is only read.", function)
    return counts


def inner_part(gpu, x):
    """Return a view whose numbers are x's, with an offset and no stride that is row by row."""
    stored = gpu.to_device(np.pad(x.T, 1, constant_values=99))
    for axis, length in enumerate(x.T.shape):
        stored = stored.narrow(axis, 1, length)
    return stored.permute(list(reversed(range(x.ndim))))


def test_each_function_of_two_inputs(gpu, driver):
    a, b = numbers(a=(2, 3), b=(2, 3)).values()
    for name, function in BINARY.items():
        with trying(f'elementwise("{name}", a, b)', {"a": a, "b": b}):
            check(gpu, driver, "elementwise", [name, a, b], function(a, b))


def test_each_function_of_one_input(gpu, driver):
    for name, function in UNARY.items():
        x = numbers(x=(2, 3))["x"]
        x = np.abs(x) if name in ("Log", "Sqrt") else x
        with trying(f'elementwise("{name}", x)', {"x": x}):
            check(gpu, driver, "elementwise", [name, x], function(x))


def test_sigmoid_and_tanh_of_large_numbers(gpu, driver):
    x = floats(-100, 0, 100)
    note = "expf(100) is too large for a float, so it is inf. 1 / inf is 0, but inf / inf is nan."
    for name, expected in [("Sigmoid", floats(0, 0.5, 1)), ("Tanh", floats(-1, 0, 1))]:
        with trying(f'elementwise("{name}", x)', {"x": x}):
            check(gpu, driver, "elementwise", [name, x], expected, note)


def test_more_elements_than_one_block_has_threads(gpu, driver):
    a, b = normal(1, (37, 61), (37, 61))
    with trying('elementwise("Add", a, b), for two of the shape (37, 61)'):
        check(gpu, driver, "elementwise", ["Add", a, b], a + b)


def test_broadcasting_and_views(gpu, driver):
    for shapes in [((2, 3), (3,)), ((2, 1), (1, 3)), ((), (2, 3)), ((2, 1, 3, 2), (4, 1, 2))]:
        a, b = numbers(a=shapes[0], b=shapes[1]).values()
        with trying('elementwise("Sub", a, b)', {"a": a, "b": b}):
            check(gpu, driver, "elementwise", ["Sub", a, b], a - b)
    a, b = numbers(a=(2, 3, 4), b=(3, 1)).values()
    with trying('elementwise("Sub", a, b), where both are views', {"a": a, "b": b}):
        views = [inner_part(gpu, a), inner_part(gpu, b)]
        check(gpu, driver, "elementwise", ["Sub", *views], a - b, STRIDES)


def test_a_sum_and_a_maximum_along_each_axis(gpu, driver):
    note = "What does a thread start from, and what does one with no element contribute?"
    negative = floats([-3, -1, -2], [-5e6, -6e6, -4e6])
    for x in [*numbers(a=(2, 3), b=(5,), c=(3, 1), d=(2, 3, 2, 5)).values(), negative]:
        for axis in range(x.ndim):
            for name, function in [("Sum", np.sum), ("Max", np.max)]:
                with trying(f'reduce("{name}", x, {axis})', {"x": x}):
                    expected = function(x, axis, keepdims=True)
                    check(gpu, driver, "reduce", [name, x, axis], expected, note)


def test_a_maximum_of_numbers_far_below_zero(gpu, driver):
    note = "Start a maximum from -INFINITY. A start such as -1e9 may be above all the elements."
    for x in [floats(-3e9, -2e9, -4e9), floats(-3e38, -2e38)]:
        with trying('reduce("Max", x, 0)', {"x": x}):
            check(gpu, driver, "reduce", ["Max", x, 0], x.max(keepdims=True), note)


def test_a_reduction_of_long_rows_and_of_a_view(gpu, driver):
    x = np.abs(normal(2, (3, 2500))[0])
    for name, function in [("Sum", np.sum), ("Max", np.max)]:
        with trying(f'reduce("{name}", x, 1), for x of the shape (3, 2500)'):
            note = "A row may be longer than a block."
            check(gpu, driver, "reduce", [name, x, 1], function(x, 1, keepdims=True), note)
    x = numbers(x=(2, 3, 4))["x"]
    with trying('reduce("Sum", x, 1), where x is a view', {"x": x}):
        expected = x.sum(1, keepdims=True)
        check(gpu, driver, "reduce", ["Sum", inner_part(gpu, x), 1], expected, STRIDES)


def test_a_reduction_along_an_expanded_axis(gpu, driver):
    x = floats([1], [2])
    note = "An expanded axis has the stride 0, so each step along it finds the same number again."
    with trying('reduce("Sum", x.expand((2, 3)), 1), where x is a view', {"x": x}, note):
        check(gpu, driver, "reduce", ["Sum", inner_part(gpu, x).expand((2, 3)), 1], 3 * x, note)


def test_a_matrix_product_of_any_size(gpu, driver):
    for m, k, n in [(2, 3, 4), (1, 1, 1), (32, 64, 32), (35, 41, 70), (70, 5, 3)]:
        a, b = (np.round(2 * x) for x in normal(3, (m, k), (k, n)))
        with trying(f"matmul(a, b), for the shapes {a.shape} and {b.shape}", {"a": a, "b": b}):
            check(gpu, driver, "matmul", [a, b], a @ b)


def test_a_matrix_product_of_views(gpu, driver):
    a, b = (np.round(2 * x) for x in normal(4, (3, 18), (18, 4)))
    with trying("matmul(a, b), where both are transposed views", {"a": a, "b": b}):
        check(gpu, driver, "matmul", [inner_part(gpu, a), inner_part(gpu, b)], a @ b, STRIDES)
    with trying("matmul(a, b), for the shapes (3, 4) and (18, 4)"):
        narrow = gpu.to_device(a).narrow(1, 0, 4)
        expect_error(gpu.matmul, narrow, gpu.to_device(b), naming="", blame="matmul")


def test_each_operator_runs_on_the_device(fw, gpu, driver):
    inputs = numbers(a=(2, 3), b=(2, 3), c=(2, 3), x=(2, 1, 3), w=(4, 3), bias=4, s=1, t=1)
    inputs |= {"positive": np.abs(inputs["a"]), "labels": ints(2, 0), "huge": 1000 * inputs["a"]}
    formulas = {
        **FORMULAS,
        **{name: lambda *x, f=f: [f(*x)] for name, f in (BINARY | UNARY).items()},
        "WeightedSum": lambda a, s, b, t: [a * s + b * t],
    }
    for one in [
        *(step(name, "a b", "y") for name in BINARY),
        *(step(name, "positive" if name in ("Log", "Sqrt") else "a", "y") for name in UNARY),
        step("Scale", "a", "y", scale=-2.5),
        step("Sum", "a b c", "y"),
        step("WeightedSum", "a s b t", "y"),
        step("ConstantFill", "", "y", shape=[3, 2], value=1.5),
        step("FC", "x w bias", "y"),
        step("SoftmaxWithLoss", "a labels", "p loss"),
        step("SoftmaxWithLoss", "huge labels", "p loss"),
    ]:
        given = {name: inputs[name] for name in one.inputs}
        with trying(f'{one} in Context("CUDA")', given):
            context = context_with(gpu, "CUDA", given)
            with driver.counting() as counts:
                context.RunOperatorOnce(create(fw, one))
            expect_on_device(counts)
            results = formulas[one.type](*(x * 1.0 for x in given.values()), **one.arguments)
            expect_fetched(context, {**dict(zip(one.outputs, results, strict=True)), **given})


def test_an_operator_has_the_same_forms_as_on_the_cpu(fw, gpu):
    inputs = {"a": floats(1, 2), "b": floats(10, 20), "c": floats(100, 200), "s": floats(2)}
    like = "With an input, ConstantFill takes that input's shape."
    pairs = "WeightedSum takes any number of pairs."
    for one, expected, note in [
        (step("Scale", "a", "y"), floats(1, 2), "The scale is 1 if it is not given."),
        (step("ConstantFill", "a", "y", value=1.5), floats(1.5, 1.5), like),
        (step("ConstantFill", "", "y", shape=[2]), floats(0, 0), "The value is 0 if not given."),
        (step("WeightedSum", "a s", "y"), floats(2, 4), pairs),
        (step("WeightedSum", "a s b s c s", "y"), floats(222, 444), pairs),
    ]:
        given = {name: inputs[name] for name in one.inputs}
        with trying(f'{one} in Context("CUDA")', given, note):
            context = context_with(gpu, "CUDA", given)
            context.RunOperatorOnce(create(fw, one))
            expect_fetched(context, {"y": expected}, note)


def check_backward_step(fw, gpu, one, inputs, incoming, note):
    """Run an operator and the learner's own backward step, from a gradient of its last output."""
    y, x = one.outputs[-1], one.inputs[0]

    def loss(values):
        return np.sum(evaluate([one], values)[y] * incoming)

    example = f'{one} and its backward step in Context("CUDA"), where d_{y} is the gradient of {y}'
    with trying(example, {**inputs, f"d_{y}": incoming}, NEEDS_CODE):
        op = create(fw, one)
        ops, names = fw.GetGradientForOp(op, [*[None] * (len(one.outputs) - 1), f"d_{y}"])
        context = context_with(gpu, "CUDA", inputs)
        context.RunOperatorOnce(op)
        context.FeedBlob(f"d_{y}", np.resize(incoming, context.FetchBlob(y).shape))
        for new in ops:
            context.RunOperatorOnce(new)
        notes = f"{note}\nYour backward step is:\n{describe(ops)}"
        expect_fetched(context, {names[0]: slopes(loss, inputs, x)}, notes)


def test_the_backward_step_of_fc_gives_dx_the_shape_of_x(fw, gpu):
    inputs = numbers(x=(1, 2, 2), w=(3, 4), b=3)
    note = "dx is matmul(dy, w), viewed in the shape of x."
    check_backward_step(fw, gpu, step("FC", "x w b", "y"), inputs, floats([1, 2, 3]), note)


def test_the_backward_step_of_the_loss_uses_its_incoming_gradient(fw, gpu):
    inputs = {**numbers(scores=(2, 3)), "labels": ints(2, 0)}
    note = "Multiply by d_loss. It need not be 1: after Scale(loss, scale=3.0), it is 3."
    check_backward_step(fw, gpu, CLASSIFIER[-1], inputs, np.float32(3), note)


def test_the_classifier_takes_steps_on_the_device(fw, gpu, driver):
    blobs = {
        **numbers(x=(5, 2, 3), w1=(4, 6), b1=4, w2=(3, 4), b2=3),
        "labels": ints(2, 0, 1, 1, 0),
    }
    blobs |= {"x": blobs["x"] / 3, "one": floats(1), "rate": floats(-0.1)}
    parameters = ["w1", "b1", "w2", "b2"]
    example = f'{listing(CLASSIFIER)}\nwith its backward pass and WeightedSum, in Context("CUDA")'
    with trying(example, blobs, NEEDS_CODE):
        net = make_net(fw, CLASSIFIER)
        gradient_of = net.AddGradientOperators(["loss"])
        for name in parameters:
            net.WeightedSum([name, "one", gradient_of[name], "rate"], [name])
        context = context_with(gpu, "CUDA", blobs)
        for run in range(2):
            with driver.counting() as counts:
                context.RunNetOnce(net)
            expect_on_device(counts)
            gradients = {
                name: slopes(lambda values: evaluate(CLASSIFIER, values)["loss"], blobs, name)
                for name in reversed(parameters)
            }
            expect_fetched(context, {gradient_of[name]: g for name, g in gradients.items()})
            blobs |= {name: blobs[name] - 0.1 * g for name, g in gradients.items()}
            expect_fetched(context, {name: blobs[name] for name in parameters})
            if run:
                once = "Compiling takes a large part of a second. Keep what has been compiled."
                expect_at_most(len(counts.compiled), 0, "compilations in step 2", once)


@counted
def test_the_threads_share_the_work(gpu, driver):
    require_counts(driver)
    x = np.abs(normal(5, (4096,))[0])
    what = "loads, stores and barriers in the longest thread"
    with trying('elementwise("Relu", x), for 4,096 elements'):
        counts = check(gpu, driver, "elementwise", ["Relu", x], x)
        expect_at_most(counts.longest_thread, 400, what, "Start more threads.", "elementwise")
    with trying('reduce("Sum", x, 0), for 4,096 elements'):
        counts = check(gpu, driver, "reduce", ["Sum", x, 0], x.sum(keepdims=True))
        note = "The threads of a block should share a row, and then combine their results."
        expect_at_most(counts.longest_thread, 400, what, note, "reduce")


@counted
def test_a_matrix_product_reuses_what_it_loads(gpu, driver):
    require_counts(driver)
    a, b = (np.round(2 * x) for x in normal(6, (64, 128), (128, 96)))
    with trying("matmul(a, b), for the shapes (64, 128) and (128, 96)"):
        counts = check(gpu, driver, "matmul", [a, b], a @ b)
        note = (
            "With no tiles it is over 3,000,000, and with tiles of 16 x 16 it is 417,792. If you "
            "have tiles, do threads with neighbouring threadIdx.x read neighbouring addresses? "
        )
        expect_at_most(counts.bytes_moved, 1_000_000, "bytes moved", note + IN_THE_KERNEL, "matmul")
