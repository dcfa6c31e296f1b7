"""Two tensors share one memory. Then a tensor is resized 1,000 times, and allocates only twice."""

import numpy as np

from minicaffe.context import CPUContext
from minicaffe.data import fashion_mnist
from minicaffe.tensor import Tensor
from minicaffe.typemeta import Array, TypeMeta


def draw(pixels: Array) -> list[str]:
    """Turn numbers from 0 to 1 into lines of text. A character is twice as tall as it is wide."""
    return ["".join(" .:-=+*#%@"[int(value * 9.99)] for value in row) for row in pixels[::2]]


class CountingContext(CPUContext):
    """The CPU, saying when it is asked for memory."""

    def New(self, meta: TypeMeta, count: int) -> Array:
        print(f"  allocating {count:,} elements of {meta}")
        return super().New(meta, count)


images, _ = fashion_mnist("test")
flat, picture = Tensor([784], images[0]), Tensor([28, 28])
picture.ShareData(flat)
before = draw(picture.data())
numbers = flat.mutable_data(np.float32)
numbers[...] = 1 - numbers
print(f"`picture`, with dims {picture.dims()}, shares the memory of `flat`, with {flat.dims()}.")
print("Here is `picture` before and after a write to `flat`:\n")
for left, right in zip(before, draw(picture.data()), strict=True):
    print(f"  {left}    {right}")

print("\nA thousand batches of 32, 64 and 17 images go through one tensor:")
batch = Tensor(context=CountingContext())
for step in range(1000):
    batch.Resize([(32, 64, 17)[step % 3], 1, 28, 28])
    batch.mutable_data(np.float32)
print("  No other batch needed new memory.")
