"""Stage 18: tensors that compute at once, and a backward pass over what they recorded."""

import contextlib
import sys

import numpy as np
import pytest

from spec_tests.modern.eager import BACKWARD, check_source, expect_tensor, leaves, result_of
from spec_tests.modern.formulas import numbers, positive
from spec_tests.part_one.expecting import Mismatch, expect, expect_equal, expect_error, trying

pytestmark = pytest.mark.spec("MODERN-18")
PEER = "torch"


def test_a_tensor_holds_a_copy_of_its_numbers(mytorch):
    array = numbers(x=(2, 3))["x"]
    with trying(
        "x = tensor(array), and then the array and x.numpy() are changed", {"array": array}
    ):
        expected, x = array.copy(), mytorch.tensor(array)
        array[0] = 99
        x.numpy()[1] = 99
        expect_tensor(x, expected, "x", blame="tensor")
        expect_equal(
            (x.requires_grad, x.grad), (False, None), "(requires_grad, grad)", "", "tensor"
        )
    with trying("x = tensor([1.5, 2.0])"):
        expect_tensor(mytorch.tensor([1.5, 2.0]), [1.5, 2.0], "x", blame="tensor")
    for dtype in ("int32", "float64"):
        with trying(f"tensor(np.array([4, 2], np.{dtype})).numpy().dtype"):
            got = mytorch.tensor(np.array([4, 2], dtype)).numpy().dtype
            expect_equal(str(got), dtype, "the dtype", "A numpy array keeps its dtype.", "tensor")


def test_item_and_bool_give_python_the_value(mytorch):
    with trying("tensor([2.5]).item(), bool(tensor(2.5)), bool(tensor(0.0))"):
        got = mytorch.tensor([2.5]).item(), bool(mytorch.tensor(2.5)), bool(mytorch.tensor(0.0))
        expect_equal(got, (2.5, True, False), "these", "`if x:` calls __bool__.", "Tensor")
    with trying("bool(tensor(-1.0))"):
        note = "Every number but 0 is true, and so is a negative one."
        expect_equal(bool(mytorch.tensor(-1.0)), True, "the answer", note, "Tensor.__bool__")


def test_the_gradient_of_a_product(mytorch):
    check_source(mytorch, "y = a * b", numbers(a=2, b=2), blame="Tensor.__mul__")


def test_arithmetic(mytorch):
    for sign, name in zip("+-*/", ("add", "sub", "mul", "truediv"), strict=True):
        inputs, method = numbers(a=(2, 3), b=3), f"Tensor.__{name}__"
        check_source(mytorch, f"y = a {sign} b", inputs, blame=method)
        check_source(mytorch, f"y = a {sign} 3", numbers(a=2), blame=method)
        check_source(mytorch, f"y = 0.5 {sign} a", numbers(a=2), blame=f"Tensor.__r{name}__")
    check_source(mytorch, "y = -a", numbers(a=2), blame="Tensor.__neg__")


def test_functions_of_each_element(mytorch):
    for name in ("exp", "log", "tanh", "sqrt", "relu"):
        inputs = (positive if name in ("log", "sqrt") else numbers)(x=(2, 2))
        check_source(mytorch, f"y = x.{name}()", inputs, blame=f"Tensor.{name}")


def test_sums_and_means(mytorch):
    for name in ("sum", "mean"):
        for arguments in ("", "0", "-1", "1, keepdim=True"):
            source = f"y = x.{name}({arguments})"
            check_source(mytorch, source, numbers(x=(2, 3, 4)), blame=f"Tensor.{name}")
        source = f"y = x.{name}(dim=None, keepdim=True)"
        note = "With keepdim, each axis that is summed stays, and has the size 1."
        check_source(mytorch, source, numbers(x=(2, 3)), note, f"Tensor.{name}")


def test_reshape_transpose_and_matrix_products(mytorch):
    check_source(mytorch, "y = x.reshape(3, -1)", numbers(x=(2, 3)), blame="Tensor.reshape")
    for axes in ("0, 1", "-2, -1", "0, 2"):
        source = f"y = x.transpose({axes})"
        check_source(mytorch, source, numbers(x=(2, 3, 4)), blame="Tensor.transpose")
    for stack in [(), (2,)]:
        inputs = numbers(a=(*stack, 2, 3), b=(*stack, 3, 4))
        check_source(mytorch, "y = a @ b", inputs, blame="Tensor.__matmul__")


def test_a_stack_times_one_matrix_is_right_or_refused(mytorch):
    note = "If the axes before the matrices differ, raise an error, or sum the gradient over them."
    for one in [(3, 2), (1, 3, 2)]:
        inputs = numbers(a=(2, 2, 3), b=one)
        try:
            result_of("y = a @ b", leaves(mytorch, inputs))
        except Exception:
            continue
        check_source(mytorch, "y = a @ b", inputs, note, "Tensor.__matmul__")


def test_integers_stay_integers(mytorch):
    with trying("i = tensor(np.array([2, 3], np.int32))\n(i * i).numpy().dtype"):
        i, note = (
            mytorch.tensor(np.array([2, 3], np.int32)),
            "Scale by 1.0 makes floats, and by 1 not.",
        )
        expect_equal(str((i * i).numpy().dtype), "int32", "the dtype", note, "Tensor.__mul__")


