"""Stage 19: switching the tape off, changing a tensor, and when the graph's memory comes back."""

import contextlib

import numpy as np
import pytest

from spec_tests.modern import memory
from spec_tests.modern.eager import BACKWARD, expect_old_gradient, expect_tensor
from spec_tests.part_one.expecting import expect_equal, expect_error, trying

pytestmark = pytest.mark.spec("MODERN-19")
PEER = "torch"
ONE = 400_000  # the bytes of one tensor in the tests of memory
CHAIN = "x has 400,000 bytes.\ny = x.tanh().tanh() ... twelve times"


def leaf(mytorch, values=(1.0, 2.0)):
    return mytorch.tensor(np.array(values, np.float32), requires_grad=True)


def chain(x):
    for _ in range(12):
        x = x.tanh()
    return x


def test_no_grad_switches_recording_off_and_on_again(mytorch):
    x, what = leaf(mytorch), "(x * 2).requires_grad"
    with trying("with no_grad():\n    x * 2\nx * 2"):
        with mytorch.no_grad():
            expect_equal((x * 2).requires_grad, False, f"inside, {what}", blame="no_grad")
            asked = "for a leaf that is made inside with requires_grad=True, requires_grad"
            expect_equal(leaf(mytorch).requires_grad, True, asked, blame="tensor")
        expect_equal((x * 2).requires_grad, True, f"afterwards, {what}", blame="no_grad")
    with trying("with no_grad():\n    with no_grad():\n        pass\n    x * 2"), mytorch.no_grad():
        with mytorch.no_grad():
            pass
        expect_equal((x * 2).requires_grad, False, what, "Put back what was there.", "no_grad")
    with trying("an exception leaves `with no_grad():`, and is caught"):
        with contextlib.suppress(KeyError), mytorch.no_grad():
            raise KeyError
        expect_equal((x * 2).requires_grad, True, what, "Use try and finally.", "no_grad")


def test_no_gradient_goes_through_detach(mytorch):
    with trying("x = tensor([1.0, 2.0], requires_grad=True)\n(x * x.detach()).sum().backward()"):
        x = leaf(mytorch)
        expect_tensor(x.detach(), [1, 2], "x.detach()", blame="Tensor.detach")
        (x * x.detach()).sum().backward()
        expect_tensor(x.grad, [1, 2], "x.grad", blame="Tensor.detach")


def test_detach_and_copy_keep_the_dtype_and_the_shape(mytorch):
    with trying("tensor(np.array([2, 3], np.int32)).detach().numpy().dtype"):
        got = mytorch.tensor(np.array([2, 3], np.int32)).detach().numpy().dtype
        expect_equal(str(got), "int32", "the dtype", "Labels must stay integers.", "Tensor.detach")
    x = mytorch.tensor([1.0, 2.0])
    with trying("x = tensor([1.0, 2.0])\nx.copy_(tensor(np.array([3, 4], np.float64)))"):
        x.copy_(mytorch.tensor(np.array([3, 4], np.float64)))
        expect_equal(str(x.numpy().dtype), "float32", "x's dtype", blame="Tensor.copy_")
    with trying("and then x.copy_(tensor([1.0, 2.0, 3.0]))"):
        expect_error(x.copy_, mytorch.tensor([1.0, 2.0, 3.0]), naming="3", blame="Tensor.copy_")


def test_a_step_of_gradient_descent(mytorch):
    shown = "x = tensor([1.0, 2.0], requires_grad=True)\n(x * x).sum().backward()\n"
    with trying(f"{shown}with no_grad():\n    x.copy_(x - 0.25 * x.grad)\nand all that again"):
        x = leaf(mytorch)
        for expected in ([0.5, 1.0], [0.25, 0.5]):
            x.grad = None
            (x * x).sum().backward()
            with mytorch.no_grad():
                x.copy_(x - 0.25 * x.grad)
            expect_tensor(x, expected, "x", blame="Tensor.copy_")
    with trying("a.copy_(b), where b is [3, 4], and then b.copy_(tensor([5.0, 6.0]))"):
        a, b = mytorch.tensor([1.0, 2.0]), mytorch.tensor([3.0, 4.0])
        a.copy_(b)
        b.copy_(mytorch.tensor([5.0, 6.0]))
        expect_tensor(a, [3, 4], "a", "They must not share a blob.", "Tensor.copy_")
    with trying("x.copy_(tensor([0.0, 0.0])), outside no_grad"):
        expect_error(x.copy_, mytorch.tensor([0.0, 0.0]), naming="grad", blame="Tensor.copy_")


