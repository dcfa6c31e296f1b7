"""The parts of Caffe's solvers that Caffe2's optimizers lack.

All of them work in place, through the math functions alone. Not even the gradients' norm leaves
the device, so a training step on a GPU never has to wait.
"""

from minicaffe.context import Buffer
from minicaffe.op import Arg, Arguments, Port, PortableOperator, TensorInfo, operator, same_as_input
from minicaffe.operators.shapes import Infos
from minicaffe.operators.update import EPSILON, KEEPS, Adaptive, update_shape


@operator(
    "WeightDecay",
    inputs=["grad", "param"],
    outputs=["grad"],
    args={
        "decay": Arg(float, "Required: the weight of the penalty."),
        "norm": Arg("L2", "Whether squares or absolute values are penalised.", ("L1", "L2")),
    },
    updates=[(0, 0)],
    shape=same_as_input,
)
class WeightDecay(PortableOperator):
    """grad += decay·param, or with `norm="L1"` decay·sign(param): the gradient of a penalty."""

    def run(self) -> None:
        grad, penalty = self.inputs()
        if self.args.get_str("norm") == "L1":
            param, penalty = penalty, self.scratch("update", grad.shape, grad.dtype)
            self.math.sign(grad.size, param, penalty)
        self.math.axpy(grad.size, self.args.get_float("decay"), penalty, grad)


def clip_shape(args: Arguments, inputs: Infos) -> Infos:
    return [TensorInfo((1,), inputs[0].meta)]


@operator(
    "ClipFactor",
    inputs=[Port("grad", repeated=True)],
    outputs=["factor"],
    args={"threshold": Arg(float, "Required: the largest norm that is left as it is.", least=0)},
    shape=clip_shape,
)
class ClipFactor(PortableOperator):
    """factor = min(1, threshold / norm), where norm is the L2 norm of all the inputs together."""

    def run(self) -> None:
        math, factor = self.math, self.output(0)
        norm = self.scratch("norm", (1,), factor.dtype)
        math.set(1, 1e-30, norm)  # not 0, which might then be divided by 0
        for grad in self.inputs():
            math.gemv(False, 1, grad.size, 1, grad, grad, 1, norm)  # `dot` would wait
        math.sqrt(1, norm, norm)
        math.set(1, self.args.get_float("threshold"), factor)
        math.maximum(1, norm, factor, norm)
        math.div(1, factor, norm, factor)


@operator(
    "RMSPropUpdate",
    inputs=["param", "mean_square", "grad", "lr"],
    outputs=["param", "mean_square"],
    args={"decay": Arg(0.99, KEEPS), "epsilon": Arg(1e-8, EPSILON)},
    updates=[(0, 0), (1, 1)],
    shape=update_shape,
)
class RMSPropUpdate(Adaptive):
    """param += lr·grad / (√mean_square + epsilon), once grad² is in the mean. lr is negative."""

    def run(self) -> None:
        grad, lr, decay = self.input(2), self.input(3), self.args.get_float("decay")
        mean_square = self.blend(1, decay, self.squared(grad), 1 - decay)
        self.descend(lr, grad, mean_square)


@operator(
    "AdaDeltaUpdate",
    inputs=["param", "grad_square", "step_square", "grad", "lr"],
    outputs=["param", "grad_square", "step_square"],
    args={"decay": Arg(0.95, KEEPS), "epsilon": Arg(1e-8, EPSILON)},
    updates=[(0, 0), (1, 1), (2, 2)],
    shape=update_shape,
)
class AdaDeltaUpdate(Adaptive):
    """param += lr·step, where step = grad·√((step_square + ε) / (grad_square + ε)).

    The two are moving averages: of grad² up to this step, and of step² up to the last one. lr is
    negative.
    """

    def run(self) -> None:
        param, grad_square, step_square, grad, lr = self.inputs()
        math, count, decay = self.math, param.size, self.args.get_float("decay")
        math.axpby(count, 1 - decay, self.squared(grad), decay, grad_square)
        step = self.plus_epsilon(step_square, "update")
        math.div(count, step, self.plus_epsilon(grad_square, "step"), step)
        math.sqrt(count, step, step)
        math.mul(count, grad, step, step)
        math.axpby(count, 1 - decay, self.squared(step), decay, step_square)
        math.axpy(count, lr, step, param)

    def plus_epsilon(self, x: Buffer, name: str) -> Buffer:
        """Return x + ε, in the working space of that name."""
        result = self.scratch(name, x.shape, x.dtype)
        self.math.copy(x.size, x, result)
        self.math.add_scalar(x.size, self.args.get_float("epsilon"), result)
        return result
