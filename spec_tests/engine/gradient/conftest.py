"""Fixtures for the tests of this page."""

import pytest

from minicaffe import core


@pytest.fixture
def net():
    return core.Net("net")
