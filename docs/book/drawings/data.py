"""Pictures of memory: tensors, matrices, messages and images."""

import numpy as np
from sitegen.palette import BLUE, PALE_BLUE, PALE_GREEN, PALE_GREY, PALE_ORANGE, PALE_PURPLE, PURPLE

from drawings.canvas import Canvas
from minicaffe.proto import wire
from minicaffe.tensor import Tensor
from minicaffe.typemeta import Array


def row_major() -> str:
    """A tensor of 2×3 beside its memory."""
    data = Tensor([2, 3], [[1, 2, 3], [4, 5, 6]]).data()
    canvas = Canvas(480, 100)
    canvas.note(65, 12, f"dims {data.shape}")
    canvas.note(340, 12, "memory")
    for index, fill in enumerate([PALE_BLUE, PALE_GREEN]):
        canvas.row(20, 30 + 28 * index, data[index].tolist(), fill)
        canvas.row(220 + 120 * index, 36, data.ravel()[3 * index :][:3].tolist(), fill, 40)
    for position, index_pair in enumerate(np.ndindex(data.shape)):
        canvas.note(240 + 40 * position, 78, list(index_pair))
    canvas.arrow((125, 52), (205, 52))
    return canvas.svg()


def resize_and_share() -> str:
    """Two tensors and the one allocation that they use, after each of six calls."""
    canvas = Canvas(420, 412)
    for x, title in [(48, "tensor a"), (210, "memory"), (372, "tensor b")]:
        canvas.note(x, 12, title)
    rows = iter(range(52, 412, 65))

    def show(call: str, a: Tensor[Array], b: Tensor[Array] | None = None) -> None:
        y = next(rows)
        canvas.text(4, y - 12, f"`{call}`", "start")
        for tensor, x, edge, fill, colour in [
            (a, 4, 120, PALE_BLUE, BLUE),
            (b, 330, 300, PALE_PURPLE, PURPLE),
        ]:
            if tensor is not None:
                canvas.box(x, y, 86, 28, f"dims {tensor.dims()}", fill)
                if tensor.capacity():
                    canvas.arrow((x + 86 if x < edge else x, y + 14), (edge, y + 14), colour)
        user = a if a.capacity() else b
        if user is None:
            canvas.note(210, y + 14, "none yet")
            return
        allocation = np.asarray(user.data().base)
        fills = [PALE_GREEN if i < user.size() else PALE_GREY for i in range(allocation.size)]
        canvas.row(120, y, allocation.tolist(), fills)

    a, b = Tensor([2, 3]), Tensor([4])
    show("a = Tensor([2, 3])", a)
    a.mutable_data(np.float32)[...] = [[1, 2, 3], [4, 5, 6]]
    show("a.mutable_data(float32)", a)
    a.Resize([2, 2])
    show("a.Resize([2, 2])", a)
    b.ShareData(a)
    show("b.ShareData(a)", a, b)
    b.mutable_data(np.float32)[0] = 9
    show("write 9 through b", a, b)
    a.Resize([2, 4])
    show("a.Resize([2, 4])", a, b)
    return canvas.svg()


def _matrix(
    canvas: Canvas, x: float, y: float, values: Array, marked: tuple[int | slice, int | slice]
) -> None:
    """Draw a matrix with some of its elements in colour."""
    fills = np.full(values.shape, PALE_GREY)
    fills[marked] = PALE_BLUE
    for index, row in enumerate(values):
        canvas.row(x, y + 28 * index, row.tolist(), fills[index].tolist())


def product() -> str:
    """One element of a matrix product, with the row and the column that it comes from."""
    a, b = np.array([[1, 2, 3], [4, 5, 6]]), np.array([[1, 0, 2, 1], [0, 1, 1, 3], [2, 1, 0, 1]])
    canvas = Canvas(460, 125)
    _matrix(canvas, 10, 44, a, np.s_[1, :])
    _matrix(canvas, 150, 30, b, np.s_[:, 2])
    _matrix(canvas, 330, 44, a @ b, np.s_[1, 2])
    for x, title in [(55, "A: M × K"), (210, "B: K × N"), (390, "C: M × N")]:
        canvas.note(x, 12, title)
    canvas.text(125, 72, "×")
    canvas.text(300, 72, "=")
    return canvas.svg()


def message_bytes(data: bytes, names: dict[int, str]) -> str:
    """A message's bytes, split into tags, lengths and values."""
    canvas, x = Canvas(44 * len(data) + 32, 125), 4.0
    for number, wire_type, value in wire.fields(data):
        sized, start = wire_type == wire.WireType.SIZED, x
        meaning = repr(bytes(value).decode()) if sized else wire.decode_varint(value)[0]
        for part, fill, role, says in [
            (wire.encode_tag(number, wire_type), PALE_BLUE, "tag", f"field {number}"),
            (wire.encode_varint(len(value)) if sized else b"", PALE_ORANGE, "length", len(value)),
            (bytes(value), PALE_GREEN, "value", meaning),
        ]:
            if part:
                canvas.row(x, 48, [f"`{byte:02x}`" for byte in part], fill, 44)
                canvas.note(x + 22 * len(part), 92, role)
                canvas.text(x + 22 * len(part), 111, says)
                x += 44 * len(part)
        canvas.text((start + x) / 2, 18, f"`{names[number]}`")
        canvas.line((start, 36), (x, 36))
        x += 12
    return canvas.svg()


def varint(value: int) -> str:
    """The bits of a two-byte varint, under those of its number."""
    canvas, bits = Canvas(430, 168), f"{value:014b}"
    canvas.note(215, 10, f"{value} in binary")
    canvas.row(40, 24, list(bits), [PALE_PURPLE] * 7 + [PALE_GREEN] * 7, 25)
    canvas.note(5, 96, "as a varint", "start")
    labels = ["1: more follows", "0: this is the last"]
    for index, byte in enumerate(wire.encode_varint(value)):
        x, fill = 5 + 220 * index, [PALE_GREEN, PALE_PURPLE][index]
        canvas.row(x, 110, list(f"{byte:08b}"), [PALE_ORANGE] + [fill] * 7, 25)
        canvas.arrow((302 - 175 * index, 54), (x + 112, 107))
        canvas.note(x, 152, labels[index], "start")
        canvas.text(x + 200, 152, f"`0x{byte:02x}`", "end")
    return canvas.svg()


def patches(image: Array, col: Array, weights: Array) -> str:
    """One 2×2 patch of an image, its column of `col`, and its element of the product."""
    canvas = Canvas(490, 225)
    _matrix(canvas, 40, 30, image, np.s_[0:2, 1:3])
    _matrix(canvas, 300, 30, col, np.s_[:, 1])
    canvas.arrow((175, 72), (288, 72))
    canvas.note(230, 58, "im2col")
    canvas.note(100, 12, "the image")
    canvas.note(390, 12, "col: one column a patch")
    canvas.row(40, 170, weights.ravel().tolist(), PALE_ORANGE)
    _matrix(canvas, 300, 170, weights.reshape(1, -1) @ col, np.s_[0, 1])
    canvas.arrow((175, 184), (288, 184))
    canvas.arrow((345, 144), (345, 167))
    canvas.note(230, 170, "gemm")
    canvas.note(100, 213, "the filter, as one row")
    canvas.note(390, 213, "the output, as one row")
    return canvas.svg()
