"""Scalings and weighted sums. The math functions do these directly, on any device."""

from minicaffe.errors import OperatorError
from minicaffe.gradient import ForwardOp, gradient_of
from minicaffe.op import Arg, Arguments, Port, PortableOperator, make_op, operator, same_as_input
from minicaffe.operators.backward import backward_of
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


def weighted_sum_shape(args: Arguments, inputs: Infos) -> Infos:
    if len(inputs) % 2:
        raise OperatorError("The inputs come in pairs: a tensor, then its weight.")
    for weight in inputs[1::2]:
        expect_size(weight, 1, ", as it is a weight")
    return same_as_input(args, inputs[::2])


@operator(
    "WeightedSum",
    inputs=[Port("X", repeated=True), Port("weight", "factor", repeated=True)],
    outputs=["Y"],
    args={"grad_on_w": Arg(False, "Whether the weights get gradients too.")},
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


@backward_of("WeightedSum", "dY X weight -> dX", weighted_sum_gradient_shape, in_place={(0, 0)})
class WeightedSumGradient(PortableOperator):
    """dXᵢ = wᵢ·dY, and dwᵢ is the dot product of Xᵢ and dY."""

    def run(self) -> None:
        dy, *pairs = self.inputs()
        count, outputs = len(pairs) // 2, self.outputs()
        for x, dw in zip(pairs[::2], outputs[count:], strict=False):
            self.math.gemv(False, 1, dy.size, 1, x, dy, 0, dw)
        for index in reversed(range(count)):  # dX₀ comes last, since it may be dY
            self.math.scale(dy.size, pairs[2 * index + 1], dy, outputs[index])
