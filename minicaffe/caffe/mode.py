"""Which device new nets are made on. As in Caffe, that is one setting for the whole process."""

from numbers import Integral

from minicaffe.context import create_context, seed
from minicaffe.errors import DeviceError, MissingExtraError, warn
from minicaffe.proto.caffe2_pb2 import PROTO_CUDA, DeviceOption
from minicaffe.proto.caffe_pb2 import SolverParameter

_use_gpu: bool | None = None  # None until the caller chooses
_gpu_number = 0


def set_mode_cpu() -> None:
    """Make nets and solvers on the CPU from now on. Those that exist stay where they are."""
    global _use_gpu
    _use_gpu = False


def set_mode_gpu() -> None:
    """Make nets and solvers on the GPU from now on, or raise an error that says what is missing."""
    global _use_gpu
    create_context(_gpu(_gpu_number))
    _use_gpu = True


def set_device(number: int) -> None:
    """Choose the GPU that `set_mode_gpu` means."""
    global _gpu_number
    if not isinstance(number, Integral) or number < 0:
        raise DeviceError(f"set_device takes the number of one GPU, such as 0, and not {number!r}.")
    _gpu_number = number


def set_random_seed(value: int) -> None:
    """Make fillers, dropout, cropping and mirroring repeatable. This is `minicaffe.seed`."""
    seed(value)


def current_device() -> DeviceOption:
    """Return the device for a new net."""
    return _gpu(_gpu_number) if _use_gpu else DeviceOption()


def solver_device(solver: SolverParameter) -> DeviceOption:
    """Return the device for a new solver. The caller's choice comes before the file's."""
    asks_for_gpu = solver.HasField("solver_mode") and solver.solver_mode == solver.GPU
    if _use_gpu is not None or not asks_for_gpu:
        return current_device()
    gpu = _gpu(solver.device_id if solver.HasField("device_id") else _gpu_number)
    try:
        create_context(gpu)
    except (DeviceError, MissingExtraError) as error:
        warn(f"The solver asks for a GPU, but trains on the CPU. {error}")
        return DeviceOption()
    return gpu


def _gpu(number: int) -> DeviceOption:
    return DeviceOption(device_type=PROTO_CUDA, device_id=number)
