"""Scalings, weighted sums and powers. The math functions do these directly, on any device."""

from minicaffe.errors import OperatorError
from minicaffe.gradient import ForwardOp, gradient_of
from minicaffe.op import Arg, Arguments, Port, PortableOperator, make_op, operator, same_as_input
from minicaffe.operators.shapes import Infos, expect_dims, expect_size
from minicaffe.proto.caffe2_pb2 import OperatorDef


@operator(
    "Scale",
    inputs=["X"],
    outputs=["Y"],
    args={"scale": Arg(1.0, "The factor.")},
    in_place={(0, 0)},
    shape=same_as_input,
)
class Scale(PortableOperator):
    """Y = scale·X."""

    def run(self) -> None:
        x = self.input(0)
        self.math.scale(x.size, self.args.get_float("scale"), x, self.output(0))


@gradient_of("Scale")
def scale_gradient(op: ForwardOp) -> list[OperatorDef]:
    """dX = scale·dY, which is another Scale."""
    scale = op.args.get_float("scale")
    return [make_op("Scale", [op.output_grad(0)], [op.input_grad(0)], scale=scale)]


PAIRS = [Port("X", repeated=True), Port("weight", "factor", repeated=True)]
ON_WEIGHTS = {"grad_on_w": Arg(False, "Whether the weights get gradients too.")}


def weighted_sum_shape(args: Arguments, inputs: Infos) -> Infos:
    if len(inputs) % 2:
        raise OperatorError("The inputs come in pairs: a tensor, then its weight.")
    for weight in inputs[1::2]:
        expect_size(weight, 1, ", as it is a weight")
    return same_as_input(args, inputs[::2])


@operator(
    "WeightedSum",
    inputs=PAIRS,
    outputs=["Y"],
    args=ON_WEIGHTS,
    in_place={(0, 0)},
    shape=weighted_sum_shape,
)
class WeightedSum(PortableOperator):
    """Y = w₀·X₀ + w₁·X₁ + …, from the inputs X₀, w₀, X₁, w₁, …

    Plain gradient descent is WeightedSum(param, 1, gradient, -rate) -> param.
    """

    def run(self) -> None:
        inputs, y = self.inputs(), self.output(0)
        self.math.scale(y.size, inputs[1], inputs[0], y)
        for x, weight in zip(inputs[2::2], inputs[3::2], strict=True):
            self.math.axpy(y.size, weight, x, y)


@gradient_of("WeightedSum")
def weighted_sum_gradient(op: ForwardOp) -> list[OperatorDef]:
    """WeightedSumGradient(dY, X₀, w₀, …) -> dX₀, …, and then dw₀, … if they were asked for."""
    on_weights = op.args.get_bool("grad_on_w")
    tensors, weights = range(0, op.num_inputs, 2), range(1, op.num_inputs, 2)
    inputs = [op.output_grad(0)]
    for x, weight in zip(tensors, weights, strict=False):
        inputs += [op.input(x) if on_weights else op.input_for_shape(x), op.input(weight)]
    outputs = [op.input_grad(index) for index in [*tensors, *(weights if on_weights else [])]]
    return [make_op("WeightedSumGradient", inputs, outputs)]


def weighted_sum_gradient_shape(args: Arguments, inputs: Infos) -> Infos:
    dy, *pairs = inputs
    expect_dims(dy, weighted_sum_shape(args, pairs)[0].dims)
    return [*pairs[::2], *pairs[1::2]]


@operator(
    "WeightedSumGradient",
    inputs=["dY", *PAIRS],
    outputs=[Port("gradient", repeated=True)],
    args=ON_WEIGHTS,
    shape=weighted_sum_gradient_shape,
    in_place={(0, 0)},
)
class WeightedSumGradient(PortableOperator):
    """dXᵢ = wᵢ·dY, and dwᵢ is the dot product of Xᵢ and dY."""

    def run(self) -> None:
        dy, *pairs = self.inputs()
        count, outputs = len(pairs) // 2, self.outputs()
        for x, dw in zip(pairs[::2], outputs[count:], strict=False):
            self.math.gemv(False, 1, dy.size, 1, x, dy, 0, dw)
        for index in reversed(range(count)):  # dX₀ comes last, since it may be dY
            self.math.scale(dy.size, pairs[2 * index + 1], dy, outputs[index])


POWER_ARGS = {
    "power": Arg(1.0, "The exponent."),
    "scale": Arg(1.0, "What X is multiplied by first."),
    "shift": Arg(0.0, "What is added to that."),
}


@operator(
    "Power", inputs=["X"], outputs=["Y"], args=POWER_ARGS, in_place={(0, 0)}, shape=same_as_input
)
class Power(PortableOperator):
    """Y = (scale·X + shift) to the `power`."""

    def run(self) -> None:
        x, y = self.input(0), self.output(0)
        self.math.scale(x.size, self.args.get_float("scale"), x, y)
        self.math.add_scalar(y.size, self.args.get_float("shift"), y)
        if self.args.get_float("power") != 1:
            self.math.powx(y.size, y, self.args.get_float("power"), y)


@gradient_of("Power")
def power_gradient(op: ForwardOp) -> list[OperatorDef]:
    """PowerGradient(X, dY) -> dX; or a Scale, where the slope is the same for every X."""
    slope = op.args.get_float("power") * op.args.get_float("scale")
    if op.args.get_float("power") == 1 or slope == 0:
        return [make_op("Scale", [op.output_grad(0)], [op.input_grad(0)], scale=slope)]
    return [make_op("PowerGradient", [op.input(0), op.output_grad(0)], [op.input_grad(0)])]


@operator("PowerGradient", inputs=["X", "dY"], outputs=["dX"], args=POWER_ARGS, shape=same_as_input)
class PowerGradient(PortableOperator):
    """dX = dY·power·scale·(scale·X + shift) to the (power - 1)."""

    def run(self) -> None:
        (x, dy), dx = self.inputs(), self.output(0)
        power, scale = self.args.get_float("power"), self.args.get_float("scale")
        self.math.scale(x.size, scale, x, dx)
        self.math.add_scalar(dx.size, self.args.get_float("shift"), dx)
        self.math.powx(dx.size, dx, power - 1, dx)
        self.math.mul(dx.size, dx, dy, dx)
        self.math.scal(dx.size, power * scale, dx)
