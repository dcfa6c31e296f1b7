"""When a tensor allocates, and when it does not."""

import numpy as np

from minicaffe.tensor import Tensor

a = Tensor([2, 3])
print("new:      ", a, "capacity", a.capacity())
a.mutable_data(np.float32)[...] = [[1, 2, 3], [4, 5, 6]]
print("written:  ", a, "capacity", a.capacity())
a.Resize([2, 2])
print("shrunk:   ", a, "capacity", a.capacity(), a.data().tolist())

b = Tensor([4])
b.ShareData(a)
b.mutable_data(np.float32)[0] = 9
print("shared:   ", a.data().tolist(), "and", b.data().tolist())

a.Resize([2, 4])
print("outgrown: ", a, "capacity", a.capacity())
print("b goes on:", b.data().tolist())
