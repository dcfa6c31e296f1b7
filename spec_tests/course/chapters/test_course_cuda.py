"""Chapter 14: CUDA kernels, on a GPU or on the emulator."""

import numpy as np
import pytest

from minicaffe.cuda import to_device
from minicaffe.cuda.kernel import kernel
from minicaffe.cuda.math_functions import caffe_gpu_axpy, caffe_gpu_dot, im2col_gpu, tiled_gemm
from minicaffe.im2col import Piece, Window
from spec_tests.course.chapters.counting import expect_a_tree, expect_shared_work, on_the_emulator
from spec_tests.course.chapters.expecting import expect, floats, numbers, stale, step
from spec_tests.course.chapters.operating import patches_as_columns
from spec_tests.course.chapters.test_course_convolution import HARD

pytestmark = pytest.mark.gpu


@pytest.fixture
def emulated(monkeypatch):
    monkeypatch.setenv("MINICAFFE_CUDA", "emulate")


def launch(file, name, *args, blocks, threads):
    kernel(file, name).launch((blocks, 1), (threads, 1, 1), *args)


@pytest.mark.spec("GPU-1")
class TestCudaAxpy:
    @step("one element for each thread")
    def test_more_threads_than_elements(self):
        x, y = to_device(floats([1, 2, 3])), to_device(floats([10, 20, 30]))
        caffe_gpu_axpy(3, -2, x, y)  # one block of 256 threads
        expect(y.get(), [8, 16, 24])

    def test_several_blocks(self):
        x, y = to_device(floats([1, 2, 3, 4, 5, 6])), to_device(floats([10] * 6))
        launch("math.cu", "axpy", 5, 1.0, x, y, blocks=3, threads=2)
        expect(y.get(), [11, 12, 13, 14, 15, 10])

    @step("more elements than threads")
    def test_more_elements_than_threads(self):
        x, y = to_device(floats(range(15))), to_device(floats([100] * 15))
        launch("math.cu", "axpy", 15, 1.0, x, y, blocks=2, threads=3)
        expect(y.get(), np.arange(100, 115))

    @on_the_emulator
    def test_the_threads_share_the_work(self):
        x, y = to_device(floats([1] * 4096)), to_device(floats([10] * 4096))
        launch("math.cu", "axpy", 4096, 1.0, x, y, blocks=8, threads=8)
        expect(np.unique(y.get()), [11])
        expect_shared_work(threads=64)


@pytest.mark.spec("GPU-1")
class TestCudaBias:
    def test_each_row_of_a_matrix_gets_the_bias(self):
        bias, y = to_device(floats([10, 20, 30])), to_device(floats([[1, 2, 3], [4, 5, 6]]))
        launch("math.cu", "add_bias", 6, 3, 1, bias, y, blocks=1, threads=8)
        expect(y.get(), [[11, 22, 33], [14, 25, 36]])

    def test_each_pixel_of_a_channel_gets_that_channels_bias(self):
        bias, y = to_device(floats([100, 200])), to_device(floats(range(12)).reshape(2, 2, 3))
        launch("math.cu", "add_bias", 12, 2, 3, bias, y, blocks=2, threads=2)
        expect(y.get(), [[[100, 101, 102], [203, 204, 205]], [[106, 107, 108], [209, 210, 211]]])

    @on_the_emulator
    def test_the_threads_share_the_work(self):
        bias, y = to_device(floats([1, 2])), to_device(floats([10] * 4096))
        launch("math.cu", "add_bias", 4096, 2, 1024, bias, y, blocks=8, threads=8)
        expect(np.unique(y.get()), [11, 12])
        expect_shared_work(threads=64)


