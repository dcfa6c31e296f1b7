"""CUDAContext: a GPU, behind the interface that the CPU has."""

from contextlib import AbstractContextManager, nullcontext

from minicaffe.context import CONTEXTS, Buffer, Context, MathFunctions
from minicaffe.cuda import math_functions as gpu
from minicaffe.cuda.array import DeviceArray
from minicaffe.cuda.device import OPEN_GPUS, get_device
from minicaffe.proto.caffe2_pb2 import DeviceOption
from minicaffe.typemeta import TypeMeta


@CONTEXTS.entry("CUDA")
class CUDAContext(Context[DeviceArray]):
    """The GPU that the option's `device_id` names. Without one, this is a `DeviceError`.

    `stream` numbers the random generator, as on the CPU. It does not choose a CUDA stream.
    """

    device_type = "CUDA"
    # A launch costs the same however little it does, so a GPU wants its work in large pieces.
    scratch_limit = 1 << 26
    math = MathFunctions[DeviceArray].found_in(gpu, "gpu")

    def __init__(self, option: DeviceOption | None = None, stream: int = 0) -> None:
        super().__init__(option, stream)
        self.gpu = get_device(self.option.device_id)
        self._name = f"CUDA:{self.gpu.gpu_id}"

    @classmethod
    def release_memory(cls) -> None:
        for device in OPEN_GPUS:
            device.release_memory()

    @property
    def device(self) -> str:
        return self._name

    def New(self, meta: TypeMeta, count: int) -> DeviceArray:
        return DeviceArray.empty((count,), meta.dtype, self.gpu)

    def Copy(self, count: int, source: Buffer, target: Buffer) -> None:
        gpu.caffe_gpu_copy(count, source, target)

    def SwitchToDevice(self) -> AbstractContextManager[object]:
        return nullcontext() if self.gpu.is_current() else self.gpu.current()

    def FinishDeviceComputation(self) -> None:
        self.gpu.wait()
