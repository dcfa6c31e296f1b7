"""Fixtures for the tests of this page."""

import pytest


@pytest.fixture
def path(tmp_path):
    return tmp_path / "数据 file"
