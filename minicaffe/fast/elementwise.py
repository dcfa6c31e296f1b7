"""Relu, by the numpy function that is quickest at it."""

import numpy as np

from minicaffe.op import FAST_OPERATORS
from minicaffe.operators.activation import Relu


@FAST_OPERATORS["CPU"].entry("Relu")
class FastRelu(Relu):
    """numpy's `maximum` uses vector instructions for two arrays only; `clip` for numbers too."""

    def run(self) -> None:
        self.input(0).clip(0, np.inf, out=self.output(0))
