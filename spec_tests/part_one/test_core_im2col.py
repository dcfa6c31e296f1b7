"""Stage 12: convolution leaves its arithmetic to numpy."""

import pytest

from spec_tests.part_one.counting import check_work
from spec_tests.part_one.driving import create
from spec_tests.part_one.expecting import trying
from spec_tests.part_one.formulas import step

pytestmark = pytest.mark.spec("CORE-12")


def test_convolution_has_no_long_python_loop(fw):
    for window in ({}, {"stride": 2, "pad": 1}):
        conv = step("Conv", "x w b", "y", kernel=5, **window)
        shapes = {"x": (32, 3, 24, 24), "w": (16, 3, 5, 5), "b": 16}
        small = {"x": (1, 1, 5, 5), "w": (1, 1, 5, 5), "b": 1}
        with trying(f"{conv} and its backward step,\nfor x of shape {shapes['x']} and 16 filters"):
            check_work(fw, create(fw, conv), small, shapes)
