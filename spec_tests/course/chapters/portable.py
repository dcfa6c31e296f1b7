"""A device whose memory numpy cannot touch, to show that an operator would run on a GPU."""

import dataclasses

import numpy as np

from minicaffe.blob import BlobStore
from minicaffe.context import HOST, CPUContext, MathFunctions
from minicaffe.op import OPERATORS, make_op
from minicaffe.tensor import Tensor

ADVICE = "On a GPU a buffer is not a numpy array. Do all the arithmetic through self.math."


class DeviceBuffer:
    """All that `minicaffe.context.Buffer` promises, and no more."""

    def __init__(self, array):
        self._array = array
        self.shape, self.size, self.dtype = array.shape, array.size, array.dtype

    def reshape(self, shape, *more):
        if more:
            raise TypeError(
                f"On a GPU, reshape takes one tuple: reshape({(shape, *more)}), with both pairs "
                "of brackets. The math functions need no reshaping, since you tell them the sizes."
            )
        return DeviceBuffer(self._array.reshape(shape))

    def __getitem__(self, rows):
        return DeviceBuffer(self._array[rows]) if isinstance(rows, slice) else self._refuse()

    def _refuse(self, *_, **__):
        raise TypeError(ADVICE)

    def __getattr__(self, name):
        if hasattr(np.ndarray, name) and not name.startswith("_"):
            raise TypeError(f"A buffer has only shape, size and dtype, and no {name}. {ADVICE}")
        raise AttributeError(name)

    def __bool__(self):
        return True


# Whatever else numpy's arrays can do is refused with the advice, and not with Python's own error.
_ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"]
_OTHERS = ["array", "setitem", "len", "iter", "neg", "abs", "float", "int", "lt", "le", "gt", "ge"]
for _name in [*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), *_OTHERS]:
    setattr(DeviceBuffer, f"__{_name}__", DeviceBuffer._refuse)


def _unwrapping(function):
    def call(*args, **keywords):
        def unwrap(value):
            return value._array if isinstance(value, DeviceBuffer) else value

        return function(*map(unwrap, args), **{key: unwrap(one) for key, one in keywords.items()})

    return call


class PretendGpu(CPUContext):
    device_type = "PRETEND"
    math = MathFunctions(
        **{
            one.name: _unwrapping(getattr(HOST.math, one.name))
            for one in dataclasses.fields(HOST.math)
        }
    )
    Copy = _unwrapping(CPUContext.Copy)

    def New(self, meta, count):
        return DeviceBuffer(np.full(count, np.nan, meta.dtype))


def run_on_pretend_gpu(op_type, *inputs, outputs=1, **arguments):
    """Return a list of an operator's outputs. A counter, which is of ints, stays on the host."""
    store, context, names = BlobStore(), PretendGpu(), [f"out{index}" for index in range(outputs)]
    for index, array in enumerate(inputs):
        place = context if array.dtype.kind == "f" else HOST
        store.CreateBlob(f"in{index}").Reset(Tensor(array.shape, array, place))
    definition = make_op(op_type, store.Blobs(), names, **arguments)
    OPERATORS["CPU"].Get(op_type)(definition, store, context).Run()
    return [store.FetchBlob(name) for name in names]
