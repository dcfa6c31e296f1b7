"""Registry: from names to implementations."""

import pytest

from minicaffe.errors import RegistryError
from minicaffe.gradient import GRADIENT_MAKERS
from minicaffe.op import OPERATORS, create_operator, implements, make_op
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
    assert {type(table) for table in tables} == {Registry}


@pytest.mark.spec("REG-1", "OP-6")
@pytest.mark.usefixtures("own_operators")
def test_an_operator_s_name_is_taken_once(create):
    with refused('"Relu"', "already", error=RegistryError):
        create(negate, "Relu")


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
