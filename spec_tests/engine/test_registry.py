"""Registry: from names to implementations."""

import subprocess
import sys

import pytest

from minicaffe.errors import RegistryError
from minicaffe.gradient import GRADIENT_MAKERS, gradient_of, stops_gradient
from minicaffe.op import (
    FAST_OPERATORS,
    OPERATORS,
    Operator,
    PortableOperator,
    create_operator,
    implements,
    make_op,
    operator,
    same_as_input,
)
from minicaffe.registry import Registry, is_built_in
from minicaffe.schema import SCHEMAS, OperatorRegistry
from spec_tests.engine.helpers import negate
from spec_tests.harness.running import refused


@pytest.fixture
def animals():
    registry = Registry("animal")
    registry.Register("Zebra", 1)
    registry.Register("Badger", 2)
    return registry


@pytest.mark.spec("REG-1")
def test_what_is_registered_can_be_found(animals):
    assert (animals.Get("Zebra"), animals.Get("Badger")) == (1, 2)
    assert (animals.Has("Zebra"), animals.Has("zebra")) == (True, False)
    assert ("Zebra" in animals, "Yak" in animals) == (True, False)


@pytest.mark.spec("REG-1")
def test_keys_are_listed_in_order(animals):
    assert animals.Keys() == list(animals) == ["Badger", "Zebra"]


@pytest.mark.spec("REG-1")
def test_registries_share_nothing(animals):
    assert Registry("plant").Keys() == []


@pytest.mark.spec("REG-1")
def test_a_key_registered_twice_is_an_error_and_the_first_stays(animals):
    with refused("animal", '"Zebra"', "already", error=RegistryError):
        animals.Register("Zebra", 3)
    assert animals.Get("Zebra") == 1


@pytest.mark.spec("REG-1")
def test_the_decorator_registers_and_returns_what_it_decorates(animals):
    assert animals.entry("Yak")(len) is len
    assert animals.Get("Yak") is len


@pytest.mark.spec("REG-2")
@pytest.mark.parametrize("key", ["Zebar", "ZEBRA"])
def test_a_missing_key_is_an_error_that_offers_the_nearest(animals, key):
    with refused("animal", f'"{key}"', '"Zebra"', error=RegistryError) as caught:
        animals.Get(key)
    assert "Badger" not in str(caught.value)


@pytest.mark.spec("REG-2")
def test_nothing_is_offered_when_nothing_is_near(animals):
    with refused('"Yak"', error=RegistryError) as caught:
        animals.Get("Yak")
    assert "Did you mean" not in str(caught.value)


@pytest.mark.spec("REG-1")
@pytest.mark.usefixtures("own_operators")
def test_one_class_serves_every_table():
    tables = [SCHEMAS, GRADIENT_MAKERS, OPERATORS["CPU"], OPERATORS["CUDA"]]
    assert all(isinstance(table, Registry) for table in tables)


@pytest.mark.spec("REG-1", "REG-2")
@pytest.mark.usefixtures("own_operators")
def test_a_numpy_operator_is_on_the_cpu_until_another_device_implements_it(create):
    cls = type(create(negate))
    with refused("CUDA", '"MyOp"', error=RegistryError):
        OPERATORS["CUDA"].Get("MyOp")
    assert implements("MyOp", "CUDA")(cls) is cls is OPERATORS["CUDA"].Get("MyOp")
    with refused('"MyTypo"', error=RegistryError):
        implements("MyTypo", "CUDA")(cls)


@pytest.mark.spec("REG-2")
@pytest.mark.usefixtures("own_operators")
def test_an_unknown_operator_is_refused_with_the_device_and_near_names(store):
    with refused("CPU", '"Sigmod"', '"Sigmoid"', error=RegistryError):
        create_operator(make_op("Sigmod", ["x"], ["y"]), store)


