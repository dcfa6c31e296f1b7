"""Running one operator, and slow but plain ways to work out what it should give."""

import numpy as np

from minicaffe.blob import BlobStore
from minicaffe.op import create_operator, make_op
from minicaffe.proto.caffe2_pb2 import NetDef


def run(op_type, *inputs, outputs=1, **arguments):
    """Return an operator's output, or a list of several.

    It runs twice, with NaN in the outputs between: an operator must not trust what they hold.
    """
    store, names = BlobStore(), [f"out{index}" for index in range(outputs)]
    for index, array in enumerate(inputs):
        store.FeedBlob(f"in{index}", array)
    operator = create_operator(make_op(op_type, store.Blobs(), names, **arguments), store)
    operator.Run()
    for output in operator.outputs():
        output.fill(np.nan)
    operator.Run()
    for index, array in enumerate(inputs):
        if not np.array_equal(store.FetchBlob(f"in{index}"), array, equal_nan=True):
            raise AssertionError(f"{op_type} changed its input {index}, which it may only read.")
    results = [store.FetchBlob(name) for name in names]
    return results[0] if outputs == 1 else results


def run_on(blobs, op):
    """Run an operator once on a dict of arrays, and return them all as they are afterwards."""
    store = BlobStore()
    for name, array in blobs.items():
        store.FeedBlob(name, array)
    create_operator(op, store).Run()
    return {name: store.FetchBlob(name) for name in store.Blobs()}


def op(text, **arguments):
    """Make an OperatorDef from a line such as "FC(x, w, b) -> y"."""
    call, _, outputs = text.replace(" ", "").partition("->")
    op_type, inputs = call.rstrip(")").split("(")
    return make_op(
        op_type, filter(None, inputs.split(",")), filter(None, outputs.split(",")), **arguments
    )


def net(*ops, **fields):
    return NetDef(op=[op(one) if isinstance(one, str) else one for one in ops], **fields)


def lines(ops):
    return [f"{one.type}({', '.join(one.input)}) -> {', '.join(one.output)}" for one in ops]


def slopes(loss, x):
    """The gradient of a function at x, by nudging each element in float64."""
    steps = 1e-5 * np.eye(x.size).reshape(x.size, *x.shape)
    return np.array([(loss(x + step) - loss(x - step)) / 2e-5 for step in steps]).reshape(x.shape)


def windows_of(x, kernel, stride=(1, 1), pad=0, dilation=1, padding=0.0):
    """Return every patch of x, as (N, C, rows, columns, kernel height, kernel width)."""
    padded = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)], constant_values=padding)
    span = [dilation * (size - 1) + 1 for size in kernel]
    every = np.lib.stride_tricks.sliding_window_view(padded, span, axis=(2, 3))
    return every[:, :, :: stride[0], :: stride[1], ::dilation, ::dilation]


def patches_as_columns(x, window, piece):
    every = windows_of(x, window.kernel, window.stride, window.pads[0], window.dilation[0])
    chosen = every[piece.images][:, :, piece.rows][:, :, :, piece.columns]
    return chosen.transpose(1, 4, 5, 0, 2, 3).reshape(-1, piece.size)


def convolved(x, w, stride=1, pad=0, group=1):
    patches = np.split(windows_of(x, w.shape[2:], (stride, stride), pad), group, axis=1)
    pairs = zip(patches, np.split(w, group), strict=True)
    return np.concatenate([np.einsum("ncyxij,mcij->nmyx", *pair) for pair in pairs], axis=1)
