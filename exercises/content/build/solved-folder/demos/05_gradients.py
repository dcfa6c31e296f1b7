"""Print each backward step, check it, and see how the check depends on the step size."""

import mycaffe
import numpy as np

random = np.random.default_rng(5)
x, w, b = (random.normal(size=shape).astype(np.float32) for shape in [(2, 3), (4, 3), (4,)])
sigmoid = mycaffe.CreateOperator("Sigmoid", "x", "y")

for op, inputs in [
    (mycaffe.CreateOperator("Relu", "x", "y"), [x]),
    (sigmoid, [x]),
    (mycaffe.CreateOperator("Mul", ["a", "b"], "y"), [x, x + 1]),
    (mycaffe.CreateOperator("FC", ["x", "w", "b"], "y"), [x, w, b]),
]:
    print(f"{op.type}({', '.join(op.input)}) -> y")
    for new in mycaffe.GetGradientForOp(op, ["y_grad"])[0]:
        print(f"    {new.type}({', '.join(new.input)}) -> {', '.join(new.output)}")
    for index, name in enumerate(op.input):
        agree = mycaffe.GradientChecker(0.01, 0.01).CheckSimple(op, inputs, index, [0])[0]
        print(f"    the gradient of {name} {'agrees' if agree else 'DISAGREES'} with the estimate")

print("\nstep size   the estimate's largest error, for Sigmoid")
for step in (10.0**-power for power in range(13)):  # short enough to show float64's rounding too
    _, gradient, estimate = mycaffe.GradientChecker(step, 0.01).CheckSimple(sigmoid, [x], 0, [0])
    error = np.abs(gradient - estimate).max()
    print(f"{step:<12.0e}{error:<10.1e}" + "#" * round(4 * np.log10(1 + error / 1e-13)))
