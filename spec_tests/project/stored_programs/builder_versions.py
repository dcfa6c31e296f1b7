"""Relu may overwrite what FC wrote, but not what Sigmoid wrote."""

import textwrap

from minicaffe import core
from minicaffe.errors import GradientError

for first, inputs in [("FC", ["x", "w", "b"]), ("Sigmoid", ["x"])]:
    net = core.Net("in_place")
    getattr(net, first)(inputs, "h")
    net.Relu("h", "h")
    net.AveragedLoss("h", "loss")
    try:
        print(f"{first}: the gradient of x is in", net.AddGradientOperators(["loss"])["x"])
    except GradientError as error:
        print(textwrap.fill(f"{first}: {error}", 80, subsequent_indent="  "))
