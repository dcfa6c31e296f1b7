"""Activations and dropout on a GPU."""

from minicaffe.cuda.operators.base import CUDAOperator
from minicaffe.op import implements
from minicaffe.typemeta import BOOL

KERNELS = {
    "Relu": "relu",
    "ReluGradient": "relu_gradient",
    "Sigmoid": "sigmoid",
    "SigmoidGradient": "sigmoid_gradient",
    "Tanh": "hyperbolic_tangent",
    "TanhGradient": "hyperbolic_tangent_gradient",
}


class Activation(CUDAOperator):
    """One kernel, which takes the size, the operator's inputs and its output."""

    file = "activations.cu"

    def setup(self) -> None:
        self.launch = self.kernel(KERNELS[self.definition.type])

    def run(self) -> None:
        inputs = self.inputs()
        self.launch(inputs[0].size, *inputs, self.output(0))


for operator_name in KERNELS:
    implements(operator_name, "CUDA")(Activation)


@implements("Dropout", "CUDA")
class Dropout(CUDAOperator):
    file = "activations.cu"

    def run(self) -> None:
        x, y = self.input(0), self.output(0)
        mask = self.output(1) if len(self.output_blobs) > 1 else self.scratch("mask", x.shape, BOOL)
        if self.args.get_bool("is_test"):
            self.math.set(mask.size, True, mask)
            self.math.copy(x.size, x, y)
            return
        kept = 1 - self.args.get_float("ratio")
        self.math.rng_bernoulli(mask.size, kept, mask, self.context.rng)
        self.kernel("apply_mask")(x.size, kept, x, mask, y)


@implements("DropoutGrad", "CUDA")
class DropoutGrad(CUDAOperator):
    file = "activations.cu"

    def run(self) -> None:
        dy, dx = self.input(0), self.output(0)
        if self.args.get_bool("is_test"):
            self.math.copy(dy.size, dy, dx)
            return
        self.kernel("apply_mask")(dy.size, 1 - self.args.get_float("ratio"), dy, self.input(1), dx)
