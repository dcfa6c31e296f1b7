"""Checks that the shape functions of several families share."""

import math
from collections.abc import Sequence

from minicaffe.errors import OperatorError
from minicaffe.op import Arg, Arguments, TensorInfo

Dims = tuple[int, ...]
Infos = Sequence[TensorInfo]

NCHW = {"order": "NCHW"}


def convention(difference: str) -> dict[str, Arg]:
    """Declare the argument that asks for Caffe's rules, where they differ from Caffe2's."""
    return {"convention": Arg("caffe2", f'With "caffe", {difference}.', ("caffe", "caffe2"))}


def follows_caffe(args: Arguments) -> bool:
    """Say whether an operator was asked for Caffe's rules rather than Caffe2's."""
    return args.get_str("convention") == "caffe"


def overruled_by_input(args: Arguments, *names: str) -> None:
    """Refuse arguments that were given, although an input has taken their place."""
    for name in filter(args.has, names):
        raise OperatorError(f"An input gives {name}, so leave that argument out.")


def axis_of(info: TensorInfo, axis: int, extra: int = 0) -> int:
    """Check an axis, and count a negative one from the end. `extra` allows axes past the last."""
    count = len(info.dims) + extra
    if not -count <= axis < count:
        raise OperatorError(f"{info} has no axis {axis}.")
    return axis % count


def as_matrix(dims: Sequence[int], axis: int) -> tuple[int, int]:
    """Return the rows and columns of a tensor whose axes before `axis` make up the rows."""
    return math.prod(dims[:axis]), math.prod(dims[axis:])


def around(dims: Sequence[int], axis: int) -> tuple[int, int, int]:
    """Return how many elements lie before an axis, along it, and after it."""
    axis %= len(dims)
    return math.prod(dims[:axis]), dims[axis], math.prod(dims[axis + 1 :])


def expect_dims(info: TensorInfo, dims: Sequence[int]) -> None:
    """Refuse a tensor that does not have these dims."""
    if info.dims != tuple(dims):
        raise OperatorError(f"{info} must have the shape {tuple(dims)}.")


def expect_size(info: TensorInfo, size: int, reason: str = "") -> None:
    """Refuse a tensor that does not have this many elements."""
    if info.size != size:
        raise OperatorError(f"{info} must have {size} element(s){reason}.")


def expect_images(info: TensorInfo) -> None:
    """Refuse a tensor that is not a batch of images."""
    if len(info.dims) != 4:
        raise OperatorError(f"{info} must have 4 axes: images, channels, height and width.")
