"""CUDAContext: a GPU, behind the interface that the CPU has."""

from minicaffe.context import CONTEXTS, Buffer, Context, MathFunctions
from minicaffe.cuda import math_functions as gpu
from minicaffe.cuda.array import DeviceArray
from minicaffe.cuda.device import Device, get_device
from minicaffe.proto.caffe2_pb2 import DeviceOption
from minicaffe.typemeta import TypeMeta

__all__: list[str] = []


@CONTEXTS.entry("CUDA")
class CUDAContext(Context[DeviceArray]):
    """The GPU that the option's `device_id` names. Without one, this is a `DeviceError`."""

    device_type = "CUDA"
    # A launch costs the same however little it does, so a GPU wants its work in large pieces.
    scratch_limit = 1 << 26
    math = MathFunctions[DeviceArray](
        gemm=gpu.caffe_gpu_gemm,
        gemv=gpu.caffe_gpu_gemv,
        axpy=gpu.caffe_gpu_axpy,
        axpby=gpu.caffe_gpu_axpby,
        scal=gpu.caffe_gpu_scal,
        scale=gpu.caffe_gpu_scale,
        add_scalar=gpu.caffe_gpu_add_scalar,
        dot=gpu.caffe_gpu_dot,
        asum=gpu.caffe_gpu_asum,
        set=gpu.caffe_gpu_set,
        copy=gpu.caffe_gpu_copy,
        add=gpu.caffe_gpu_add,
        sub=gpu.caffe_gpu_sub,
        mul=gpu.caffe_gpu_mul,
        div=gpu.caffe_gpu_div,
        maximum=gpu.caffe_gpu_maximum,
        exp=gpu.caffe_gpu_exp,
        log=gpu.caffe_gpu_log,
        abs=gpu.caffe_gpu_abs,
        sqr=gpu.caffe_gpu_sqr,
        sqrt=gpu.caffe_gpu_sqrt,
        sign=gpu.caffe_gpu_sign,
        powx=gpu.caffe_gpu_powx,
        add_bias=gpu.caffe_gpu_add_bias,
        sum_channels=gpu.caffe_gpu_sum_channels,
        rng_uniform=gpu.caffe_gpu_rng_uniform,
        rng_gaussian=gpu.caffe_gpu_rng_gaussian,
        rng_bernoulli=gpu.caffe_gpu_rng_bernoulli,
        im2col=gpu.im2col_gpu,
        col2im=gpu.col2im_gpu,
    )

    def __init__(self, option: DeviceOption | None = None, stream: int = 0) -> None:
        super().__init__(option, stream)
        self.gpu = get_device(self.option.device_id)
        self._name = f"CUDA:{self.gpu.gpu_id}"

    @property
    def device(self) -> str:
        return self._name

    def New(self, meta: TypeMeta, count: int) -> DeviceArray:
        return DeviceArray.empty((count,), meta.dtype, self.gpu)

    def Copy(self, count: int, source: Buffer, target: Buffer) -> None:
        gpu.caffe_gpu_copy(count, source, target)

    def SwitchToDevice(self) -> Device:
        return self.gpu

    def FinishDeviceComputation(self) -> None:
        self.gpu.wait()
