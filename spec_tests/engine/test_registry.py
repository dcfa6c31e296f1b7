"""Registry: from names to implementations."""

import subprocess
import sys

import pytest

from minicaffe._support.definitions import built_ins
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
from minicaffe.registry import Registry
from minicaffe.schema import SCHEMAS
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
@pytest.mark.usefixtures("own_operators")
def test_the_first_release_s_operators_keep_their_class_and_gradient(create):
    before = OPERATORS["CPU"].Get("Relu"), GRADIENT_MAKERS.Get("Relu"), FAST_OPERATORS["CPU"].Keys()
    for attempt in (
        lambda: create(negate, "Relu"),
        lambda: gradient_of("Relu")(lambda op: []),
        lambda: implements("Relu", "CPU")(Operator),
    ):
        with refused('"Relu"', "already", error=RegistryError):
            attempt()
    assert before == (
        OPERATORS["CPU"].Get("Relu"),
        GRADIENT_MAKERS.Get("Relu"),
        FAST_OPERATORS["CPU"].Keys(),
    )


@pytest.mark.spec("REG-1")
@pytest.mark.parametrize("gpu_loaded_first", [False, True])
@pytest.mark.parametrize("own_gradient", [None, "before", "after"])
@pytest.mark.usefixtures("own_operators")
def test_your_operator_replaces_a_later_built_in_on_every_device(
    create, store, gpu_loaded_first, own_gradient
):
    name = f"MyLater{gpu_loaded_first}{own_gradient}"

    def load_gpu():
        with built_ins():
            implements(name, "CUDA")(Operator)

    with built_ins():
        create(lambda self: None, name)
        gradient_of(name)(lambda op: [])
    if gpu_loaded_first:
        load_gpu()
    if own_gradient == "before":
        gradient_of(name)(len)
    create(negate, name).Run()
    if own_gradient == "after":
        gradient_of(name)(len)
    if not gpu_loaded_first:
        load_gpu()
    assert store.FetchBlob("y").tolist() == [-1, -2]
    assert name not in OPERATORS["CUDA"]
    assert (GRADIENT_MAKERS.Get(name) if name in GRADIENT_MAKERS else None) is (
        own_gradient and len
    )


OWN_EXP = """
import numpy as np
from minicaffe import core, workspace
from minicaffe.op import OPERATORS, Operator, operator, same_as_input

@operator("Exp", inputs=["X"], outputs=["Y"], shape=same_as_input)
class Exp(Operator):
    def run(self):
        self.output(0)[...] = 10 ** self.input(0)

import minicaffe.cuda
workspace.FeedBlob("x", np.float32([2]))
workspace.RunOperatorOnce(core.CreateOperator("Exp", "x", "y"))
print(*workspace.FetchBlob("y"), "Exp" in OPERATORS["CUDA"], "Log" in OPERATORS["CUDA"])
"""


@pytest.mark.spec("REG-1")
def test_a_program_with_an_exp_of_its_own_keeps_it():
    printed = subprocess.check_output([sys.executable, "-c", OWN_EXP], text=True)
    assert printed.split() == ["100.0", "False", "True"]
