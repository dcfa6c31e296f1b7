"""Watch the memory that the tape holds."""

import gc
import tracemalloc

import numpy as np
from mytorch import Tensor, no_grad, tensor

w = tensor(np.ones(250_000, np.float32), requires_grad=True)  # 1 MB


def loss_of() -> Tensor:
    x = w
    for _ in range(20):
        x = x.tanh()
    return x.mean()


def show(moment: str) -> None:
    gc.collect()
    megabytes = tracemalloc.get_traced_memory()[0] / 1e6
    print(f"{moment:44}{megabytes:4.0f} MB  {'#' * round(megabytes / 2)}")


tracemalloc.start()
print("Twenty layers, whose values have 1 MB each.\n")
loss = loss_of()
show("after the forward pass")
loss.backward()
show("after backward, which leaves w.grad")
w.grad = None
with no_grad():
    loss = loss_of()
show("after a forward pass under no_grad")

print("\nTesting a model without no_grad, and keeping each batch's loss:\n")
tensors = []
for batch in (1, 2, 3):
    tensors.append(loss_of())
    show(f"losses.append(loss), batch {batch}")
numbers = [tensors.pop().item() for _ in range(3)]
show("with loss.item() in place of each")
tracemalloc.stop()
