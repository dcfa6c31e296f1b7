"""Count the operators after each pass, in a wasteful function and in your GPT's training step."""

import compiler
import mycaffe
import numpy as np
from measuring import TrainingStep
from mytorch import Tensor, tensor


def simplify(title: str, net: mycaffe.Net, outputs: list[str]) -> None:
    mycaffe.RunNetOnce(net)
    before = [mycaffe.FetchBlob(name) for name in outputs]
    print(f"{title:40}{len(net.Proto().op):4} operators")
    for name in ("remove_unused", "fold_constants", "merge_repeats"):
        net = getattr(compiler, name)(net, outputs)
        print(f"    after {name:30}{len(net.Proto().op):4}")
    for name in outputs:
        mycaffe.DeleteBlob(name)
    mycaffe.RunNetOnce(net)
    pairs = zip(outputs, before, strict=True)
    change = max(np.abs(mycaffe.FetchBlob(name) - old).max() for name, old in pairs)
    print(f"    The largest change in a result is {change}.\n")


def bell(x: Tensor) -> tuple[Tensor, Tensor]:
    """Return the height of the normal distribution's curve, and its log."""
    height = (-x * x / 2).exp() / (2 * tensor(np.pi)).sqrt()
    return height, height.log()


graph = compiler.trace(lambda x: bell(x)[0] * (1 - bell(x)[0]), tensor([0.0, 0.0]))
mycaffe.FeedBlob(graph.inputs[0], np.array([0.5, 2], np.float32))
simplify("bell(x)[0] * (1 - bell(x)[0])", graph.net, list(graph.outputs))

step = TrainingStep(blocks=2)
simplify("Your GPT, with its backward pass", step.net, step.outputs)
