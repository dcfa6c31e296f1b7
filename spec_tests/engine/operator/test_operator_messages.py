"""x"""

import numpy as np
import pytest

from minicaffe import core
from minicaffe.errors import MinicaffeError
from spec_tests.harness.running import run_operator

pytestmark = pytest.mark.spec("OP-8")


def call(type, *inputs, says, outputs=1, **args):
    """A call that must fail. An input is an array, or a shape."""
    arrays = [np.zeros(x, np.float32) if isinstance(x, tuple) else np.asarray(x) for x in inputs]
    return pytest.param(type, arrays, outputs, args, says, id=type)


def blob(index, *shape):
    return f'"in{index}" of shape {shape}'


def too_many(index, count, reason=""):
    return f"{blob(index, count)} must have 1 element(s){reason}."


X, W, BN = (1, 4, 5, 6), (4, 4, 3, 3), [(2, 3), *[(3,)] * 4]


BATCHES = "must be batches of equally many values."


RATE = ", as it is the learning rate"


SPATIAL_OUTPUTS = "In training there are 5 outputs: Y, the running mean and variance in place, and "


CAFFE_OUTPUTS = "In training there are 5 outputs: Y, the three sums in place, and "


NORMALIZATIONS = "normalization must be one of valid, full, batch_size, none."


BAD_BATCH = "It needs a batch_size of 1 or more, and no negative crop_size."


def contrastive(a, b, alike):
    says = (
        f"{blob(0, *a)} and {blob(1, *b)} must have equal rows, "
        f"and {blob(2, *alike)} a flag for each row."
    )
    return call("ContrastiveLoss", a, b, alike, says=says)


