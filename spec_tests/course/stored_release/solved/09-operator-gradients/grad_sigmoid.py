"""Find the bug in a gradient

The slope of the sigmoid s at x is s(x)·(1 - s(x)), and this looks just like that. Nets even learn
with it, slowly. But finite differences disagree. The operator is SigmoidGradient(Y, dY) -> dX.

Check:  python -m exercises check grad-sigmoid
Stuck:  python -m exercises hint grad-sigmoid
"""

import numpy as np


class SigmoidGradient:  # Your methods go into the real class, which has the rest.

    def run(self) -> None:
        y, dy = self.inputs()
        np.multiply(dy, y * (1 - y), out=self.output(0))
