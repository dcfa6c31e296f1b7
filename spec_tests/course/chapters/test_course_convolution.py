"""Chapter 11: convolution and pooling."""

import numpy as np
import pytest

from minicaffe.context import CPUContext
from minicaffe.im2col import Piece, Window, col2im, im2col
from spec_tests.course.chapters.expecting import (
    expect,
    expect_no_more_steps,
    floats,
    numbers,
    python_steps,
    stale,
    step,
)
from spec_tests.course.chapters.operating import (
    convolved,
    patches_as_columns,
    run,
    slopes,
    windows_of,
)
from spec_tests.course.chapters.portable import run_on_pretend_gpu

HARD = [
    (Window(kernel=(2, 2), pads=(1, 1, 1, 1)), Piece(range(1), range(4), range(5))),
    (Window(kernel=(2, 3), stride=(1, 2), pads=(1, 1, 1, 1)), Piece(range(2), range(4), range(2))),
    (Window(kernel=(2, 2), dilation=(2, 2)), Piece(range(2), range(1), range(2))),
    (Window(kernel=(1, 2)), Piece(range(1, 2), range(1, 3), range(1, 3))),
]


@pytest.fixture
def small_pieces(monkeypatch):
    """Leave so little working space that even a tiny convolution takes several pieces."""
    monkeypatch.setattr(CPUContext, "scratch_limit", 30)


@pytest.mark.spec("NUM-4")
class TestConvWindow:
    @step("a plain kernel")
    def test_a_kernel_spans_its_size(self):
        window = Window(kernel=(3, 5))
        expect((window.span(0), window.span(1)), (3, 5))

    def test_the_room_is_what_the_kernel_leaves_of_the_image(self):
        window = Window(kernel=(5, 3), stride=(2, 2))
        expect((window.room(0, 28), window.room(1, 28)), (23, 25))
        expect(window.room(0, 4), -1)

    @step("padding")
    def test_each_axis_has_two_pads_of_its_own(self):
        window = Window(kernel=(3, 3), pads=(1, 20, 300, 4000))
        expect((window.room(0, 3), window.room(1, 3)), (301, 4020))

    @step("dilation")
    def test_dilation_leaves_gaps_between_its_cells(self):
        window = Window(kernel=(3, 2), dilation=(2, 4))
        expect((window.span(0), window.span(1)), (5, 5))
        expect((window.room(0, 9), window.room(1, 5)), (4, 0))


@pytest.mark.spec("MATH-7")
class TestConvIm2Col:
    @step("one image with one channel")
    def test_each_patch_becomes_a_column(self):
        X, col = floats([[[[1, 2, 3, 4], [5, 6, 7, 8]]]]), stale(4, 3)
        im2col(X, Window(kernel=(2, 2)), Piece(range(1), range(1), range(3)), col)
        expect(col, [[1, 2, 3], [2, 3, 4], [5, 6, 7], [6, 7, 8]])

    def test_the_positions_go_row_by_row(self):
        X, col = floats([[[[1, 2, 3], [4, 5, 6], [7, 8, 9]]]]), stale(2, 6)
        im2col(X, Window(kernel=(1, 2)), Piece(range(1), range(3), range(2)), col)
        expect(col, [[1, 2, 4, 5, 7, 8], [2, 3, 5, 6, 8, 9]])

    @step("any window")
    def test_a_stride_skips_positions(self):
        X, col = floats([[[[1, 2, 3, 4, 5, 6]]]]), stale(2, 3)
        im2col(X, Window((1, 2), stride=(1, 2)), Piece(range(1), range(1), range(3)), col)
        expect(col, [[1, 3, 5], [2, 4, 6]])

    def test_the_padding_is_0(self):
        X, col = floats([[[[1, 2, 3]]]]), stale(3, 3)
        im2col(X, Window((1, 3), pads=(0, 1, 0, 1)), Piece(range(1), range(1), range(3)), col)
        expect(col, [[0, 1, 2], [1, 2, 3], [2, 3, 0]], "nan is what col held before.")

    @step("several channels")
    def test_each_channel_has_rows_of_its_own(self):
        X, col = floats([[[[1, 2, 3, 4]], [[10, 20, 30, 40]]]]), stale(4, 3)
        im2col(X, Window(kernel=(1, 2)), Piece(range(1), range(1), range(3)), col)
        expect(col, [[1, 2, 3], [2, 3, 4], [10, 20, 30], [20, 30, 40]])

    @step("several images")
    def test_channels_go_down_the_rows_and_images_along_the_columns(self):
        X, col = floats([[[[1, 2]], [[3, 4]]], [[[5, 6]], [[7, 8]]]]), stale(4, 2)
        im2col(X, Window(kernel=(1, 2)), Piece(range(2), range(1), range(1)), col)
        expect(col, [[1, 5], [2, 6], [3, 7], [4, 8]])

    @pytest.mark.parametrize(("window", "piece"), HARD)
    def test_any_window_and_any_piece(self, rng, window, piece):
        X = numbers(rng, 2, 3, 3, 4)
        wanted = patches_as_columns(X, window, piece)
        col = stale(*wanted.shape)
        im2col(X, window, piece, col)
        expect(col, wanted)

    @step("no loop over the images")
    def test_the_steps_of_python_do_not_grow_with_the_image(self):
        X, window, col = np.ones((4, 5, 9, 9), np.float32), Window(kernel=(2, 2)), stale(20, 256)
        few, all = Piece(range(1), range(1), range(1)), Piece(range(4), range(8), range(8))
        small = python_steps(im2col, X[:1, :1].copy(), window, few, stale(4, 1))
        expect_no_more_steps(python_steps(im2col, X, window, all, col), small)


