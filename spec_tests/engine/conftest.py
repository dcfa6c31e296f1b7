"""Fixtures for the tests of minicaffe's own classes."""

import pytest

from minicaffe import typemeta
from minicaffe.context import create_context
from minicaffe.gradient import GRADIENT_MAKERS
from minicaffe.net import NET_TYPES
from minicaffe.op import FAST_OPERATORS, OPERATORS
from minicaffe.schema import SCHEMAS


@pytest.fixture
def context(device_option):
    """A context for the device that --device names."""
    return create_context(device_option)


@pytest.fixture
def own_types(monkeypatch):
    """Let a test register element types, and forget them afterwards."""
    monkeypatch.setattr(typemeta, "_ALL", list(typemeta._ALL))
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
                del registry._entries[key]
