"""Run pytest with `--device cuda`, on the mock."""

import sys

import pytest

from spec_tests.cuda.mock import install

install()
sys.exit(pytest.main(["--device", "cuda", *sys.argv[1:]]))
