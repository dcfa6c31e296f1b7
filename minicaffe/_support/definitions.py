"""What happens when a decorator such as `@operator` is given a name that is taken.

A user's definition replaces their own earlier one, so a notebook's cell can run twice. It also
replaces a built-in, since their program may be older than that built-in. The exceptions are the
names of the first release: no working program can have defined those, so they are refused.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from minicaffe.registry import Registry

_loading = ContextVar("loading built-ins", default=False)


@contextmanager
def built_ins() -> Iterator[None]:
    """Count all that is defined inside this block as minicaffe's own."""
    token = _loading.set(True)
    try:
        yield
    finally:
        _loading.reset(token)


class Definitions:
    """Knows which entries are built in, for registries that share names: operators, or layers."""

    def __init__(self, reserved: str) -> None:
        self.reserved = frozenset(reserved.split())
        self._built_in: dict[str, set[Registry[Any]]] = {}
        self._withdrawn: set[str] = set()

    def is_built_in(self, registry: Registry[Any], name: str) -> bool:
        """Say whether a registry's entry for a name is minicaffe's own."""
        return registry in self._built_in.get(name, ())

    def define(self, registry: Registry[Any], name: str, entry: object) -> None:
        """Register an entry by the rules above."""
        if not _loading.get():
            if not (name in self.reserved and self.is_built_in(registry, name)):
                self._built_in.get(name, set()).discard(registry)
                registry.discard(name)
            registry.Register(name, entry)
        # The GPU's operators are loaded late, when the user may have taken the name already.
        elif name not in self._withdrawn and (
            name not in registry or self.is_built_in(registry, name)
        ):
            registry.Register(name, entry)
            self._built_in.setdefault(name, set()).add(registry)

    def withdraw(self, name: str) -> None:
        """Give a name to the user: remove all that is built in under it, such as its gradient."""
        if not _loading.get() and name not in self.reserved:
            self._withdrawn.add(name)
            for registry in self._built_in.pop(name, ()):
                registry.discard(name)


OPERATOR_DEFINITIONS = Definitions("""
    Accuracy AdaDeltaUpdate Adagrad Adam Add AddGradient AtomicIter AveragePool AveragePoolGradient
    AveragedLoss AveragedLossGradient BatchNorm BatchNormGradient BilinearFill Cast CastGradient
    Checkpoint ClipFactor Concat ConstantFill ContrastiveLoss ContrastiveLossGradient Conv
    ConvGradient ConvTranspose ConvTransposeGradient Copy CopyCPUToGPU CopyGPUToCPU CopyOnDeviceLike
    CreateDB CreateMutex Crop CropGradient Div DivGradient Dropout DropoutGrad FC FCGradient
    FCTransposed FCTransposedGradient Flatten GaussianFill GivenTensorBoolFill GivenTensorDoubleFill
    GivenTensorFill GivenTensorInt16Fill GivenTensorInt64Fill GivenTensorIntFill
    GivenTensorStringFill Iter LRN LRNGradient LabelCrossEntropy LabelCrossEntropyGradient LeakyRelu
    LeakyReluGradient LearningRate Load MSRAFill MatMul Max MaxGradient MaxPool MaxPoolGradient
    MomentumSGDUpdate Mul MulGradient NextBatch OpenHDF5 OpenImageList OpenLMDB PRelu PReluGradient
    PositiveUnitballFill Power PowerGradient Print Python PythonGradient RMSPropUpdate Relu
    ReluGradient Reshape ResizeLike Save Scale Sigmoid SigmoidCrossEntropy
    SigmoidCrossEntropyGradient SigmoidGradient Softmax SoftmaxGradient SoftmaxWithLoss
    SoftmaxWithLossGradient SparseGaussianFill SpatialBN SpatialBNGradient Split SquaredL2Distance
    SquaredL2DistanceGradient StopGradient Sub SubGradient Sum Summarize Tanh TanhGradient
    TensorProtosDBInput TotalLoss Transpose UniformFill WeightDecay WeightedSum WeightedSumGradient
    XavierFill
""")
LAYER_DEFINITIONS = Definitions("""
    Accuracy BatchNorm Bias Concat ContrastiveLoss Convolution Crop Data Deconvolution Dropout
    DummyData Eltwise EuclideanLoss Flatten HDF5Data ImageData InnerProduct Input LRN MemoryData
    PReLU Pooling Power Python ReLU Reshape Scale Sigmoid SigmoidCrossEntropyLoss Silence Slice
    Softmax SoftmaxWithLoss Split TanH WindowData
""")
