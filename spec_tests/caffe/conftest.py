"""Caffe's mode is one setting for the whole process, so no test may leave it changed."""

import pytest

from minicaffe.caffe import mode


@pytest.fixture(autouse=True)
def unchosen_mode(monkeypatch):
    monkeypatch.setattr(mode, "_use_gpu", None)
