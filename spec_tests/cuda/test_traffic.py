"""The emulator's counts of bytes and bank conflicts, on cases that are worked out by hand."""

from pathlib import Path

import numpy as np
import pytest

from minicaffe.cuda import DeviceArray, Kernel, to_device
from minicaffe.cuda import math_functions as gpu
from minicaffe.cuda.emulator.runtime import last_work

pytestmark = [pytest.mark.gpu, pytest.mark.spec("GPU-5c")]

SECTOR = 32


@pytest.fixture(autouse=True)
def emulated(monkeypatch):
    """Only the emulator counts, also where there is a GPU."""
    monkeypatch.setenv("MINICAFFE_CUDA", "emulate")


def launch(name, grid, block, *args):
    Kernel(Path(__file__).with_name("textbook.cu"), name).launch(grid, block, *args)
    return last_work()


@pytest.mark.parametrize(
    ("stride", "offset", "sectors"),
    [(1, 0, 4), (1, 1, 5), (1, 8, 4), (2, 0, 8), (8, 0, 32), (19, 0, 32), (0, 3, 1), (-1, 191, 4)],
)
def test_a_warp_moves_each_sector_that_it_touches(rng, stride, offset, sectors):
    x, y = rng.random(4000, np.float32), DeviceArray.empty((192,), np.float32)
    work = launch("copy", (3, 1), (64, 1, 1), stride, offset, to_device(x), y)
    assert np.array_equal(y.get(), x[offset + stride * np.arange(192)])
    assert (work.bytes_read, work.bytes_written) == (6 * sectors * SECTOR, 192 * 4)
    assert work.bank_conflicts == 0


def test_a_warp_never_spans_two_blocks(rng):
    x, y = to_device(rng.random(12, np.float32)), DeviceArray.empty((12,), np.float32)
    assert launch("copy", (3, 1), (4, 1, 1), 1, 0, x, y).bytes_read == 3 * SECTOR


@pytest.mark.parametrize(
    ("name", "written_for_each", "conflicts_of_a_warp"),
    [("transpose", SECTOR, 0), ("tiled_transpose", 4, 31), ("padded_transpose", 4, 0)],
)
def test_a_tile_coalesces_a_transpose_and_padding_frees_its_banks(
    rng, name, written_for_each, conflicts_of_a_warp
):
    x, y = rng.random((64, 96), np.float32), DeviceArray.empty((96, 64), np.float32)
    work = launch(name, (3, 2), (32, 32, 1), 64, 96, to_device(x), y)
    assert np.array_equal(y.get(), x.T)
    assert (work.bytes_read, work.bytes_written) == (x.nbytes, x.size * written_for_each)
    assert work.bank_conflicts == x.size // 32 * conflicts_of_a_warp


@pytest.mark.parametrize(
    ("dtype", "stride", "conflicts"),
    [
        *[(np.float32, stride, ways - 1) for stride, ways in [(1, 1), (2, 2), (3, 1), (12, 4)]],
        (np.float32, 0, 0),  # all read one word, which is broadcast
        (np.float64, 1, 0),
        (np.float64, 2, 2),  # four rounds in place of two
    ],
)
def test_a_stride_shares_its_common_factor_with_the_32_banks(rng, dtype, stride, conflicts):
    x, y = to_device(rng.random(1024, dtype)), DeviceArray.empty((32,), dtype)
    assert launch("read_shared", (1, 1), (32, 1, 1), stride, x, y).bank_conflicts == conflicts


def test_tiles_of_16_read_an_eighth_of_what_a_naive_gemm_does(rng):
    M, N, K = 32, 48, 80
    a, b = rng.random((M, K), np.float32), rng.random((K, N), np.float32)
    A, B, C = to_device(a), to_device(b), DeviceArray.empty((M, N), np.float32)

    # A warp is two rows of 16 threads. For each k it touches two sectors of A and two of B.
    naive = launch("naive_gemm", (N // 16, M // 16), (16, 16, 1), N, K, A, B, C)
    np.testing.assert_allclose(C.get(), a @ b, rtol=1e-5)
    assert naive.bytes_read == M * N // 32 * K * 4 * SECTOR

    # A is read once for each column of tiles, and B once for each row of them.
    gpu.tiled_gemm(False, False, M, N, K, 1, A, B, 0, C)
    tiled = last_work()
    assert tiled.bytes_read == a.nbytes * N // 16 + b.nbytes * M // 16 == naive.bytes_read / 8
    assert (tiled.bytes_written, naive.bytes_written) == (M * N * 4, M * N * 4)
    assert tiled.bank_conflicts == 0


def test_a_grid_stride_loop_moves_each_byte_once(rng):
    n = 8192 * 256 + 1000  # more than one turn of the largest grid
    x, y = to_device(rng.random(n, np.float32)), DeviceArray.empty((n,), np.float32)
    gpu.caffe_gpu_sqr(n, x, y)
    assert (last_work().bytes_read, last_work().bytes_written) == (4 * n, 4 * n)


def test_a_very_long_loop_is_counted_without_keeping_its_addresses():
    x, y = to_device(np.ones(8, np.float32)), DeviceArray.empty((2,), np.float32)
    work = launch("add_up", (1, 1), (2, 1, 1), 2**18 + 5, x, y)
    assert work.bytes_read == (2**18 + 2 * 5) * SECTOR
