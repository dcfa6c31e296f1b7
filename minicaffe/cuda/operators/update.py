"""A tuned stand-in for the commonest update.

The plain MomentumSGDUpdate runs on a GPU as it is, in five launches. In a small net those would be
half of all the launches of a step, and it is launching that takes such a step's time.
"""

from minicaffe.cuda.operators.base import CUDAOperator
from minicaffe.op import FAST_OPERATORS


@FAST_OPERATORS["CUDA"].entry("MomentumSGDUpdate")
class MomentumSGDUpdate(CUDAOperator):
    file = "update.cu"

    def setup(self) -> None:
        self.rule = (self.args.get_float("momentum"), self.args.get_bool("nesterov"))

    def run(self) -> None:
        inputs = self.inputs()
        self.kernel("momentum_update")(inputs[0].size, *self.rule, *inputs, *self.outputs())
