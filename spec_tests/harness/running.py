"""Small helpers for running operators and reading nets, on any implementation."""

import contextlib

import numpy as np
import pytest

BY_VALUE = {"rtol": 2e-5, "atol": 2e-5}  # float32 against float64, on values near 1
HOST_INPUTS = {"Reshape": "in1", "Split": "in1", "Adam": "in5"}  # on the CPU, for any device


def floats(*values):
    return np.array(values, np.float32)


def normal(rng, *shape):
    return np.asarray(rng.standard_normal(shape), np.float32)


def feed(impl, device_option=None, **arrays):
    for name, array in arrays.items():
        impl.workspace.FeedBlob(name, array, device_option)


def run_operator(impl, device_option, type, inputs=(), outputs=1, **args):
    """Feed `inputs` as in0, in1, ..., run the operator once, and fetch its one or several outputs.

    `outputs` is a count (they are called out0, out1, ...) or a list of names.
    """
    arrays = {f"in{i}": array for i, array in enumerate(inputs)}
    names = [f"out{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
    for name, array in arrays.items():
        impl.workspace.FeedBlob(
            name, array, None if name == HOST_INPUTS.get(type) else device_option
        )
    op = impl.core.CreateOperator(type, list(arrays), names, device_option=device_option, **args)
    impl.workspace.RunOperatorOnce(op)
    results = [impl.workspace.FetchBlob(name) for name in names]
    return results[0] if len(results) == 1 else results


def assert_close(actual, expected, **tolerance):
    """Equal in shape, which numpy's own check would broadcast, and close in value."""
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, **{**BY_VALUE, **tolerance})


def assert_same(actual, expected):
    """Equal in shape, type and every value."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(actual, expected)


@contextlib.contextmanager
def refused(*facts, error=RuntimeError):
    """Expect an error whose message contains each of `facts`."""
    with pytest.raises(error) as caught:
        yield caught
    message = str(caught.value)
    assert [fact for fact in facts if fact not in message] == [], message


def wiring(ops):
    """Each operator as a line such as `FC(x, w, b) -> y`."""
    return [f"{op.type}({', '.join(op.input)}) -> {', '.join(op.output)}" for op in ops]


def arguments(op):
    """An operator's arguments as a dict of plain values."""
    values = {}
    for arg in op.arg:
        single = [getattr(arg, field) for field in ("i", "f", "s") if arg.HasField(field)]
        values[arg.name] = single[0] if single else [*arg.ints, *arg.floats, *arg.strings]
    return values