# fmt: off
CALLS = [
    call("Add", (3,), (3,), axis=0, says="axis has a meaning only with broadcast=1."),
    call("Add", (3,), (2,), says=f"{blob(0, 3)} and {blob(1, 2)} cannot be broadcast together. "
         "Their last axes are lined up, unless broadcast=1 and an axis are given."),
    call("Add", (1,), (2,), outputs=["in0"], says=f"{blob(0, 1)} cannot hold, in place, a result "
         "of shape (2,). Give the output its own name."),
    call("Div", [1], [0], says="An integer was divided by 0."),
    call("SpatialBN", *BN, is_test=1, outputs=["y", "in3"],
         says="With is_test there is one output, Y."),
    call("SpatialBN", *BN, is_test=0, says=SPATIAL_OUTPUTS + "two to save for the gradient."),
    call("SpatialBN", *BN[:4], (2,), is_test=1,
         says=f"{blob(4, 2)} must have 3 element(s), one for each channel of {blob(0, 2, 3)}."),
    call("BatchNorm", *BN[:3], (1,), is_test=0,
         says=CAFFE_OUTPUTS + "one to save for the gradient."),
    call("BatchNormGradient", (2, 3), (2,), (1,), is_test=1,
         says=f"{blob(1, 2)} must have 3 element(s), one for each channel of {blob(0, 2, 3)}."),
    call("BatchNormGradient", (2, 3), (2, 3), (2,), is_test=0,
         says=f"{blob(2, 2)} must have 3 element(s), one for each channel of {blob(1, 2, 3)}."),
    call("BatchNormGradient", (1, 3), (2, 3), (3,), is_test=0,
         says=f"{blob(0, 1, 3)} must have the shape (2, 3)."),
    call("NextBatch", (1,), batch_size=0, says=BAD_BATCH),
    call("NextBatch", (1,), batch_size=1, crop_size=-1, says=BAD_BATCH),
    call("BilinearFill", shape=[3], says="The shape (3,) does not end in a square."),
    call("BilinearFill", shape=[2, 2, 3], says="The shape (2, 2, 3) does not end in a square."),
    call("SigmoidCrossEntropy", (2,), (2,), normalization="mean", says=NORMALIZATIONS),
    call("SigmoidCrossEntropy", (), (), says=f"{blob(0)} and {blob(1)} {BATCHES}"),
    call("SigmoidCrossEntropy", (2, 3), (6,), says=f"{blob(0, 2, 3)} and {blob(1, 6)} {BATCHES}"),
    call("SigmoidCrossEntropy", (2, 3), (2,), says=f"{blob(0, 2, 3)} and {blob(1, 2)} {BATCHES}"),
    contrastive((), (), ()),
    contrastive((2, 3), (3, 2), (2,)),
    contrastive((2, 3), (2, 4), (2,)),
    contrastive((2, 3), (2, 3), (3,)),
    call("TotalLoss", (1,), weights=[1, 2], says="It needs one of `weights` for each input."),
    call("WeightDecay", (1,), (1,), outputs=["in0"], decay=1, norm="L3",
         says='norm must be "L1" or "L2".'),
    call("ClipFactor", (1,), threshold=-1, says="threshold cannot be negative."),
    call("RMSPropUpdate", *[(2,)] * 4, outputs=["in0", "in1"],
         says=f"The learning rate, {blob(3, 2)}, must be one number."),
    call("Checkpoint", [1], outputs=0, db="x", every=0, says="every must be 1 or more, not 0."),
    call("Conv", X, W, (3,),
         says=f"{blob(2, 3)} must have 4 element(s), one for each output channel."),
    call("ConvTranspose", X, W, legacy_pad=1,
         says="legacy_pad is not supported here: give the pads."),
    call("ConvTranspose", (1, 4, 0, 6), W,
         says=f"The pads (0, 0, 0, 0) leave nothing of the output for {blob(0, 1, 4, 0, 6)}."),
    call("CopyCPUToGPU", (1,), says="This runs on a GPU: give it a CUDA device_option."),
    call("Crop", (2, 3), (2, 3), says="The shape (2, 3) has no axis 2."),
    call("Crop", X, X, axis=1, offsets=[0, 0],
         says="Give one offset, or one for each of the 3 axes cut."),
    call("Crop", (2, 3), (2, 2), axis=1, offsets=[2],
         says=f"At the offsets [2], {blob(1, 2, 2)} does not fit inside {blob(0, 2, 3)}."),
    call("DropoutGrad", X, is_test=0, says="In training, the second input must be Dropout's mask."),
    call("ConstantFill", extra_shape=[1],
         says="extra_shape extends the shape of an input, and there is none."),
    call("MatMul", (2, 5), (4, 3), says=f"Cannot multiply {blob(0, 2, 5)}, taken as 2×5, by "
         f"{blob(1, 4, 3)}, taken as 4×3. Does one of them need trans_a=1 or trans_b=1?"),
    call("MaxPool", X, kernel=2, dilation=2, says="Pooling has no dilation."),
    call("MaxPool", X, global_pooling=1, pad=1, says="global_pooling takes no pad and no stride."),
    call("Python", token="?",
         says="Its function is not in this process. Build it with net.Python(f)."),
    call("Reshape", (2,), outputs=2,
         says="Give the new shape once: as the argument `shape`, or as an input."),
    call("WeightedSum", (2,), (1,), (2,),
         says="The inputs come in pairs: a tensor, then its weight."),
    call("WeightedSum", (2,), (2,), says=too_many(1, 2, ", as it is a weight")),
    call("Accuracy", (2, 3), np.zeros((2, 3), int), says=f"{blob(1, 2, 3)} must hold 2 class "
         f"numbers, to go with {blob(0, 2, 3)}. If they are one-hot, feed labels.argmax(axis=1)."),
    call("Accuracy", (2, 3), [0],
         says=f"{blob(1, 1)} must hold 2 class numbers, to go with {blob(0, 2, 3)}."),
    call("SoftmaxWithLoss", (1, 3), [0], (2,), outputs=2,
         says=too_many(2, 2, ", one for each label")),
    call("SoftmaxWithLoss", (1, 3), [0], outputs=2, normalization="mean", says=NORMALIZATIONS),
    call("MomentumSGDUpdate", *[(2,)] * 4, outputs=3, says=too_many(2, 2, RATE)),
    call("Adagrad", *[(2,)] * 4, outputs=2, says=too_many(3, 2, RATE)),
    call("Adam", *[(2,)] * 5, [0], outputs=3, says=too_many(4, 2, RATE)),
    call("Adam", *[(1,)] * 5, [0, 0], outputs=3, says=too_many(5, 2, ", as it is the counter")),
    call("Iter", [0, 0], outputs=["in0"], says=too_many(0, 2)),
]
# fmt: on


def explanation(caught):
    """The message, without the first line, which names the operator."""
    return str(caught.value).split(":\n  ", 1)[1]


@pytest.mark.parametrize(("type", "inputs", "outputs", "args", "says"), CALLS)
def test_what_a_refused_call_says(impl, type, inputs, outputs, args, says):
    with pytest.raises(MinicaffeError) as caught:
        run_operator(impl, None, type, inputs, outputs, **args)
    assert explanation(caught) == says


@pytest.mark.spec("GRAD-4")
@pytest.mark.parametrize(
    ("add", "says"),
    [
        (
            lambda net: net.Dropout("x", "y", is_test=0),
            "Its gradient needs the mask. Name a second output to keep it.",
        ),
        (
            lambda net: net.SpatialBN(list("xsbmv"), "y", is_test=0),
            SPATIAL_OUTPUTS + "two to save.",
        ),
        (lambda net: net.BatchNorm(list("xmvn"), "y", is_test=0), CAFFE_OUTPUTS + "one to save."),
        (
            lambda net: net.Python(print)("x", "y"),
            "A loss depends on it, but it has no grad_f: net.Python(f, grad_f).",
        ),
    ],
    ids=["Dropout", "SpatialBN", "BatchNorm", "Python"],
)
def test_what_a_refused_gradient_says(add, says):
    net = core.Net("lacking")
    add(net)
    with pytest.raises(MinicaffeError) as caught:
        net.AddGradientOperators(["y"])
    assert explanation(caught) == says
