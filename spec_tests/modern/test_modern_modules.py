"""Stage 20: modules that own their parameters, a loss, and an optimizer."""

import numpy as np
import pytest

from spec_tests.modern.eager import check_function, check_module, expect_old_gradient, expect_tensor
from spec_tests.modern.formulas import normal, numbers
from spec_tests.part_one.expecting import expect, expect_equal, trying
from spec_tests.part_one.formulas import softmax_with_loss

pytestmark = pytest.mark.spec("MODERN-20")
PEER = "torch"
NAMES = "Module.named_parameters"


def module_with(mytorch, function=None, **attributes):
    class Example(mytorch.Module):
        def __init__(self):
            super().__init__()
            for name, value in attributes.items():
                setattr(self, name, value)

        def forward(self, *inputs):
            return function(self, *inputs)

    return Example()


def parameter(mytorch, *values):
    return mytorch.Parameter(mytorch.tensor(list(values)))


def test_a_parameter_is_a_leaf_that_requires_grad(mytorch):
    with trying("with no_grad():\n    p = Parameter(tensor([1.0, 2.0]))\n(p * p).sum().backward()"):
        with mytorch.no_grad():
            p = parameter(mytorch, 1.0, 2.0)
        expect_equal(p.requires_grad, True, "p.requires_grad", blame="Parameter")
        (p * p).sum().backward()
        expect_tensor(p.grad, [2, 4], "p.grad", blame="Parameter")
    with trying("Parameter(tensor(np.array([1, 2], np.float64))).numpy().dtype"):
        got = mytorch.Parameter(mytorch.tensor(np.array([1, 2], np.float64))).numpy().dtype
        expect_equal(str(got), "float64", "the dtype", "It keeps its tensor's dtype.", "Parameter")


def test_calling_a_module_calls_forward(mytorch):
    with trying("a module whose forward(self, a, b) returns self.w * a + b, with w = [2]"):
        module = module_with(mytorch, lambda m, a, b: m.w * a + b, w=parameter(mytorch, 2.0))
        y = module(mytorch.tensor([3.0]), mytorch.tensor([1.0]))
        expect_tensor(y, [7], "module([3], [1])", blame="Module.__call__")


def test_a_module_finds_its_parameters_at_any_depth(mytorch):
    shown = "a module with a Parameter w, a plain tensor, a number, and a ModuleList called layers"
    with trying(f"{shown},\nwhose two modules each have a module `inner` with a Parameter b"):
        w, *bs = (parameter(mytorch, n) for n in (1.0, 2.0, 3.0))
        layers = [module_with(mytorch, inner=module_with(mytorch, b=b)) for b in bs]
        listed = mytorch.ModuleList(layers)
        plain = mytorch.tensor([4.0], requires_grad=True)
        module = module_with(mytorch, w=w, plain=plain, size=3, layers=listed)
        got = {name: p.item() for name, p in module.named_parameters()}
        expected = {"w": 1, "layers.0.inner.b": 2, "layers.1.inner.b": 3}
        expect_equal(got, expected, "the names and values", blame=NAMES)
        is_same = sorted(map(id, module.parameters())) == sorted(map(id, [w, *bs]))
        expect(
            is_same, "parameters() to give those very objects", "others", "", "Module.parameters"
        )
        expect(list(listed) == layers, "a loop to give the modules", "others", "", "ModuleList")


def test_a_long_list_of_modules_keeps_its_order(mytorch):
    with trying("a loop over a ModuleList of twelve modules"):
        layers = [module_with(mytorch, number=number) for number in range(12)]
        got = [layer.number for layer in mytorch.ModuleList(layers)]
        note = 'If you sort the names, "10" comes before "2".'
        expect_equal(got, list(range(12)), "their order", note, "ModuleList")


def test_a_shared_parameter_is_listed_once(mytorch):
    with trying("a module whose attributes `first` and `second` are the same module"):
        inner = module_with(mytorch, w=parameter(mytorch, 1.0))
        count = len(list(module_with(mytorch, first=inner, second=inner).parameters()))
        expect_equal(count, 1, "the number of parameters", "It would be updated twice.", NAMES)


def test_linear(mytorch):
    def formula(values):
        return np.float64(values["x"]) @ values["weight"].T + values["bias"]

    for shape in [(2, 3), (2, 2, 3), (3,)]:
        inputs = numbers(x=shape, weight=(4, 3), bias=4)
        note = "It acts on the last axis, and y has as many axes as x."
        check_module(mytorch, "Linear(3, 4)", mytorch.Linear(3, 4), formula, inputs, note, "Linear")


