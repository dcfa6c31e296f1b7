"""Plain gradient descent

SGD needs no operator of its own: it is WeightedSum(param, 1, gradient, -rate) -> param.

The inputs are one or more pairs: a tensor, and the number w to multiply it by. Each w is a buffer of
one element, which the math functions take as their alpha. Y either holds old numbers, or is the very
same buffer as X₀. (`grad_on_w` does not concern this function.)

    self.inputs()                      the list [X₀, w₀, X₁, w₁, ...]
    self.output(0)                     Y; its .size is n
    self.math.scale(n, alpha, X, Y)    Y = alpha·X
    self.math.axpy(n, alpha, X, Y)     Y = alpha·X + Y

Check:  python -m exercises check solver-sgd
Stuck:  python -m exercises hint solver-sgd
"""

class WeightedSum:  # Your methods go into the real class, which has the rest.
    """Y = w₀·X₀ + w₁·X₁ + …, from the inputs X₀, w₀, X₁, w₁, …

    Plain gradient descent is WeightedSum(param, 1, gradient, -rate) -> param. The weights are
    constants to the backward pass, unless `grad_on_w` is set.
    """

    def run(self) -> None:
        inputs, y = self.inputs(), self.output(0)
        self.math.scale(y.size, inputs[1], inputs[0], y)
        for x, weight in zip(inputs[2::2], inputs[3::2], strict=True):
            self.math.axpy(y.size, weight, x, y)
