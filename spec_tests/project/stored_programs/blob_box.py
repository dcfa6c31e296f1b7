"""One blob, holding first a tensor and then a list."""

import numpy as np

from minicaffe.blob import Blob
from minicaffe.errors import BlobError
from minicaffe.tensor import Tensor

blob = Blob("x")
print("at first:", blob.TypeName())

tensor = blob.GetMutable(Tensor)  # makes one
tensor.Resize([3])
tensor.mutable_data(np.float32)[...] = [1, 2, 3]
print("the same tensor again:", blob.GetMutable(Tensor) is tensor)
print("a reader sees:", blob.Get(Tensor).data())

blob.GetMutable(list).append("cat")  # replaces the tensor
try:
    blob.Get(Tensor)
except BlobError as error:
    print(error)
