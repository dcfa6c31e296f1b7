"""What copies, pickles, forks and interrupts do to things that live on a GPU."""

import copy
import os
import pickle
import signal

import numpy as np
import pytest

from minicaffe import core, workspace
from minicaffe.context import create_context
from minicaffe.cuda import DeviceArray, Kernel, to_device
from minicaffe.cuda import math_functions as gpu
from minicaffe.cuda.device import get_device
from minicaffe.cuda.kernel import FOLDER
from minicaffe.errors import DeviceError, MathError
from minicaffe.tensor import Tensor

pytestmark = [pytest.mark.gpu, pytest.mark.spec("GPU-9")]

CUDA = core.DeviceOption(1)
DEEP = [copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))]


@pytest.mark.parametrize("duplicate", [copy.copy, *DEEP])
def test_a_copy_of_an_array_has_its_values_in_other_memory(duplicate, rng):
    values = rng.random((4, 3))
    original = to_device(values)
    twin = duplicate(original[1:3])
    gpu.caffe_gpu_set(12, 0, original)
    del original
    np.testing.assert_array_equal(twin.get(), values[1:3], strict=True)


@pytest.mark.parametrize("duplicate", DEEP)
def test_a_copy_of_a_tensor_keeps_its_values_when_it_is_resized(duplicate, rng):
    values = rng.random((2, 3))
    original = Tensor((2, 3), values, create_context(CUDA))
    twin = duplicate(original)
    gpu.caffe_gpu_scal(6, 2, twin.data())
    twin.Resize((3, 2))
    np.testing.assert_array_equal(twin.to_numpy(), 2 * values.reshape(3, 2))
    np.testing.assert_array_equal(original.to_numpy(), values)


@pytest.mark.parametrize("duplicate", [copy.copy, *DEEP])
def test_a_copy_of_a_context_or_a_kernel_works_on_the_same_gpu(duplicate):
    x, square = to_device([2.0]), Kernel(FOLDER / "math.cu", "square")
    square(1, x, x)
    duplicate(square)(1, x, x)
    assert x.get() == [16] and duplicate(create_context(CUDA)).gpu is x.device


@pytest.mark.posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_of_the_emulator_has_its_own_values(monkeypatch):
    monkeypatch.setenv("MINICAFFE_CUDA", "emulate")
    x = to_device([2.0])
    if (child := os.fork()) == 0:
        try:
            gpu.caffe_gpu_scal(1, 3, x)
            os._exit(int(x.get()[0]))
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 6 and x.get() == [2]


def interrupt_often(work, rng, times=400):
    """Interrupt `work` at random moments. Each must arrive, and leave no context pushed."""
    work()
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for delay in rng.uniform(1e-5, 5e-4, times):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, delay)
                for _ in range(20_000):
                    work()
            assert not get_device().is_current()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)


@pytest.mark.posix
def test_an_interrupt_is_not_lost_while_arrays_come_and_go(rng):
    def work():
        x = to_device([1.0, 2.0])
        gpu.caffe_gpu_scal(2, 3, x)
        assert x.get().tolist() == [3, 6]

    interrupt_often(work, rng)


@pytest.mark.posix
def test_an_interrupted_net_runs_again_while_its_shapes_change(rng):
    net = core.Net("chain")
    net.Relu(net.Scale("x", "y", scale=2.0), "z")
    net.RunAllOnGPU()
    workspace.CreateNet(net, input_blobs=["x"])

    def work():
        x = rng.standard_normal(rng.integers(1, 50))
        workspace.FeedBlob("x", x, CUDA)
        workspace.RunNet(net)
        assert (workspace.FetchBlob("z") == np.maximum(2 * x, 0)).all()

    interrupt_often(work, rng)


@pytest.mark.spec("GPU-1")
def test_an_arrays_arguments_take_effect_or_are_refused():
    assert DeviceArray.empty((2,), np.int32, np.int64(0)).device is get_device()
    with pytest.raises(DeviceError, match="no GPU 99"):
        DeviceArray.empty((2,), np.int32, 99)
    with pytest.raises(MathError, match="Cannot reshape"):
        to_device(np.ones(6)).reshape((-2, -3))


@pytest.mark.spec("GPU-7")
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_kernel_may_have_any_line_ends(line_end, tmp_path):
    lines = ["// doubles", "#define TWICE(x) \\", "  2 * x", 'extern "C" __global__']
    lines.append("void twice(int n, Dtype* y) { if (threadIdx.x < n) *y = TWICE(*y); }")
    (tmp_path / "twice.cu").write_bytes(line_end.join(lines).encode("utf-8-sig"))
    y = to_device([4.0])
    Kernel(tmp_path / "twice.cu", "twice")(1, y)
    assert y.get() == [8]
