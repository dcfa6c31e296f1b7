"""Chapter 5: Registry. The checker imports that module alone, as the whole package relies on it."""

import pytest

from minicaffe.errors import RegistryError
from minicaffe.registry import Registry
from spec_tests.course.chapters.expecting import expect, raises


@pytest.mark.spec("REG-1")
class TestRegistryRegister:
    def test_an_entry_can_be_found_again(self):
        shapes = Registry("shape")
        shapes.Register("Square", 4)
        shapes.Register("Rhombus", 4)
        expect(shapes.Keys(), ["Rhombus", "Square"])
        expect(shapes.Get("Square"), 4)

    @pytest.mark.parametrize("first", [4, 0, None])
    def test_a_taken_key_is_refused_and_the_first_entry_stays(self, first):
        shapes = Registry("shape")
        shapes.Register("Square", first)
        with raises(RegistryError, "Square"):
            shapes.Register("Square", 5)
        expect(shapes.Get("Square"), first)


@pytest.mark.spec("REG-2")
class TestRegistryGet:
    def test_each_key_gives_its_entry(self):
        shapes = Registry("shape")
        shapes.Register("Square", 4)
        shapes.Register("Circle", 0)
        shapes.Register("Blur", None)
        expect((shapes.Get("Square"), shapes.Get("Circle"), shapes.Get("Blur")), (4, 0, None))

    def test_a_missing_key_is_refused_with_the_kind_the_key_and_near_keys(self):
        shapes = Registry("shape")
        shapes.Register("Square", 4)
        with raises(RegistryError, "shape", "Sqaure", "Square"):
            shapes.Get("Sqaure")


@pytest.mark.spec("REG-1")
class TestRegistryDecorator:
    def test_a_decorator_registers_what_it_is_given_and_returns_it(self):
        functions = Registry("function")
        decorate = functions.entry("length")
        expect(functions.Keys(), [])
        expect(decorate(len), len)
        expect(functions.Get("length"), len)

    def test_decorators_stack(self):
        functions = Registry("function")
        big, large = functions.entry("big"), functions.entry("large")
        big(large(max))
        expect(functions.Keys(), ["big", "large"])
        expect((functions.Get("big"), functions.Get("large")), (max, max))

    def test_a_taken_key_is_refused_here_too(self):
        functions = Registry("function")
        functions.Register("length", len)
        with raises(RegistryError):
            functions.entry("length")(abs)