@pytest.mark.spec("MATH-7")
class TestConvCol2Im:
    def test_a_pixel_gets_the_sum_from_every_patch_that_it_is_in(self):
        col, X = floats([[1, 2, 3], [10, 20, 30]]), np.zeros((1, 1, 1, 4), np.float32)
        col2im(col, Window(kernel=(1, 2)), Piece(range(1), range(1), range(3)), X)
        expect(X, [[[[1, 12, 23, 30]]]])

    def test_it_adds_to_what_x_holds(self):
        col, X = floats([[1, 2]]), floats([[[[100, 200]]]])
        col2im(col, Window(), Piece(range(1), range(1), range(2)), X)
        expect(X, [[[[101, 202]]]])

    @pytest.mark.parametrize(("window", "piece"), HARD)
    def test_it_is_the_gradient_of_im2col(self, rng, window, piece):
        X = np.zeros((2, 3, 3, 4))
        col = numbers(rng, *patches_as_columns(X, window, piece).shape, dtype=np.float64)
        wanted = slopes(lambda X: (patches_as_columns(X, window, piece) * col).sum(), X)
        col2im(col, window, piece, X)
        expect(X, wanted)


@pytest.mark.spec("NUM-4")
class TestConvForward:
    @step("the product")
    def test_one_filter_slides_over_one_image(self):
        x, w = floats([[[[1, 2, 3], [4, 5, 6]]]]), floats([[[[1, 10]]]])
        expect(run("Conv", x, w), [[[[21, 32], [54, 65]]]], "nan is what y held before the run.")

    def test_several_images_channels_and_filters(self, rng):
        x, w = numbers(rng, 2, 2, 2, 3), numbers(rng, 3, 2, 2, 2)
        expect(run("Conv", x, w), convolved(x, w))

    def test_every_piece_reaches_y(self, small_pieces):
        x, w = np.ones((1, 1, 1, 40), np.float32), floats([[[[2]]]])
        expect(np.unique(run("Conv", x, w)), [2], "These 40 positions make two pieces.")

    @step("the bias")
    def test_each_filter_has_a_bias(self, rng):
        x, w, b = numbers(rng, 2, 2, 2, 3), numbers(rng, 3, 2, 2, 2), numbers(rng, 3)
        expect(run("Conv", x, w, b), convolved(x, w) + b.reshape(3, 1, 1))

    def test_the_bias_is_added_once_however_many_pieces_there_are(self, small_pieces):
        x, w, b = np.ones((1, 1, 1, 40), np.float32), floats([[[[2]]]]), floats([100])
        expect(np.unique(run("Conv", x, w, b)), [102], "These 40 positions make two pieces.")

    def test_it_uses_only_the_math_functions_and_so_runs_on_any_device(self):
        x, w, b = floats([[[[1, 2, 3]]]]), floats([[[[1, 10]]]]), floats([100])
        expect(run_on_pretend_gpu("Conv", x, w, b)[0], [[[[121, 132]]]])

    @step("groups")
    def test_each_group_of_filters_sees_only_its_own_channels(self):
        x, w = floats([[[[1, 2, 3]], [[4, 5, 6]]]]), floats([[[[10]]], [[[100]]]])
        expect(run("Conv", x, w, group=2), [[[[10, 20, 30]], [[400, 500, 600]]]])

    def test_groups_strides_and_pads_in_several_pieces(self, rng, small_pieces):
        x, w = numbers(rng, 2, 4, 3, 4), numbers(rng, 6, 2, 2, 3)
        y = run("Conv", x, w, stride=2, pad=1, group=2)
        expect(y, convolved(x, w, stride=2, pad=1, group=2))


