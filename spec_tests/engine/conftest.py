"""Fixtures for the tests of minicaffe's own classes."""

import pytest

from minicaffe import typemeta
from minicaffe.context import create_context


@pytest.fixture
def context(device_option):
    """A context for the device that --device names."""
    return create_context(device_option)


@pytest.fixture
def own_types(monkeypatch):
    """Let a test register element types, and forget them afterwards."""
    monkeypatch.setattr(typemeta, "_ALL", list(typemeta._ALL))
    monkeypatch.setattr(typemeta, "_BY_TYPE", dict(typemeta._BY_TYPE))
