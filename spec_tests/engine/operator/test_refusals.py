"""OP-4 and OP-8: what each operator refuses, and the facts that its refusal states."""

import numpy as np
import pytest

from minicaffe.errors import OperatorError
from spec_tests.engine.helpers import assert_readable
from spec_tests.harness.running import refused, run_operator


def no(type, inputs, facts, outputs=1, **args):
    """A call that must fail. An input is an array, or a shape. Facts are separated by |."""
    arrays = [np.zeros(x, np.float32) if isinstance(x, tuple) else np.asarray(x) for x in inputs]
    return pytest.param(type, arrays, outputs, args, facts.split("|"), id=f"{type}-{facts[:30]}")


X, W = (1, 4, 5, 6), (2, 4, 3, 3)


BN, STATISTICS = [(2, 3), *[(3,)] * 4], ["y", "in3", "in4", "m", "s"]


ONE = np.zeros(1, np.int64)


NORMALIZATIONS = "normalization|valid|full|batch_size|none"
REFUSALS = [
    no("ConstantFill", [(2,)], '"in0"|shape', shape=[3]),
    no("ConstantFill", [], "extra_shape|input", extra_shape=[3]),
    no("ConstantFill", [ONE], "input_as_shape=1", input_as_shape=1),
    no("ConstantFill", [], '"value"|an integer|0.5', value=0.5, dtype=2),
    no("GivenTensorFill", [], '3 values|"out0"|(2, 2)', shape=[2, 2], values=[1, 2, 3]),
    no("XavierFill", [], "()|1 or more axes"),
    no("XavierFill", [], "(2, 0)", shape=[2, 0]),
    no("MSRAFill", [], "(3,)|2 or more axes", shape=[3]),
    no("BilinearFill", [], "(3,)|square", shape=[3]),
    no("BilinearFill", [], "(2, 2, 3)|square", shape=[2, 2, 3]),
    no("FC", [(2, 5), (3, 4), (3,)], '"in0" has 5|(2, 5)|"in1" expects 4|(3, 4)|[3, 5]'),
    no("FCTransposed", [(2, 5), (4, 3), (3,)], "expects 4|[5, 3]"),
    no("FC", [(2, 4), (3, 4), (2,)], '"in2"|3 element|"in1"'),
    no("FC", [(4,), (3, 4), (3,)], '"in0"|no axis 1'),
    no("FC", [(2, 4), (3, 4), (3,)], '"in1"|no axis -3', axis_w=-3),
    no("MatMul", [(2, 5), (4, 3)], '"in0"|2×5|"in1"|4×3|trans_a=1|trans_b=1'),
    no("MatMul", [(2, 4), (4, 3), (5,)], '"in2"|6 element'),
    no("MatMul", [(4,), (1, 3)], '"in0"|no axis 1'),
    no("MatMul", [(2, 4), (4,)], '"in1"|no axis 1'),
    no("Conv", [(4, 5, 6), W], '"in0"|4 axes'),
    no("Conv", [X, (2, 36)], '"in1"|4 axes'),
    no("Conv", [X, W], '(2, 2)|"in1"', kernel=2),
    no("Conv", [X, (2, 3, 3, 3)], '"in0"|4 channels|expects 3|"in1" with dim_in=4'),
    no("Conv", [X, (3, 2, 3, 3)], 'group=2|"in1"', group=2),
    no("Conv", [X, W], "group|not 0", group=0),
    no("Conv", [X, W, (3,)], '"in2"|2 element|output channel'),
    no("Conv", [X, W], "NHWC|NCHW", order="NHWC"),
    no("Conv", [X, W], "stride|1 or more|not 0", stride_w=0),
    no("Conv", [X, W], "dilation|1 or more|not 0", dilation=0),
    no("Conv", [X, W], "pad|0 or more|not -1", pads=[0, 0, -1, 0]),
    no("Conv", [X, W], "strides|2 values", strides=[1, 1, 1]),
    no("Conv", [X, W], "legacy_pad|not 4", legacy_pad=4),
    no("Conv", [X, W], "legacy_pad=1|pads", legacy_pad=1, pad_r=1),
    no("Conv", [X, W], "legacy_pad=2|pads", legacy_pad=2, pad=1),
    no("Conv", [X, W], "spans 7×3|image of 5×6|(0, 1, 0, 0)", dilation_h=3, pad_l=1),
    no("Conv", [X, W], "spans 3×7", dilation_w=3),
    no("Conv", [X, W], 'convention|"torch"', convention="torch"),
    no("ConvTranspose", [X, W], "4 channels|expects 2"),
    no("ConvTranspose", [X, (4, 2, 3, 3)], "legacy_pad", legacy_pad=2),
    no("ConvTranspose", [X, (4, 2, 3, 3)], "adj|0 or more", adj=-1),
    no("ConvTranspose", [X, (4, 2, 3, 3)], '(0, 4, 0, 4)|nothing|"in0"', pad_l=4, pad_r=4),
    no("ConvTranspose", [X, (4, 4, 3, 3)], "legacy_pad=1", legacy_pad=1),
    no("ConvTranspose", [(1, 4, 0, 6), (4, 4, 3, 3)], '(0, 0, 0, 0)|"in0"|(1, 4, 0, 6)'),
    no("MaxPool", [X], "global_pooling|no other kernel, pad", global_pooling=1, pad=1),
    no("MaxPool", [X], "dilation=2", kernel=2, dilation=2),
    no("MaxPool", [(4, 5)], '"in0"|4 axes', kernel=2),
    no("MaxPool", [X], "kernel|1 or more", kernel_h=2),
    no("MaxPool", [X], "kernel|1 or more", kernel_w=2),
    no("MaxPool", [X], "dilation", kernel=2, dilation_w=2),
    no("MaxPool", [X], "(0, 0, 0, 2)|below|(3, 2)", kernels=[3, 2], pad_r=2),
    no("MaxPool", [X], "(0, 0, 2, 0)|below|(2, 3)", kernels=[2, 3], pad_b=2),
    no("MaxPool", [X], "spans 6×6", kernel=6, stride=2, convention="caffe"),
    no("AveragePool", [X], "global_pooling|pad", global_pooling=1, pad=1),
    no("AveragePool", [X], "global_pooling|stride", global_pooling=1, stride=2),
    no("PRelu", [X, (3,)], '"in1"|each channel|"in0"'),
    no("Softmax", [(2, 0)], '"in0"|no classes'),
    no("Softmax", [(2, 3)], "no axis 2", axis=2),
    no("Dropout", [X], '"is_test"|required'),
    no("Dropout", [X], "ratio|1.0", is_test=0, ratio=1),
    no("Dropout", [X], "ratio|-0.5", is_test=0, ratio=-0.5),
    no("DropoutGrad", [X], "second input|mask", is_test=0),
    no("DropoutGrad", [X, X], "second input", is_test=0),
    no("DropoutGrad", [X, [True]], '"in0"|(1,)', is_test=0),
    no("LRN", [X], "odd|not 2", size=2),
    no("LRN", [X], "1 or more|not -1", size=-1),
    no("LRN", [(2, 3)], "4 axes", size=1),
    no("SpatialBN", BN, '"is_test"|required'),
    no("SpatialBN", BN, "5 outputs|running mean|two to save", is_test=0),
    no("SpatialBN", BN, "is_test|one output", STATISTICS, is_test=1),
    no("SpatialBN", BN, "num_batches=2", is_test=1, num_batches=2),
    no("SpatialBN", [(2, 3), (2,), *BN[2:]], '"in1"|3 element|channel of "in0"', is_test=1),
    no("SpatialBN", [*BN[:4], (2,)], '"in4"|3 element', is_test=1),
    no("BatchNorm", BN[:4], '"in3"|1 element', is_test=1),
    no("BatchNorm", [(2, 3), (3,), (2,), (1,)], '"in2"|3 element', is_test=1),
    no("BatchNorm", [*BN[:3], (1,)], "5 outputs|three sums|one to save", is_test=0),
    no("BatchNormGradient", [(2, 3), (2,), (1,)], '"in1"|3 element|channel of "in0"', is_test=1),
    no("BatchNormGradient", [(2, 3), (2, 3), (2,)], '"in2"|3 element|channel of "in1"', is_test=0),
    no("BatchNormGradient", [(1, 3), (2, 3), (3,)], '"in0"|(1, 3)|(2, 3)', is_test=0),
    no("SigmoidCrossEntropy", [(2,), (2,)], NORMALIZATIONS, normalization="mean"),
    no("SigmoidCrossEntropy", [(), ()], '"in0"|"in1"|()|batches'),
    no("SigmoidCrossEntropy", [(2, 3), (6,)], '"in0"|(2, 3)|"in1"|(6,)|batches'),
    no("SigmoidCrossEntropy", [(2, 3), (2,)], '"in0"|(2, 3)|"in1"|(2,)|equally many'),
    no("ContrastiveLoss", [(), (), ()], '"in0"|"in1"|"in2"|()|rows'),
    no("ContrastiveLoss", [(2, 3), (3, 2), (2,)], '"in0"|(2, 3)|"in1"|(3, 2)|equal rows'),
    no("ContrastiveLoss", [(2, 3), (2, 4), (2,)], '"in0"|(2, 3)|"in1"|(2, 4)|equal rows'),
    no("ContrastiveLoss", [(2, 3), (2, 3), (3,)], '"in2"|(3,)|each row'),
    no("SoftmaxWithLoss", [(3, 4), [0, 4, 5]], '"in1"|label 4|4 classes|0 to 3', 2),
    no("SoftmaxWithLoss", [(3, 4), [0, -1, 1]], "label -1", 2),
    no("SoftmaxWithLoss", [(3, 4), [0, 1]], '"in1"|3 class numbers|"in0"', 2),
    no("SoftmaxWithLoss", [(2, 4), [0, 1], (3,)], '"in2"|2 element|each label', 2),
    no("SoftmaxWithLoss", [(2, 4), [0, 1]], NORMALIZATIONS, 2, normalization="mean"),
    no("SoftmaxWithLoss", [(2, 4), [0, 1]], "label_prob=1", 2, label_prob=1),
    no("LabelCrossEntropy", [(3, 2), [0, 2, 1]], '"in1"|label 2|2 classes'),
    no("Accuracy", [(3, 2), [0, 2, 1]], '"in1"|label 2'),
    no("Accuracy", [(2, 3), [0]], '"in1"|(1,)|2 class numbers|"in0"|(2, 3)'),
    no("Accuracy", [(2, 3), np.zeros((2, 3), int)], '"in1"|one-hot|labels.argmax(axis=1)'),
    no("Accuracy", [(1, 2), [0]], "top_k|not 0", top_k=0),
    no("Add", [(2, 3), (2,)], '"in0"|(2, 3)|"in1"|(2,)|broadcast=1|axis'),
    no("Add", [(2, 3), (3,)], "axis|only with broadcast=1", axis=1),
    no("Add", [(2, 3), (3,)], "(3,)|(2, 3)|axis 2", broadcast=1, axis=2),
    no("Add", [(2, 3), (3,)], "axis -2", broadcast=1, axis=-2),
    no("Add", [(3,), (2, 3)], '"in1"|must fit into "in0"', broadcast=1),
    no("Add", [(3,), (2, 3)], '"in0"|in place|(2, 3)|own name', ["in0"]),
    no("Add", [(3,), (3,)], "axis_str", axis_str="C"),
    no("Div", [(3,), (3,)], "in place", ["in1"]),
    no("Div", [[1, 2], [1, 0]], "divided by 0"),
    no("WeightedSum", [(3,), (1,), (3,)], "pairs|weight"),
    no("WeightedSum", [(3,), (1,), (3,), (3,)], '"in3"|1 element|weight'),
    no("WeightedSum", [(3,), (1,), (2,), (1,)], '"in0"|"in2"|same shape'),
    no("Reshape", [(2, 3)], '"in0"|(4,)|sizes differ', 2, shape=[4]),
    no("Reshape", [(2, 3)], "(-1, -1)|one -1", 2, shape=[-1, -1]),
    no("Reshape", [(2, 3)], "(-2, -3)|one -1", 2, shape=[-2, -3]),
    no("Reshape", [(2, 3)], "(2, 3, 0)|0s only", 2, shape=[2, 3, 0]),
    no("Reshape", [(0, 3)], "(0, -1)", 2, shape=[0, -1]),
    no("Reshape", [(2, 3)], "once|`shape`|input", 2),
    no("Reshape", [(2, 3), [6]], "as an input", 2, shape=[6]),
    no("Reshape", [(2, 3)], "2 axes from axis 1", 2, shape=[3], axis=1, num_axes=2),
    no("Reshape", [(2, 3)], "-2 axes", 2, shape=[3], axis=1, num_axes=-2),
    no("Flatten", [(2, 3)], "no axis 3", axis=3),
    no("Flatten", [(2, 3)], "no axis -3", axis=-3),
    no("ResizeLike", [(2, 3), (4,)], '"in0"|4 element|"in1"'),
    no("Transpose", [(2, 3)], '[1, 1]|"in0"', axes=[1, 1]),
    no("Concat", [(2, 3), (4, 3)], '"in0"|"in1"|axis 1', 2),
    no("Concat", [(2, 3, 4), (2, 3, 5)], "(2, 3, 5)", 2),
    no("Concat", [(2, 3), (2,)], "(2,)|cannot be joined", 2),
    no("Concat", [(1, 1), [[1]]], "float32|int64", 2),
    no("Split", [(2, 5)], 'Axis 1|"in0"|2 parts', 2),
    no("Split", [(2, 5)], "2 parts of (5,)", 2, split=[5]),
    no("Split", [(2, 5)], "(6, -1)", 2, split=[6, -1]),
    no("Split", [(2, 4)], "add_axis|(2, 2)", 2, add_axis=1),
    no("Cast", [(2,)], '"to"|required'),
    no("Cast", [(2,)], '"real"|DataType', to="real"),
    no("Cast", [(2,)], "float32 to string", to="string"),
    no("Cast", [["a"]], "string to float32", to="float"),
    no("CopyCPUToGPU", [(2,)], "CUDA|device_option"),
    no("Iter", [[1, 2]], '"in0"|1 element', ["in0"]),
    no("LearningRate", [[1, 2]], '"in0"|1 element', base_lr=1, policy="fixed"),
    no("LearningRate", [ONE], '"stepp"|"step"', base_lr=1, policy="stepp"),
    no("LearningRate", [ONE], '"cosine"|"fixed", "step"', base_lr=1, policy="cosine"),
    no("LearningRate", [ONE], "stepsize|not 0", base_lr=1, policy="step", gamma=1, stepsize=0),
    no("LearningRate", [ONE], '"gamma"|required', base_lr=1, policy="exp"),
    no("MomentumSGDUpdate", [(2,), (2,), (2,), (2,)], '"in2"|learning rate', 3),
    no("MomentumSGDUpdate", [(3,), (2,), (1,), (2,)], '"in0"|2 element|"in3"', 3),
    no("MomentumSGDUpdate", [(2,), (3,), (1,), (2,)], '"in1"|2 element', 3),
    no("Adagrad", [(2,), (2,), (2,), (2,)], '"in3"|learning rate', 2),
    no("Adagrad", [(2,), (2,), (3,), (1,)], '"in2"|same shape', 2),
    no("Adagrad", [(2,), (2,), (2,), (1,)], "weight_decay", 2, weight_decay=0.5),
    no("Adam", [*[(2,)] * 5, ONE], '"in4"|learning rate', 3),
    no("Adam", [*[(2,)] * 4, (1,), [1, 2]], '"in5"|counter', 3),
    no("Adam", [*[(2,)] * 3, (3,), (1,), ONE], '"in3"|same shape', 3),
    no("RMSPropUpdate", [(2,)] * 4, '"in3"|(2,)|learning rate|1 element', ["in0", "in1"]),
    no("TotalLoss", [(1,)], "weights|each input", weights=[1, 2]),
    no("WeightDecay", [(1,), (1,)], 'norm|"L1"|"L2"', ["in0"], decay=1, norm="L3"),
    no("ClipFactor", [(1,)], "threshold|0 or more", threshold=-1),
    no("Checkpoint", [[1]], "every|1 or more|not 0", 0, db="x", every=0),
    no("NextBatch", [(1,)], "batch_size|1 or more", batch_size=0),
    no("NextBatch", [(1,)], "crop_size|0 or more", batch_size=1, crop_size=-1),
    no("Crop", [(2, 3), (2, 3)], "(2, 3)|no axis 2"),
    no("Crop", [X, X], "one offset|3 axes", axis=1, offsets=[0, 0]),
    no("Crop", [(2, 3), (2, 2)], '[2]|"in1" of shape (2, 2)|"in0"|(2, 3)', axis=1, offsets=[2]),
    no("Dropout", [X], "ratio|1.5", is_test=1, ratio=1.5),
    no("Checkpoint", [[1]], 'one %d|"%d_%d"', 0, db="%d_%d"),
    no("Checkpoint", [[1]], 'one %d|"100%"', 0, db="100%"),
    no("Gather", [(2, 3), [0, 2]], '"in1"|holds 2|-2 to 1'),
    no("Gather", [(2, 3), [-1]], '"in1"|holds -1|0 to 2', axis=1),
    no("Gather", [(2, 3), [0]], "match_outer=1", match_outer=1),
    no("SparseToDense", [[0, 1], (3, 3), (2, 3)], '"in1"|(2, 3)'),
    no("BatchMatMul", [(2, 3, 4), (4, 5)], '"in0"|"in1"|broadcast=1'),
    no("BatchMatMul", [(4,), (4,)], '"in0"|"in1"|broadcast=1'),
    no("BatchMatMul", [(), (4,)], '"in0"|matrices', broadcast=1),
    no("BatchMatMul", [(2, 3, 4), (3, 4, 5)], '"in0"|"in1"|broadcast', broadcast=1),
    no("BatchMatMul", [(2, 3, 4), (2, 5, 4)], "3×4|5×4|trans_b=1"),
    no("LayerNorm", [(2, 3), (3,), (3,)], "gamma|elementwise_affine=1", 3),
    no("LayerNorm", [(2, 3)], "gamma|elementwise_affine=1", 3, elementwise_affine=1),
    no("LayerNorm", [X, (6,), (6,)], '"in1"|120 element|axis 1', 3, elementwise_affine=1),
    no("LayerNormGradient", [(2, 3), (2, 3), (2, 1), (3, 1), (2, 3)], '"in3"|(2, 1)'),
    no("LayerNormGradient", [(2, 3), (2, 3), (2, 1), (2, 1), (2, 3)], "dgamma", 3),
    no("ReduceSum", [(2, 3)], '"in0"|no axis 2', axes=[2]),
    no("ReduceMeanGradient", [(3, 1), (2, 3), (2, 1)], '"in0"|(2, 1)', axes=[1]),
    no("ArgMax", [(2, 0)], 'Axis 1|"in0"|empty'),
    no("Tile", [(2, 3), [1, 2]], "tiles|one number", axis=0),
    no("TileGradient", [(2, 3)], 'Axis 1|"in0"|2 copies', axis=1, tiles=2),
    no("Python", [], "not in this process|net.Python", token="os.system"),
]


@pytest.mark.spec("OP-4", "OP-8")
@pytest.mark.parametrize(("type", "inputs", "outputs", "args", "facts"), REFUSALS)
def test_refused_with_the_facts(impl, type, inputs, outputs, args, facts):
    with refused(f"{type}(", *facts, error=OperatorError) as caught:
        run_operator(impl, None, type, inputs, outputs, **args)
    assert_readable(caught.value)


@pytest.mark.spec("OP-4", "OP-8")
@pytest.mark.parametrize(
    "type", ["Conv", "ConvTranspose", "MaxPool", "AveragePool", "LRN", "PRelu", "Concat", "Split"]
)
def test_nhwc_is_refused_wherever_the_original_has_it(impl, type):
    inputs = [np.zeros(X, np.float32)] * (2 if type in ("Conv", "ConvTranspose", "PRelu") else 1)
    with refused("order='NHWC'", error=OperatorError):
        run_operator(impl, None, type, inputs, 2 if type == "Concat" else 1, order="NHWC")