@pytest.mark.spec("REG-1")
@pytest.mark.usefixtures("own_operators")
def test_defining_your_operator_again_replaces_it_and_keeps_its_gradient(create, store):
    class Portable(PortableOperator):
        def run(self):
            self.math.copy(2, self.input(0), self.output(0))

    operator("MyOp", inputs=["X"], outputs=["Y"], shape=same_as_input)(Portable)
    stops_gradient("MyOp")
    maker = gradient_of("MyOp")(lambda op: [])
    earlier = create_operator(make_op("MyOp", ["x"], ["y"]), store)
    FAST_OPERATORS["CPU"].Register("MyOp", Portable)
    create(negate).Run()
    assert store.FetchBlob("y").tolist() == [-1, -2]
    assert "MyOp" not in OPERATORS["CUDA"]
    assert GRADIENT_MAKERS.Get("MyOp") is maker
    earlier.Run()
    assert store.FetchBlob("y").tolist() == [1, 2]


@pytest.mark.spec("REG-1")
def test_replace_takes_a_key_whether_or_not_it_is_taken(animals):
    animals.Replace("Zebra", 3)
    animals.Replace("Yak", 4)
    assert [animals.Get(key) for key in animals] == [2, 4, 3]


@pytest.mark.spec("REG-1")
def test_only_the_package_s_own_functions_are_built_in():
    assert is_built_in(Registry.Get)
    assert not any(map(is_built_in, [negate, len, eval("lambda: 0", {}), [].append]))


@pytest.fixture
def relu_restored():
    """Let a test replace Relu, and put ours back afterwards."""
    ours = [(table, table.Get("Relu")) for table in OperatorRegistry.every if "Relu" in table]
    yield
    for table in OperatorRegistry.every:
        table.discard("Relu")
    for table, entry in ours:
        table.Register("Relu", entry)


@pytest.mark.spec("REG-1")
@pytest.mark.usefixtures("relu_restored")
def test_your_operator_replaces_a_built_in_one_and_all_that_was_written_for_that(create, store):
    earlier = create_operator(make_op("Relu", ["x"], ["z"]), store)
    create(negate, "Relu").Run()
    earlier.Run()
    assert (store.FetchBlob("y").tolist(), store.FetchBlob("z").tolist()) == ([-1, -2], [1, 2])
    holders = {table for table in OperatorRegistry.every if "Relu" in table}
    assert holders == {SCHEMAS, OPERATORS["CPU"]}


@pytest.mark.spec("REG-1")
@pytest.mark.usefixtures("relu_restored")
def test_your_gradient_or_class_replaces_that_of_a_built_in_operator(store):
    assert gradient_of("Relu")(len) is GRADIENT_MAKERS.Get("Relu")
    assert "Relu" in FAST_OPERATORS["CPU"]
    implements("Relu", "CPU")(type("Mine", (Operator,), {"run": negate}))
    create_operator(make_op("Relu", ["x"], ["y"]), store).Run()
    assert "Relu" not in FAST_OPERATORS["CPU"]
    assert store.FetchBlob("y").tolist() == [-1, -2]


@pytest.mark.spec("REG-1")
@pytest.mark.usefixtures("own_operators")
def test_one_of_our_classes_does_not_implement_your_operator(create):
    ours, yours = OPERATORS["CPU"].Get("Tanh"), type(create(negate))
    assert implements("MyOp", "CPU")(ours) is ours
    assert OPERATORS["CPU"].Get("MyOp") is yours


OWN_OPERATORS = """
import numpy as np
from minicaffe import core, workspace
from minicaffe.op import FAST_OPERATORS, OPERATORS, Operator, operator, same_as_input

@operator("Conv", inputs=["X"], outputs=["Y"], shape=same_as_input)
@operator("Exp", inputs=["X"], outputs=["Y"], shape=same_as_input)
class Exp(Operator):
    def run(self):
        self.output(0)[...] = 10 ** self.input(0)

import minicaffe.cuda
from minicaffe.export.graph import TABLE
workspace.FeedBlob("x", np.float32([2]))
workspace.RunOperatorOnce(core.CreateOperator("Exp", "x", "y"))
print(*workspace.FetchBlob("y"), "Exp" in OPERATORS["CUDA"], "Conv" in FAST_OPERATORS["CUDA"])
print("Exp" in TABLE, "Log" in TABLE, "Log" in OPERATORS["CUDA"])
"""


@pytest.mark.spec("REG-1")
def test_our_kernels_and_onnx_forms_that_load_later_leave_your_operator_alone():
    printed = subprocess.check_output([sys.executable, "-c", OWN_OPERATORS], text=True)
    assert printed.split() == ["100.0", "False", "False", "False", "True", "True"]