@pytest.mark.spec("NUM-4")
class TestConvBackward:
    @step("dW")
    def test_dw_of_one_filter_on_one_image(self):
        x, w, dy = floats([[[[1, 2, 3]]]]), floats([[[[1, 10]]]]), floats([[[[1, 100]]]])
        dw, _ = run("ConvGradient", x, w, dy, outputs=2)
        expect(dw, [[[[201, 302]]]], "nan is what dw held before the run.")

    def test_dw_agrees_with_finite_differences(self, rng):
        x, w, dy = numbers(rng, 2, 2, 2, 4), numbers(rng, 3, 2, 2, 2), numbers(rng, 2, 3, 1, 3)
        dw, _ = run("ConvGradient", x, w, dy, outputs=2)
        expect(dw, slopes(lambda w: (convolved(x, w) * dy).sum(), w))

    def test_every_piece_contributes_to_dw(self, small_pieces):
        x = dy = np.ones((1, 1, 1, 40), np.float32)  # two pieces, of 30 and 10 positions
        dw, _ = run("ConvGradient", x, floats([[[[2]]]]), dy, outputs=2)
        expect(dw, [[[[40]]]], "dW is a sum over the pieces, so each gemm must add to it.")

    @step("dX")
    def test_dx_of_one_filter_on_one_image(self):
        x, w, dy = floats([[[[1, 2, 3]]]]), floats([[[[1, 10]]]]), floats([[[[1, 100]]]])
        _, _, dx = run("ConvGradient", x, w, dy, outputs=3)
        expect(dx, [[[[1, 110, 1000]]]], "nan is what dx held before the run.")

    def test_dx_agrees_with_finite_differences(self, rng):
        x, w, dy = numbers(rng, 2, 2, 2, 4), numbers(rng, 3, 2, 2, 2), numbers(rng, 2, 3, 1, 3)
        _, _, dx = run("ConvGradient", x, w, dy, outputs=3)
        expect(dx, slopes(lambda x: (convolved(x, w) * dy).sum(), x))

    def test_every_piece_contributes_to_dx(self, small_pieces):
        x = dy = np.ones((1, 1, 1, 40), np.float32)  # two pieces, of 30 and 10 positions
        _, _, dx = run("ConvGradient", x, floats([[[[2]]]]), dy, outputs=3)
        expect(np.unique(dx), [2], "Each piece must leave the others' part of dX as it is.")

    def test_it_uses_only_the_math_functions_and_so_runs_on_any_device(self):
        x, w, dy = floats([[[[1, 2, 3]]]]), floats([[[[1, 10]]]]), floats([[[[1, 100]]]])
        dw, _, dx = run_on_pretend_gpu("ConvGradient", x, w, dy, outputs=3)
        expect((dw.ravel().tolist(), dx.ravel().tolist()), ([201, 302], [1, 110, 1000]))

    @step("groups")
    def test_groups_and_pads_in_several_pieces(self, rng, small_pieces):
        x, w, dy = numbers(rng, 2, 4, 2, 3), numbers(rng, 6, 2, 2, 3), numbers(rng, 2, 6, 3, 3)
        dw, _, dx = run("ConvGradient", x, w, dy, outputs=3, pad=1, group=2)
        expect(dw, slopes(lambda w: (convolved(x, w, pad=1, group=2) * dy).sum(), w))
        expect(dx, slopes(lambda x: (convolved(x, w, pad=1, group=2) * dy).sum(), x))