def test_a_change_between_forward_and_backward_gives_no_wrong_gradient(mytorch):
    with trying("a, b = [1, 2], [3, 4]\nloss = (a * b).sum()\nb.copy_([0, 0])\nloss.backward()"):
        a, b = leaf(mytorch), mytorch.tensor([3.0, 4.0])
        loss = (a * b).sum()
        b.copy_(mytorch.tensor([0.0, 0.0]))
        expect_old_gradient(loss, a, [3, 4], BACKWARD)
    with trying("a = [1]\ny = a.exp()\nwith no_grad():\n    y.copy_([100])\ny.backward()"):
        a = leaf(mytorch, [1.0])
        y = a.exp()
        with mytorch.no_grad():
            y.copy_(mytorch.tensor([100.0]))
        expect_old_gradient(y, a, [np.e], BACKWARD)


def test_a_second_change_counts_as_the_first_did(mytorch):
    shown = "a, b = [1, 2], [0, 0]\nb.copy_([3, 4])\nloss = (a * b).sum()\nb.copy_([5, 6])"
    with trying(f"{shown}\nloss.backward()"):
        a, b = leaf(mytorch), mytorch.tensor([0.0, 0.0])
        b.copy_(mytorch.tensor([3.0, 4.0]))
        loss = (a * b).sum()
        b.copy_(mytorch.tensor([5.0, 6.0]))
        expect_old_gradient(loss, a, [3, 4], "Tensor.copy_")


def test_a_second_backward_needs_retain_graph(mytorch):
    x = leaf(mytorch)
    with trying("loss = (x * x).sum()\nloss.backward(retain_graph=True)\nloss.backward()"):
        loss = (x * x).sum()
        loss.backward(retain_graph=True)
        loss.backward()
        expect_tensor(x.grad, [4, 8], "x.grad", blame=BACKWARD)
    with trying("and then loss.backward() once more"):
        expect_error(loss.backward, naming="retain_graph", blame=BACKWARD)
    with trying("h = x.exp()\nh.sum().backward()\n(h * 2).sum().backward()"):
        h = x.exp()
        h.sum().backward()
        expect_error((h * 2).sum().backward, naming="retain_graph", blame=BACKWARD)


def test_a_graph_goes_when_its_result_does(mytorch):
    x = leaf(mytorch, np.zeros(ONE // 4))
    chain(x)  # anything that is set up once is set up now
    note = "A blob must go when its tensor does, and no list of the module's may keep a tensor."
    with trying(f"{CHAIN}\ndel y"), memory.counting() as in_use:
        chain(x)
        memory.expect_at_most(in_use(), ONE / 2, "bytes still in use", note, "Tensor")


def test_no_grad_keeps_no_history(mytorch):
    x = leaf(mytorch, np.zeros(ONE // 4))
    with trying(f"{CHAIN}, under no_grad"), memory.counting() as in_use, mytorch.no_grad():
        y = chain(x)
        memory.expect_at_most(in_use(), 2.5 * ONE, "bytes in use: y's", blame="no_grad")
        del y


def test_backward_frees_the_graph_though_the_loss_lives_on(mytorch):
    x = leaf(mytorch, np.zeros(ONE // 4))
    chain(x).sum().backward()
    note = "Only x.grad is still needed. Drop each node's tensors, and the gradients' blobs."
    with trying(f"{CHAIN}\nloss = y.sum()\ndel y\nloss.backward()"), memory.counting() as in_use:
        loss = chain(x).sum()
        loss.backward()
        memory.expect_at_most(in_use(), 2.5 * ONE, "bytes still in use", note, BACKWARD)
