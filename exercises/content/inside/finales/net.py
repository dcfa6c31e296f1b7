"""A net with three branches: its shapes and its schedule, worked out before it runs."""

import numpy as np

from minicaffe import core, workspace
from minicaffe.net import dependencies, infer_shapes
from minicaffe.op import describe
from minicaffe.schema import TensorInfo

# Tanh and Sigmoid work element by element, like Relu.
net = core.Net("block")
net.Relu(net.FC(["x", "w_a", "b_a"], "a"), "a")
net.Tanh(net.FC(["x", "w_b", "b_b"], "b"), "b")
net.FC(["b", "w_c", "b_c"], "c")
net.Sigmoid("x", "gate")
net.Softmax(net.Sum(["a", "c", "gate"], "sum"), "y")
shapes = {"x": (8, 20), "w_a": (20, 20), "w_b": (5, 20), "w_c": (20, 5)}
given: dict[str, tuple[int, ...]] = {**shapes, "b_a": (20,), "b_b": (5,), "b_c": (20,)}

ops = net.Proto().op
known = infer_shapes(net.Proto(), {name: TensorInfo(dims) for name, dims in given.items()})
waves: list[int] = []
for parents in dependencies(ops):
    waves.append(1 + max((waves[parent] for parent in parents), default=0))
print("The operators are sorted into waves. Those of one wave can run at the same time.")
for wave in sorted(set(waves)):
    print(f"\nwave {wave}")
    for op in (op for op, own in zip(ops, waves, strict=True) if own == wave):
        print(f"  {describe(op):<30}{known[op.output[0]].dims}")

rng, results = np.random.default_rng(0), []
for name, dims in given.items():
    workspace.FeedBlob(name, rng.standard_normal(dims, np.float32))
for kind in ("simple", "dag"):
    net.Proto().type = kind
    workspace.RunNetOnce(net)
    results.append(workspace.FetchBlob("y"))
print(f"\nIn order and on threads, the results are identical: {np.array_equal(*results)}.")
