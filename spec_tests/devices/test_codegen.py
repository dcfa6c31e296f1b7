"""Stage 32: a fused chain runs as one kernel, which the learner's code writes."""

import importlib

import numpy as np
import pytest

from spec_tests.devices.measuring import (
    RUNNER,
    context_with,
    counted,
    expect_at_most,
    expect_fetched,
    expect_on_device,
    normal,
    require_counts,
)
from spec_tests.devices.test_kernels import STRIDES, inner_part
from spec_tests.part_one.driving import create, describe, listing, make_net
from spec_tests.part_one.expecting import expect, trying
from spec_tests.part_one.formulas import floats, numbers, step

pytestmark = [pytest.mark.gpu, pytest.mark.spec("DEV-3")]

FUNCTIONS = {"exp": np.exp, "log": np.log, "tanh": np.tanh, "sqrt": np.sqrt, "fmax": np.fmax}
PRODUCT = ["v0 * v1", "tanh(v2)", "fmax(v3, 0.0) + v0"]
CHAIN = [
    step("Mul", "x w", "a"),
    step("Tanh", "a", "b"),
    step("Add", "b x", "c"),
    step("Sigmoid", "c", "d"),
    step("Scale", "d", "e", scale=0.5),
    step("Mul", "e x", "f"),
    step("Relu", "f", "y"),
]


def worked_out(formulas, inputs):
    values = {f"v{k}": x.astype(np.float64) for k, x in enumerate(inputs)}
    for formula in formulas:
        values[f"v{len(values)}"] = result = eval(formula, dict(FUNCTIONS), values)
    return result


def check_fused(fw, gpu, driver, formulas, inputs, note="", advice=""):
    importlib.import_module("compiler")  # which registers the type
    one = step("Fused", " ".join(inputs), "y", formulas=formulas)
    with trying(f'{one}\nin Context("CUDA")', inputs, advice):
        context = context_with(gpu, "CUDA", inputs)
        with driver.counting() as counts:
            context.RunOperatorOnce(create(fw, one))
        expect_on_device(counts)
        expect_fetched(context, {"y": worked_out(formulas, inputs.values()), **inputs}, note)
        expect(counts.launches == 1, "one launch", str(counts.launches), blame=RUNNER)
    return counts


def run_chain(fw, gpu, driver, compiler, x, w):
    """Fuse CHAIN with the learner's pass, and run it on the device."""
    net = compiler.fuse(make_net(fw, CHAIN), ["y"])
    context = context_with(gpu, "CUDA", {"x": x, "w": w})
    with driver.counting() as counts:
        context.RunNetOnce(net)
    expect_on_device(counts)
    fused = f"Your fused net is:\n{describe(net.Proto().op)}"
    expect_fetched(context, {"y": np.maximum(x / 2 / (1 + np.exp(-np.tanh(x * w) - x)), 0)}, fused)
    expect(counts.launches == 1, "one launch", str(counts.launches), fused, RUNNER)
    return counts


def test_a_fused_operator_is_one_launch(fw, gpu, driver):
    check_fused(fw, gpu, driver, PRODUCT, numbers(a=(2, 3), b=(2, 3)))


def test_other_formulas_get_another_kernel(fw, gpu, driver):
    inputs, stale = numbers(a=(2, 3), b=(2, 3)), "Is this the kernel of an earlier operator?"
    check_fused(fw, gpu, driver, PRODUCT, inputs)
    check_fused(fw, gpu, driver, ["v0 - v1", "exp(v2)", "sqrt(v3) / v1"], inputs, stale)
    check_fused(fw, gpu, driver, PRODUCT, numbers(a=(2, 3), b=(2, 3), c=(2, 3)), stale)


def test_a_long_chain_that_uses_its_values_again(fw, gpu, driver):
    formulas = ["v0 + 1.0", *(f"tanh(v{k} - v{k - 1}) * v{k // 2} + 0.25" for k in range(1, 13))]
    check_fused(fw, gpu, driver, [*formulas, "log(2.0 + v13 * v1 * v13 * v1)"], numbers(a=(2, 3)))


def test_a_number_may_have_an_exponent(fw, gpu, driver):
    note = (
        "Print your kernel, and look at its numbers. In C, 1e-08 is 1e-08f and 1e+20 is 1e+20f. "
        "A format with a fixed number of decimals turns a small number into 0."
    )
    for formula, a in [("v0 * 1e-08", floats(1e8, -2e8)), ("v0 / 1e+20", floats(1e20, -2e20))]:
        check_fused(fw, gpu, driver, [formula], {"a": a}, note, advice=note)


def test_the_inputs_broadcast_and_have_any_size(fw, gpu, driver):
    for a, b in [((2, 3), (3,)), ((), (2, 3)), ((2, 1, 3, 1), (4, 1, 2))]:
        check_fused(fw, gpu, driver, PRODUCT, numbers(a=a, b=b))
    check_fused(fw, gpu, driver, PRODUCT, dict(zip("ab", normal(1, (37, 61), (61,)), strict=True)))


def test_an_input_may_be_a_view(fw, gpu, compiler):
    inputs = numbers(a=(2, 3), b=(2, 3))
    fw.RegisterOperator("AView", lambda: [inputs["a"]])
    gpu.RegisterOperator("CUDA", "AView", lambda: [inner_part(gpu, inputs["a"])])
    steps = [step("AView", "", "a"), step("Fused", "a b", "y", formulas=PRODUCT)]
    with trying(f"{steps[1]}\nwhere a is a transposed part of a larger tensor", inputs):
        context = context_with(gpu, "CUDA", {"b": inputs["b"]})
        context.RunNetOnce(make_net(fw, steps))
        expect_fetched(context, {"y": worked_out(PRODUCT, inputs.values())}, STRIDES)


def test_a_kernel_is_compiled_once(fw, gpu, driver):
    check_fused(fw, gpu, driver, PRODUCT, numbers(a=(2, 3), b=(2, 3)))
    counts = check_fused(fw, gpu, driver, PRODUCT, numbers(1, a=(2, 3), b=(2, 3)))
    with trying("the same Fused operator for a second time, on inputs of the same shapes"):
        note = "Keep each kernel in a dict, under its source."
        expect_at_most(len(counts.compiled), 0, "compilations", note)


def test_a_constant_of_a_traced_function(fw, gpu):
    values = [1.0, 2.0, 3.0, 4.0, 5.0, 6.5]
    one = step("GivenTensorFill", "", "y", shape=[2, 3], values=values, dtype="float32")
    with trying(f'{one} in Context("CUDA")'):
        context = gpu.Context("CUDA")
        context.RunOperatorOnce(create(fw, one))
        expect_fetched(context, {"y": np.reshape(values, (2, 3))})


def test_the_compilers_chain_is_one_launch(fw, gpu, driver, compiler):
    inputs = numbers(x=(2, 3), w=3)
    with trying(f'{listing(CHAIN)}\nafter fuse, in Context("CUDA")', inputs):
        run_chain(fw, gpu, driver, compiler, *inputs.values())


@counted
def test_the_chain_moves_only_its_inputs_and_its_output(fw, gpu, driver, compiler):
    require_counts(driver)
    with trying(f"{listing(CHAIN)}\nafter fuse, for x and w of the shape (48, 64)"):
        counts = run_chain(fw, gpu, driver, compiler, *normal(2, (48, 64), (48, 64)))
        note = (
            "x, w and y are 36,864 bytes together. Keep every other value in a variable, pass "
            "shapes and strides as arguments, and give neighbouring threads neighbouring elements."
        )
        expect_at_most(counts.bytes_moved, 45_000, "bytes to be moved", note)
