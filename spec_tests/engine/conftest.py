"""Fixtures for the tests of minicaffe's own classes."""

import pytest

import minicaffe
from minicaffe import core, typemeta
from minicaffe.blob import BlobStore
from minicaffe.context import create_context
from minicaffe.gradient import GRADIENT_MAKERS
from minicaffe.model_helper import ModelHelper
from minicaffe.net import NET_TYPES
from minicaffe.op import (
    FAST_OPERATORS,
    OPERATORS,
    Operator,
    create_operator,
    make_op,
    operator,
    same_as_input,
)
from minicaffe.schema import SCHEMAS
from spec_tests.harness.running import floats


@pytest.fixture
def context(device_option):
    """A context for the device that --device names."""
    return create_context(device_option)


@pytest.fixture
def own_types(monkeypatch):
    """Let a test register element types, and forget them afterwards."""
    monkeypatch.setattr(typemeta, "ALL_TYPES", list(typemeta.ALL_TYPES))
    monkeypatch.setattr(typemeta, "_BY_TYPE", dict(typemeta._BY_TYPE))


@pytest.fixture
def own_operators():
    """Let a test register operators whose names start with "My", and forget them afterwards."""
    yield
    for registry in (
        SCHEMAS,
        GRADIENT_MAKERS,
        NET_TYPES,
        *FAST_OPERATORS.values(),
        *OPERATORS.values(),
    ):
        for key in registry.Keys():
            if key.startswith("My"):
                registry.discard(key)


@pytest.fixture
def net():
    return core.Net("net")


@pytest.fixture
def model():
    return ModelHelper(name="model")


@pytest.fixture(params=[True, False], ids=["tuned", "plain"])
def on_both_paths(request, monkeypatch):
    monkeypatch.setattr(minicaffe.op, "fast_paths", request.param)


@pytest.fixture
def store():
    store = BlobStore()
    store.FeedBlob("x", floats(1, 2))
    return store


@pytest.fixture
def create(store):
    """Register an operator from its body, and create it, reading x and writing y."""

    def create(body, name="MyOp", inputs=("X",), shape=same_as_input, **schema):
        cls = type(name, (Operator,), {"run": body})
        operator(name, inputs=inputs, outputs=["Y"], shape=shape, **schema)(cls)
        return create_operator(make_op(name, ["x"], ["y"]), store)

    return create


@pytest.fixture
def plain_operators(monkeypatch):
    """The shared tests take the default, tuned operators. These take the ones that are taught."""
    monkeypatch.setattr(minicaffe.op, "fast_paths", False)


@pytest.fixture
def seeded():
    minicaffe.seed(1)
