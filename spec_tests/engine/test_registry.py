"""Registry: from names to implementations."""

import pytest

from minicaffe.errors import RegistryError
from minicaffe.registry import Registry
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