@pytest.mark.spec("GPU-1")
class TestCudaBlockSum:
    @step("the right sum")
    def test_a_dot_product_in_which_three_threads_have_a_value(self):
        x, y = to_device(floats([1, 2, 3])), to_device(floats([1, 10, 100]))
        expect(caffe_gpu_dot(3, x, y), 321.0)

    def test_one_in_which_every_thread_of_several_blocks_has(self, rng):
        x, y = numbers(rng, 5000), numbers(rng, 5000)
        expect(caffe_gpu_dot(5000, to_device(x), to_device(y)), float(x @ y))

    def test_every_thread_gets_the_sum_and_may_ask_again_at_once(self, tmp_path):
        sums = to_device(stale(2, 256))
        launch(twice(tmp_path), "twice", sums, blocks=1, threads=256)  # sums threadIdx.x, then 1
        expect(np.unique(sums.get()[0]), [32640])
        expect(np.unique(sums.get()[1]), [256])

    @step("a tree")
    @on_the_emulator
    def test_no_thread_waits_for_256_additions_in_a_row(self, tmp_path):
        launch(twice(tmp_path), "twice", to_device(stale(2, 256)), blocks=1, threads=256)
        expect_a_tree(calls=2)


def twice(folder):
    (folder / "twice.cu").write_text("""#include "common.cuh"
        extern "C" __global__ void twice(Dtype* sums) {
          for (int round = 0; round < 2; round++)
            sums[round * THREADS + threadIdx.x] = block_sum(Dtype(round ? 1 : threadIdx.x));
        }""")
    return folder / "twice.cu"


@pytest.mark.spec("GPU-1")
class TestCudaRace:
    def test_a_product_that_fits_in_one_tile(self, rng):
        a, b, c = numbers(rng, 2, 3), numbers(rng, 3, 4), to_device(stale(2, 4))
        tiled_gemm(False, False, 2, 4, 3, 1, to_device(a), to_device(b), 0, c)
        expect(c.get(), a @ b)

    def test_a_product_of_several_tiles(self, rng):
        a, b, old = numbers(rng, 40, 18), numbers(rng, 35, 40), numbers(rng, 18, 35)
        c = to_device(old)
        tiled_gemm(True, True, 18, 35, 40, 2, to_device(a), to_device(b), 3, c)
        expect(c.get(), 2 * a.T @ b.T + 3 * old)


@pytest.mark.spec("GPU-1")
class TestCudaIm2Col:
    @step("one image with one channel")
    def test_each_patch_becomes_a_column(self):
        X, col = to_device(floats([[[[1, 2, 3, 4], [5, 6, 7, 8]]]])), to_device(stale(4, 3))
        im2col_gpu(X, Window(kernel=(2, 2)), Piece(range(1), range(1), range(3)), col)
        expect(col.get(), [[1, 2, 3], [2, 3, 4], [5, 6, 7], [6, 7, 8]])

    def test_more_work_than_threads(self):
        X, col = to_device(floats([[[[1, 2, 3, 4, 5]]]])), to_device(stale(2, 4))
        w, piece = (1, 5, 1, 2, 1, 1, 1, 1, 0, 0, 0, 0), (1, 1, 4, 0, 0)  # a kernel of 1×2
        launch("im2col.cu", "im2col", 4, 1, w, piece, X, col, blocks=1, threads=2)
        expect(col.get(), [[1, 2, 3, 4], [2, 3, 4, 5]])

    @step("the padding")
    def test_the_padding_is_0(self):
        X, col = to_device(floats([[[[1, 2, 3]]]])), to_device(stale(3, 3))
        im2col_gpu(X, Window((1, 3), pads=(0, 1, 0, 1)), Piece(range(1), range(1), range(3)), col)
        expect(col.get(), [[0, 1, 2], [1, 2, 3], [2, 3, 0]])

    @step("any window and any piece")
    @pytest.mark.parametrize(("window", "piece"), HARD)
    def test_any_window_and_any_piece(self, rng, window, piece):
        X = numbers(rng, 2, 3, 3, 4)
        wanted = patches_as_columns(X, window, piece)
        col = to_device(stale(*wanted.shape))
        im2col_gpu(to_device(X), window, piece, col)
        expect(col.get(), wanted)

    @on_the_emulator
    def test_the_threads_share_the_work(self):
        X, col = to_device(floats([1] * 1025)), to_device(stale(2, 1024))
        w, piece = (1, 1025, 1, 2, 1, 1, 1, 1, 0, 0, 0, 0), (1, 1, 1024, 0, 0)  # a kernel of 1×2
        launch("im2col.cu", "im2col", 1024, 1, w, piece, X, col, blocks=8, threads=8)
        expect(np.unique(col.get()), [1])
        expect_shared_work(threads=64)
