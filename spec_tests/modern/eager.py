"""Run a few lines on tensors, and compare the result and its gradients with the formulas."""

import numpy as np

from spec_tests.modern.formulas import Plain, numbers, slopes
from spec_tests.part_one.expecting import expect, expect_close, trying

BACKWARD = "Tensor.backward"
WIDE = (
    "One array of float64 or of integers is enough, even of the shape (). Make each Python number, "
    "each random start and the seed of the backward pass a float32."
)


def leaves(mytorch, inputs):
    return {
        name: mytorch.tensor(x, requires_grad=x.dtype.kind == "f") for name, x in inputs.items()
    }


def result_of(source, names):
    """Run some lines that end with a value called y."""
    names = dict(names)
    exec(source, names)
    return names["y"]


def expect_tensor(got, expected, what, note="", blame=""):
    expect(hasattr(got, "numpy"), f"{what} to be a tensor", repr(got), note, blame)
    expect_close(got.numpy(), expected, what, note, blame)
    shape, wanted = tuple(got.shape), np.shape(expected)
    expect(shape == wanted, f"{what} with the shape {wanted}", str(shape), note, blame)
    is_wide = got.numpy().dtype == np.float64 and got.numpy().size > 1
    expect(not is_wide, f"{what} in float32", "float64", WIDE, blame)


def expect_old_gradient(loss, leaf, expected, blame):
    """A tensor has changed since the forward pass, so backward must refuse or still be right."""
    try:
        loss.backward()
    except Exception as error:
        if "modified" not in str(error):
            raise
    else:
        note = "A tensor has changed. Keep its old value, or raise an error that says 'modified'."
        expect_tensor(leaf.grad, expected, "the gradient", note, blame)


def check_source(mytorch, source, inputs, note="", blame=BACKWARD):
    """Check y, and then the gradients of a weighted sum of its elements."""

    def formula(values):
        return result_of(source, {name: Plain(x) for name, x in values.items()}).array

    check_function(mytorch, source, lambda t: result_of(source, t), formula, inputs, note, blame)


def check_function(mytorch, shown, function, formula, inputs, note="", blame=BACKWARD):
    """The same, for a function of a dict of tensors, and its formula for a dict of arrays."""
    expected = formula(inputs)
    weights = numbers(9, dy=expected.shape)["dy"]
    listed = inputs if len(inputs) < 5 else {"x": inputs["x"]}  # and not a module's many weights
    with trying(shown, listed, note):
        tensors = leaves(mytorch, inputs)
        y = function(tensors)
        expect_tensor(y, expected, "y", note, blame)
    with trying(f"{shown}\n(y * dy).sum().backward()", {**listed, "dy": weights}, note):
        (y * mytorch.tensor(weights)).sum().backward()
        for name in (name for name, x in inputs.items() if x.dtype.kind == "f"):
            slope = slopes(lambda values: np.sum(formula(values) * weights), inputs, name)
            expect_tensor(tensors[name].grad, slope, f"{name}.grad", note, BACKWARD)
            expect_tensor(tensors[name], inputs[name], name, "It has been changed.", BACKWARD)


def set_parameters(mytorch, module, values, blame):
    """Give a module these parameters, after checking that it has just those names and shapes."""
    found = dict(module.named_parameters())
    shapes = {name: tuple(found[name].shape) for name in sorted(found)}
    wanted = {name: values[name].shape for name in sorted(values)}
    expect(shapes == wanted, f"the parameters {wanted}", str(shapes), blame=blame)
    with mytorch.no_grad():
        for name, parameter in found.items():
            parameter.copy_(mytorch.tensor(values[name]))
    return found


def check_module(mytorch, shown, module, formula, inputs, note="", blame=""):
    """Check a module on the input "x". The other inputs are its parameters."""

    def function(tensors):
        own = {name: x for name, x in inputs.items() if name != "x"}
        tensors.update(set_parameters(mytorch, module, own, blame))
        return module(tensors["x"])

    check_function(mytorch, f"y = {shown}(x)", function, formula, inputs, note, f"{blame}.forward")
