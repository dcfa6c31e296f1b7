"""From the many ways of spelling a window's arguments to one `Window` and an output size."""

from dataclasses import replace

from minicaffe.errors import OperatorError
from minicaffe.im2col import Window, ceil_divide
from minicaffe.op import Arg, Arguments
from minicaffe.operators.shapes import Dims, follows_caffe

Pair = tuple[int, int]

# The values of `legacy_pad`: pads as given, none, enough to keep the size, and rounding up.
EXPLICIT, VALID, SAME, ROUND_UP = range(4)


def spellings(
    name: str, default: object, meaning: str, least: int = 1, sides: str = "hw"
) -> dict[str, Arg]:
    """Declare a setting's three forms: `stride`, `strides`, and `stride_h` with `stride_w`."""
    each = [f"{name}_{side}" for side in sides]
    listed = Arg(list[int], f"[{', '.join(each)}].", least=least, unless=[name])
    single = Arg(default, f"`{name}` for one axis or side.", least=least, unless=[name, f"{name}s"])
    both = Arg(default, meaning, least=least)
    return {name: both, f"{name}s": listed} | dict.fromkeys(each, single)


SLIDING = {
    **spellings("stride", 1, "How far the window moves at each step."),
    **spellings("pad", 0, "Rows and columns to put around the image.", least=0, sides="tlbr"),
    "legacy_pad": Arg(
        EXPLICIT,
        "0 pads as given. 1 does not pad, and 2 pads so that the output is the input divided by "
        "the stride; both refuse pads. 3 is like 0, but rounds the output's size up.",
        (EXPLICIT, VALID, SAME, ROUND_UP),
    ),
}


def read_setting(args: Arguments, name: str, default: Dims, sides: str = "hw") -> Dims:
    """Read a setting that has one value for each side, in whichever form it was given."""
    if args.has(name):
        values = (args.get_int(name),) * len(sides)
    elif args.has(f"{name}s"):
        values = args.get_ints(f"{name}s")
    else:
        keys = [f"{name}_{side}" for side in sides]
        values = tuple(
            args.get_int(key) if args.has(key) else fallback
            for key, fallback in zip(keys, default, strict=True)
        )
    if len(values) != len(sides):
        raise OperatorError(f"{name}s must have {len(sides)} values: windows are two-dimensional.")
    return values


def read_window(args: Arguments, default_kernel: Dims = (0, 0)) -> Window:
    """Read the kernel, stride, dilation and pads. A kernel of 0 stands for the default."""
    given = read_setting(args, "kernel", (0, 0))
    kernel_h, kernel_w = given[0] or default_kernel[0], given[1] or default_kernel[1]
    if min(kernel_h, kernel_w) < 1:
        raise OperatorError("It needs a kernel of 1 or more, both down and across.")
    stride_h, stride_w = read_setting(args, "stride", (1, 1))
    dilation_h, dilation_w = read_setting(args, "dilation", (1, 1))
    top, left, bottom, right = read_setting(args, "pad", (0, 0, 0, 0), sides="tlbr")
    pads = (top, left, bottom, right)
    return Window((kernel_h, kernel_w), (stride_h, stride_w), (dilation_h, dilation_w), pads)


def fit_window(args: Arguments, window: Window, size: Pair, pooling: bool) -> tuple[Window, Pair]:
    """Settle a window's pads on an image of some size, and count the positions that it takes."""
    mode = args.get_int("legacy_pad")
    if mode in (VALID, SAME) and any(window.pads):
        raise OperatorError(f"legacy_pad={mode} chooses the pads itself: do not give any.")
    if mode == SAME:
        window = _pad_to_keep_size(window, size)
    height, width = (_positions(args, window, axis, size[axis], pooling) for axis in (0, 1))
    if min(height, width) < 1:
        raise OperatorError(
            f"A window that spans {window.span(0)}×{window.span(1)} does not fit in an image of "
            f"{size[0]}×{size[1]} with pads {window.pads}. Use a larger image, or more padding."
        )
    return window, (height, width)


def _pad_to_keep_size(window: Window, size: Pair) -> Window:
    down, across = (
        (ceil_divide(size[axis], window.stride[axis]) - 1) * window.stride[axis]
        - window.room(axis, size[axis])
        for axis in (0, 1)
    )
    top, left = int(down / 2), int(across / 2)
    return replace(window, pads=(top, left, down - top, across - left))


def _positions(args: Arguments, window: Window, axis: int, size: int, pooling: bool) -> int:
    room, stride, pad = window.room(axis, size), window.stride[axis], window.pads[axis]
    caffe, round_up = follows_caffe(args), args.get_int("legacy_pad") == ROUND_UP
    if caffe and not pooling:
        return int(room / stride) + 1  # C rounds towards 0, so a kernel may overhang a small image
    count = (ceil_divide(room, stride) if round_up else room // stride) + 1
    # A last window that would start in the padding is dropped. Caffe asks if either axis is padded.
    check_last = any(window.pads) if caffe else round_up and pad > 0
    return count - 1 if check_last and (count - 1) * stride >= size + pad else count