def test_linear_starts_with_small_random_weights(mytorch):
    with trying("Linear(400, 10).weight, twice"):
        first, second = (mytorch.Linear(400, 10).weight.numpy() for _ in range(2))
        got = f"numbers from {first.min():.3f} to {first.max():.3f}, of {first.dtype}"
        is_right = -0.0501 < first.min() < -0.04 < 0.04 < first.max() < 0.0501
        is_right &= first.dtype == np.float32
        expect(is_right, "float32 numbers from -0.05 to 0.05", got, blame="Linear")
        expect((first != second).any(), "new numbers each time", "the same", blame="Linear")


def test_cross_entropy(mytorch):
    check_function(
        mytorch,
        "y = cross_entropy(scores, labels)",
        lambda t: mytorch.cross_entropy(t["scores"], t["labels"]),
        lambda v: np.asarray(softmax_with_loss(np.float64(v["scores"]), v["labels"])[1]),
        {**numbers(scores=(2, 3)), "labels": np.array([2, 0], np.int64)},
        blame="cross_entropy",
    )


def test_adam_takes_its_steps(mytorch):
    shown = "Adam([b, a], lr=0.1) on the sum of the squares, where b joins in at the third step"
    with trying(shown, {"a": np.array([1.0, -2.0]), "b": np.array([0.001])}):
        tensors = {"b": parameter(mytorch, 0.001), "a": parameter(mytorch, 1.0, -2.0)}
        state = {name: (np.float64(p.numpy()), 0, 0, 0) for name, p in tensors.items()}
        optimizer = mytorch.Adam(list(tensors.values()), lr=0.1)
        for number, used in enumerate(["a", "a", "ab", "ab"], start=1):
            optimizer.zero_grad()
            expect_equal(tensors["a"].grad, None, "after zero_grad, a.grad", "", "Adam.zero_grad")
            for name in used:
                (tensors[name] * tensors[name]).sum().backward()
                x, m, v, t = state[name]
                m, v, t = 0.9 * m + 0.1 * 2 * x, 0.999 * v + 0.001 * (2 * x) ** 2, t + 1
                change = m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
                state[name] = x - 0.1 * change, m, v, t
            optimizer.step()
            note = "Each parameter counts its own steps, and epsilon is 1e-8."
            for name, p in tensors.items():
                expect_tensor(p, state[name][0], f"after step {number}, {name}", note, "Adam.step")


def test_a_step_between_forward_and_backward_gives_no_wrong_gradient(mytorch):
    with trying("loss = (p * p).sum()\noptimizer.step()\nloss.backward()"):
        p = parameter(mytorch, 3.0)
        optimizer, loss = mytorch.Adam([p], lr=1.0), (p * p).sum()
        p.sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        expect_old_gradient(loss, p, [6], "Adam.step")


def test_adam_may_be_given_an_iterator(mytorch):
    shown = "optimizer = Adam(iter([p]), lr=0.5), where p is [3]"
    with trying(f"{shown}\noptimizer.zero_grad()\np.sum().backward()\noptimizer.step()"):
        p = parameter(mytorch, 3.0)
        optimizer = mytorch.Adam(iter([p]), lr=0.5)
        optimizer.zero_grad()
        p.sum().backward()
        optimizer.step()
        expect_tensor(p, [2.5], "p", "An iterator can be read only once. Make a list.", "Adam")


def test_a_small_network_learns(mytorch):
    points = normal(x=(64, 2))["x"]
    x, labels = mytorch.tensor(points), mytorch.tensor(np.int64(points.prod(axis=1) > 0))
    with trying("Linear(2, 16), tanh, Linear(16, 2) learns whether two numbers have one sign"):
        layers = {"first": mytorch.Linear(2, 16), "second": mytorch.Linear(16, 2)}
        model = module_with(mytorch, lambda m, x: m.second(m.first(x).tanh()), **layers)
        optimizer = mytorch.Adam(model.parameters(), lr=0.1)
        for _ in range(80):
            loss = mytorch.cross_entropy(model(x), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        expect(loss.item() < 0.3, "a loss under 0.3", f"{loss.item():.3f}", blame="Adam.step")