@pytest.mark.spec("NUM-6")
class TestPoolMax:
    def test_each_window_gives_its_largest_value(self):
        x = floats([[[[1, 5, 2, 0], [3, 4, 8, 6]]]])
        expect(run("MaxPool", x, kernel=2, stride=2), [[[[5, 8]]]], "nan is what y held before.")

    def test_neither_0_nor_the_padding_beats_a_negative_number(self):
        x = floats([[[[-3, -1e30, -2e30]]]])
        expect(run("MaxPool", x, kernels=[1, 2], pads=[0, 1, 0, 1]), [[[[-3, -3, -1e30, -2e30]]]])

    def test_overlapping_windows_on_several_images_and_channels(self, rng):
        x = numbers(rng, 2, 2, 3, 5)
        y = run("MaxPool", x, kernel=3, stride=2, pad=1)
        expect(y, windows_of(x, (3, 3), (2, 2), pad=1, padding=-np.inf).max(axis=(4, 5)))

    def test_one_window_may_cover_the_whole_image(self, rng):
        x = numbers(rng, 2, 2, 2, 3)
        expect(run("MaxPool", x, global_pooling=True), x.max(axis=(2, 3), keepdims=True))


@pytest.mark.spec("NUM-6")
class TestPoolMaxGradient:
    @step("the gradient goes to the maximum")
    def test_each_windows_gradient_goes_to_its_maximum(self):
        x, y, dy = (
            floats([[[[1, 5, 2, 0], [3, 4, 8, 6]]]]),
            floats([[[[5, 8]]]]),
            floats([[[[7, 9]]]]),
        )
        dx = run("MaxPoolGradient", x, y, dy, kernel=2, stride=2)
        expect(dx, [[[[0, 7, 0, 0], [0, 0, 9, 0]]]], "nan is what dx held before the run.")

    def test_the_maximum_of_two_windows_gets_both_gradients(self):
        x, y, dy = floats([[[[1, 5, 2]]]]), floats([[[[5, 5]]]]), floats([[[[7, 9]]]])
        expect(run("MaxPoolGradient", x, y, dy, kernels=[1, 2]), [[[[0, 16, 0]]]])

    def test_in_caffe2_each_pixel_of_a_tie_gets_it_all(self):
        x, y, dy = floats([[[[1, 5], [5, 5]]]]), floats([[[[5]]]]), floats([[[[7]]]])
        expect(run("MaxPoolGradient", x, y, dy, kernel=2), [[[[0, 7], [7, 7]]]])

    @step("Caffe's rule for ties")
    def test_in_caffe_only_the_first_of_each_window_does(self):
        x, y, dy = floats([[[[1, 5, 5], [5, 5, 0]]]]), floats([[[[5, 5]]]]), floats([[[[7, 9]]]])
        dx = run("MaxPoolGradient", x, y, dy, kernel=2, convention="caffe")
        expect(dx, [[[[0, 16, 0], [0, 0, 0]]]])

    @pytest.mark.parametrize("convention", ["caffe2", "caffe"])
    def test_it_agrees_with_finite_differences(self, rng, convention):
        x, dy = rng.permutation(48).reshape(2, 2, 3, 4) * 1.0, rng.random((2, 2, 2, 2))
        window = {"kernel": 3, "stride": 2, "pad": 1, "convention": convention}
        dx = run("MaxPoolGradient", x, run("MaxPool", x, **window), dy, **window)
        expect(
            dx,
            slopes(
                lambda x: (windows_of(x, (3, 3), (2, 2), 1, padding=-1).max((4, 5)) * dy).sum(), x
            ),
        )


@pytest.mark.spec("NUM-6")
class TestPoolAverage:
    def test_each_window_gives_the_mean_of_its_pixels(self):
        x = floats([[[[1, 5, 2, 0], [3, 3, 8, 6]]]])
        expect(run("AveragePool", x, kernel=2, stride=2), [[[[3, 4]]]])

    def test_the_padding_is_not_counted(self, rng):
        x = numbers(rng, 2, 2, 3, 5)
        y = run("AveragePool", x, kernel=3, stride=2, pad=1)
        expect(y, np.nanmean(windows_of(x, (3, 3), (2, 2), pad=1, padding=np.nan), axis=(4, 5)))

    def test_one_window_may_cover_the_whole_image(self, rng):
        x = numbers(rng, 2, 2, 2, 3)
        expect(run("AveragePool", x, global_pooling=True), x.mean(axis=(2, 3), keepdims=True))

    def test_the_steps_of_python_do_not_grow_with_the_image(self):
        run("AveragePool", np.ones((1, 1, 3, 3)), kernel=2)
        small = python_steps(run, "AveragePool", np.ones((1, 1, 3, 3)), kernel=2)
        large = python_steps(run, "AveragePool", np.ones((5, 6, 20, 30)), kernel=2)
        expect_no_more_steps(large, small)
