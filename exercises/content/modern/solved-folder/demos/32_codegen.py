"""Take one line of eager Python through your compiler, to one kernel on the device."""

import compiler
import driver
import gpu
import mytorch
import numpy as np


def gelu(x: mytorch.Tensor) -> mytorch.Tensor:
    return x * 0.5 * (((x + x * x * x * 0.044715) * 0.79788456).tanh() + 1.0)


x = np.random.default_rng(32).normal(size=(64, 256)).astype(np.float32)
expected = gelu(mytorch.tensor(x)).numpy()
graph = compiler.trace(gelu, mytorch.tensor(x))
nets = {"as traced": graph.net, "fused": compiler.fuse(graph.net, graph.outputs)}

rows = []
for name, net in nets.items():
    context = gpu.Context("CUDA")
    context.FeedBlob(graph.inputs[0], x)
    with driver.counting() as counts:
        context.RunNetOnce(net)
    error = np.abs(context.FetchBlob(graph.outputs[0]) - expected).max()
    moved = f"{counts.bytes_moved:,}" if driver.is_emulated() else "not counted"
    rows.append(f"{name:10}{counts.launches:9}{moved:>13}{error:15.0e}")

for source in counts.compiled[-1:]:
    print(f"Your code wrote this kernel:\n\n{source[source.rindex('__global__') :]}\n")
print(f"{'':10}{'launches':>9}{'bytes moved':>13}{'largest error':>15}", *rows, sep="\n")
print(
    f"\nx and the result are {2 * x.nbytes:,} bytes together. Each constant adds a sector a warp."
)