def test_a_tensor_that_is_read_twice(mytorch):
    note = "Each reader gives a part, and the parts add up before the gradient goes further back."
    check_source(mytorch, "y = x.exp() + x.tanh()", numbers(x=2), note)
    check_source(mytorch, "h = x.tanh()\ny = h.exp().sqrt() * h + h", numbers(x=2), note)
    check_source(mytorch, "h = x.tanh()\ny = h + h * h.exp().sqrt()", numbers(x=2), note)
    note = "With one name for both inputs, a maker writes both parts to one blob. Use a copy."
    for source in ("y = x * x", "y = x + x", "y = x @ x"):
        check_source(mytorch, source, numbers(x=(2, 2)), note)


def test_an_if_and_a_loop(mytorch):
    source = "y = x\nwhile y.sum().item() < 20:\n    y = y * x if x.sum().item() > 3 else y + x"
    for values in ([1.5, 2.0], [0.5, 2.2]):
        check_source(mytorch, source, {"x": np.array(values, np.float32)})


def test_only_what_depends_on_a_leaf_requires_grad(mytorch):
    with trying("w = tensor(3.0, requires_grad=True)\nx = tensor(2.0)\n(w * x.exp()).backward()"):
        w, x = mytorch.tensor(3.0, requires_grad=True), mytorch.tensor(2.0)
        got = x.exp().requires_grad, (w * x).requires_grad, (x * w).requires_grad
        expect_equal(got, (False, True, True), "requires_grad of x.exp(), w * x and x * w")
        (w * x.exp()).backward()
        expect_equal(x.grad, None, "x.grad", blame=BACKWARD)
        expect(not w.grad.requires_grad, "a w.grad that does not require grad", "one that does")


def test_gradients_add_up_until_they_are_cleared(mytorch):
    x = mytorch.tensor([1.0, 2.0], requires_grad=True)
    with trying("(x * 3).sum().backward()\n(x * 4).sum().backward()"):
        (x * 3).sum().backward()
        (x * 4).sum().backward()
        expect_tensor(x.grad, [7, 7], "x.grad", blame=BACKWARD)
    with trying("and then\nx.grad = None\n(x * 5).sum().backward()"):
        x.grad = None
        (x * 5).sum().backward()
        expect_tensor(x.grad, [5, 5], "x.grad", blame=BACKWARD)


def test_backward_follows_only_its_own_losses_history(mytorch):
    with trying(
        "first, second = (a * 2).sum(), (a * b).sum()\nfirst.backward()\nsecond.backward()"
    ):
        a, b = (mytorch.tensor([n], requires_grad=True) for n in (3.0, 10.0))
        first, second = (a * 2).sum(), (a * b).sum()
        first.backward()
        expect_equal(b.grad, None, "after the first, b.grad", blame=BACKWARD)
        second.backward()
        expect_tensor(a.grad, [12], "a.grad", blame=BACKWARD)


def test_backward_from_a_leaf_and_from_a_matrix_of_one_number(mytorch):
    with trying("x = tensor([[3.0]], requires_grad=True)\nx.backward()\n(x * 2).backward()"):
        x = mytorch.tensor([[3.0]], requires_grad=True)
        x.backward()
        (x * 2).backward()
        expect_tensor(x.grad, [[3]], "x.grad", blame=BACKWARD)


def test_backward_needs_one_number_that_requires_grad(mytorch):
    with trying("(tensor([1.0, 2.0], requires_grad=True) * 2).backward()"):
        y = mytorch.tensor([1.0, 2.0], requires_grad=True) * 2
        expect_error(y.backward, naming="scalar", blame=BACKWARD)
    with trying("(tensor(1.0) * 2).backward()"):
        expect_error((mytorch.tensor(1.0) * 2).backward, naming="grad", blame=BACKWARD)


@contextlib.contextmanager
def few_calls(most, note):
    """Stop work that doubles with each layer. A count is the same on every machine."""
    calls = iter(range(most))

    def count(frame, event, _):
        if event == "call" and next(calls, None) is None:
            raise Mismatch(
                None, BACKWARD, expected=f"at most {most:,} calls", got="more", note=note
            )

    before = sys.getprofile()
    sys.setprofile(count)
    try:
        yield
    finally:
        sys.setprofile(before)


def test_each_backward_step_runs_once(mytorch):
    source = "y = x\nfor _ in range(30):\n    y = y * 0.25 + y * 0.75"
    note = "There are 2³⁰ paths from y to x. Visit each tensor once, when its gradient is complete."
    with trying(f"{source}\ny.backward()"):
        tensors = leaves(mytorch, numbers(x=()))
        y = result_of(source, tensors)
        with few_calls(200_000, note):
            y.backward()
        expect_tensor(tensors["x"].grad, 1.0, "x.grad", note, BACKWARD)


def test_a_long_loop(mytorch):
    # The list frees them one by one. A browser's stack is too small for each to free the next.
    source = "ys = [x]\nfor _ in range(1200):\n    ys.append(-ys[-1])\nys[-1].backward()"
    with trying(source):
        tensors = leaves(mytorch, numbers(x=()))
        exec(source, tensors)
        expect_tensor(tensors["x"].grad, 1.0, "x.grad", blame=BACKWARD)
