"""What the CUDA operators have in common."""

from typing import ClassVar

import minicaffe.operators  # noqa: F401  # the schemas must be there before their implementations
from minicaffe.cuda.array import DeviceArray
from minicaffe.cuda.kernel import Kernel, kernel
from minicaffe.errors import quote
from minicaffe.op import OperatorBase, describe


class CUDAOperator(OperatorBase[DeviceArray]):
    """An operator whose arrays are on a GPU, and whose kernels are in kernels/`file`."""

    file: ClassVar[str]

    def kernel(self, name: str) -> Kernel:
        """Return one of the file's kernels."""
        return kernel(self.file, name)

    def alarm(self, index: int, fault: str) -> int:
        """Return the address at which a kernel reports a fault in an input, for the next fetch."""
        name = quote(self.definition.input[index])
        heading = f"{describe(self.definition)}, which ran earlier on the GPU:"
        return self.input(index).device.alarm(f"{heading}\n  {name} {fault}")

    def scratch_like(self, name: str, array: DeviceArray) -> DeviceArray:
        """Return working space with the shape and type of an array."""
        return self.scratch(name, array.shape, array.dtype)
