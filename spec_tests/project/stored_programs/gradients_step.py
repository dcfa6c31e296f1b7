"""Ask for the backward step of three operators."""

from minicaffe import core
from minicaffe.op import describe

for op in (
    core.CreateOperator("Relu", "x", "y"),
    core.CreateOperator("FC", ["x", "w", "b"], "y"),
    core.CreateOperator("Sum", ["a", "b"], "y"),
):
    step = core.GetGradientForOp(op, ["y_grad"])
    print(describe(op))
    print("  operators:", [describe(gradient_op) for gradient_op in step.ops])
    print("  gradients:", {name: g.dense for name, g in zip(op.input, step.g_input, strict=True)})
