"""MATH-7: convolution is im2col and a gemm, and col2im is im2col's adjoint."""

import numpy as np
import pytest

import minicaffe
from minicaffe.context import CPUContext
from minicaffe.im2col import Piece, Window, col2im, im2col, pieces
from spec_tests.engine.helpers import once
from spec_tests.harness.running import assert_close, feed, normal
from spec_tests.shared import formulas

WINDOWS = {
    "default": Window(),
    "plain": Window(kernel=(3, 2)),
    "everything": Window(kernel=(2, 3), stride=(2, 3), dilation=(3, 2), pads=(1, 4, 2, 0)),
    "mostly-padding": Window(kernel=(2, 2), stride=(1, 2), dilation=(9, 1), pads=(8, 3, 3, 4)),
}


each_window = pytest.mark.parametrize("window", WINDOWS.values(), ids=WINDOWS)


def convolve(x, w, window):
    return formulas.conv(x, w, stride=window.stride, pads=window.pads, dilation=window.dilation)


def whole(y):
    return Piece(range(len(y)), range(y.shape[2]), range(y.shape[3]))


def columns_of(x, window, piece):
    col = np.full((x.shape[1] * np.prod(window.kernel), piece.size), np.nan)
    im2col(x, window, piece, col)
    return col


@pytest.mark.spec("MATH-7")
def test_each_patch_becomes_a_column():
    x = np.arange(6.0).reshape(1, 1, 2, 3)
    col = columns_of(x, Window(kernel=(2, 2)), Piece(range(1), range(1), range(2)))
    assert col.T.tolist() == [[0, 1, 3, 4], [1, 2, 4, 5]]


@pytest.mark.spec("MATH-7")
def test_the_default_window_is_one_pixel_that_visits_all():
    assert Window() == Window(kernel=(1, 1), stride=(1, 1), dilation=(1, 1), pads=(0, 0, 0, 0))


@pytest.mark.spec("MATH-7")
def test_a_window_knows_its_span_and_its_room():
    window = WINDOWS["everything"]
    assert (window.span(0), window.span(1)) == (4, 5)
    assert (window.room(0, 7), window.room(1, 6)) == (1 + 7 + 2 - 4, 4 + 6 + 0 - 5)


@pytest.mark.spec("MATH-7")
@each_window
def test_filters_times_columns_is_the_convolution(rng, window):
    x, w = rng.standard_normal((2, 3, 7, 6)), rng.standard_normal((4, 3, *window.kernel))
    y = convolve(x, w, window)
    product = w.reshape(4, -1) @ columns_of(x, window, whole(y))
    assert_close(product, y.swapaxes(0, 1).reshape(4, -1))


@pytest.mark.spec("MATH-7")
@each_window
def test_a_piece_has_the_columns_of_its_own_positions(rng, window):
    x, w = rng.standard_normal((3, 2, 7, 6)), rng.standard_normal((1, 2, *window.kernel))
    product = w.reshape(1, -1) @ columns_of(x, window, Piece(range(1, 2), range(1, 3), range(1, 2)))
    assert_close(product.ravel(), convolve(x, w, window)[1:2, 0, 1:3, 1:2].ravel())


@pytest.mark.spec("MATH-7")
@each_window
def test_col2im_adds_the_adjoint(rng, window):
    """For any x and c, im2col(x)·c = x·col2im(c)."""
    x, piece = rng.standard_normal((3, 2, 7, 6)), Piece(range(1, 3), range(1, 4), range(2))
    columns = columns_of(x, window, piece)
    c, image = rng.standard_normal(columns.shape), np.ones(x.shape)
    col2im(c, window, piece, image)
    assert np.vdot(x, image - 1) == pytest.approx(np.vdot(columns, c))


@pytest.mark.spec("MATH-7")
@pytest.mark.parametrize(
    ("limit", "count"), [(0, 60), (1, 60), (3, 24), (5, 12), (10, 6), (20, 3), (45, 2), (999, 1)]
)
def test_pieces_cover_every_position_once_within_the_limit(limit, count):
    visits, cut = np.zeros((3, 4, 5)), pieces(3, 4, 5, limit)
    for piece in cut:
        visits[np.ix_(*piece)] += 1
    assert (visits == 1).all()
    assert max(piece.size for piece in cut) <= max(limit, 1)
    assert len(cut) == count


@pytest.mark.spec("MATH-7")
@pytest.mark.usefixtures("on_both_paths")
def test_layers_are_made_of_the_math_functions(impl, rng, monkeypatch):
    monkeypatch.setattr(minicaffe.op, "fast_paths", False)
    calls, real = [], CPUContext.math

    class Spy:
        def __getattr__(self, name):
            return lambda *args: calls.append((name, args)) or getattr(real, name)(*args)

    def calls_of(type, shapes, outputs, *names):
        calls.clear()
        feed(impl, **{f"in{i}": normal(rng, *shape) for i, shape in enumerate(shapes)})
        once(type, [f"in{i}" for i in range(len(shapes))], outputs)
        return [call for call in calls if call[0] in names]

    monkeypatch.setattr(CPUContext, "math", Spy())
    assert len(calls_of("FC", [(4, 5), (3, 5), (3,)], ["y"], "gemm")) == 1
    convolution = calls_of("Conv", [(6, 2, 5, 4), (3, 2, 2, 2)], ["y"], "im2col", "gemm")
    assert [name for name, _ in convolution] == ["im2col", "gemm"]
    ((_, args),) = calls_of(
        "SquaredL2DistanceGradient", [(2, 3), (2, 3), (2,)], ["a", "b"], "axpby"
    )
    assert args[3] == 0
