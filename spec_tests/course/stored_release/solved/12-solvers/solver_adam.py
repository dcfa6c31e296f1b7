"""Adam

The inputs are param, mean, squares, gradient, rate and iter, and the outputs are the first three.

    mean    = beta1·mean    + (1 - beta1)·gradient
    squares = beta2·squares + (1 - beta2)·gradient²

and then the step in the docstring. It adds, where momentum subtracted: as in Caffe2, this operator
is given a negative rate, so adding goes downhill. Three helpers do the arithmetic through self.math:

    self.blend(i, keep, term, weight)    output i = keep·(input i) + weight·term; returns output i
    self.squared(gradient)               returns gradient², in working space
    self.descend(rate, direction, squares, factor)
                                         param += rate·factor·direction / (√squares + epsilon)
    self.input(i)                        one input; self.input(5).item() is the counter as an int
    self.args.get_float("beta1"), self.args.get_float("beta2")

Check:  python -m exercises check solver-adam
Stuck:  python -m exercises hint solver-adam
"""

import math
import numpy as np


class Adam:  # Your methods go into the real class, which has the rest.
    """param += rate·correction·mean / (√squares + epsilon).

    `mean` and `squares` are moving averages of the gradient and of its square, which keep beta1 and
    beta2 of their old values. They start at 0, and correction = √(1 - beta2^t) / (1 - beta1^t)
    makes up for that, where t = iter + 1.
    """

    def run(self) -> None:
        gradient, rate, t = self.input(3), self.input(4), np.asarray(self.input(5)).item() + 1
        beta1, beta2 = self.args.get_float("beta1"), self.args.get_float("beta2")
        mean = self.blend(1, beta1, gradient, 1 - beta1)
        squares = self.blend(2, beta2, self.squared(gradient), 1 - beta2)
        self.descend(rate, mean, squares, math.sqrt(1 - beta2**t) / (1 - beta1**t))
