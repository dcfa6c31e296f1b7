"""Random nets and solvers, and one way of running them through pycaffe's interface.

`record_caffe_nets.py` runs them on real Caffe (Python 3.6) and the tests run them on minicaffe.
Each maker takes a `RandomState` and returns prototxt. Inputs and weights are drawn again from the
seed on both sides, so only the answers are stored.
"""

import json
import zlib

import numpy as np

CLASSES = 3


def pick(rng, *options):
    return options[rng.randint(len(options))]


def maybe(rng, text):
    return pick(rng, text, "")


def real(rng, low, high):
    return round(rng.uniform(low, high), 3)


def dims(rng, least, most):
    return rng.randint(1, 5, size=rng.randint(least, most + 1)).tolist()


def any_sign(rng, axis, rank):
    """An axis may be counted from either end."""
    return pick(rng, axis, axis - rank)


def repeated(field, values):
    return " ".join(f"{field}: {value}" for value in values)


def layer(kind, bottoms, tops, settings="", name=None):
    wiring = [f'bottom: "{blob}"' for blob in bottoms.split()]
    wiring += [f'top: "{blob}"' for blob in tops.split()]
    name = name or kind.lower() + "_" + tops.replace(" ", "_")
    return f'layer {{ name: "{name}" type: "{kind}" {" ".join(wiring)} {settings} }}\n'


def inputs(**shapes):
    """The start of an input's name says how `draw` fills it."""
    return "".join(
        layer("Input", "", name, f"input_param {{ shape {{ {repeated('dim', shape)} }} }}")
        for name, shape in sorted(shapes.items())
    )


def forced(text):
    return "force_backward: true\n" + text


def pair(rng, field, low, high, plain=None):
    """Draw a height and a width, and spell them in one of a convolution's three ways."""
    height, width = rng.randint(low, high + 1, size=2).tolist()
    plain = plain or field
    way = rng.randint(2 if field == "dilation" else 3)
    if way == 0:
        return (height, height), f"{plain}: {height}"
    if way == 1:
        return (height, width), repeated(plain, [height, width])
    return (height, width), f"{field}_h: {height} {field}_w: {width}"


def convolution(rng, kind="Convolution"):
    group = pick(rng, 1, 1, 2, 3)
    kernel, kernel_text = pair(rng, "kernel", 1, 3, "kernel_size")
    _, stride_text = pair(rng, "stride", 1, 3)
    pad, pad_text = pair(rng, "pad", 0, 2)
    dilation, dilation_text = pair(rng, "dilation", 1, 2)
    if kind == "Convolution":
        size = [d * (k - 1) + 1 + rng.randint(4) for d, k in zip(dilation, kernel)]
    else:
        size = [2 * p + rng.randint(1, 3) for p in pad]
    settings = (
        f"convolution_param {{ num_output: {group * rng.randint(1, 3)} group: {group} "
        f"{kernel_text} {maybe(rng, stride_text)} {maybe(rng, pad_text)} "
        f"{maybe(rng, dilation_text)} {maybe(rng, 'bias_term: false')} "
        f"{maybe(rng, 'engine: CAFFE')} }}"
    )
    shape = [rng.randint(1, 3), group * rng.randint(1, 3), *size]
    if rng.randint(6) == 0:
        return forced(inputs(x=shape, x2=shape) + layer(kind, "x x2", "y y2", settings))
    return forced(inputs(x=shape) + layer(kind, "x", "y", settings))


def deconvolution(rng):
    return convolution(rng, "Deconvolution")


def pooling(rng):
    kernel = rng.randint(1, 5, size=2).tolist()
    stride = [rng.randint(1, k + 1) for k in kernel]
    pad = [rng.randint(k) for k in kernel]
    size = [max(1, k - 2 * p) + rng.randint(7) for k, p in zip(kernel, pad)]
    settings = (
        f"kernel_h: {kernel[0]} kernel_w: {kernel[1]} stride_h: {stride[0]} "
        f"stride_w: {stride[1]} pad_h: {pad[0]} pad_w: {pad[1]}"
    )
    if rng.randint(3) == 0:
        settings = f"kernel_size: {kernel[0]} stride: {stride[0]} pad: {pad[0]}"
        size[1] = size[0] + rng.randint(1, 3)
    if rng.randint(8) == 0:
        settings = "global_pooling: true"
    settings = f"pooling_param {{ {pick(rng, '', 'pool: AVE')} {settings} }}"
    x = pick(rng, "x", "ties")
    return forced(inputs(**{x: [*dims(rng, 1, 1), 2, *size]}) + layer("Pooling", x, "y", settings))


def inner_product(rng):
    shape = dims(rng, 1, 4)
    settings = (
        f"inner_product_param {{ num_output: {rng.randint(1, 5)} "
        f"axis: {any_sign(rng, rng.randint(len(shape)), len(shape))} "
        f"{maybe(rng, 'transpose: true')} {maybe(rng, 'bias_term: false')} }}"
    )
    return forced(inputs(x=shape) + layer("InnerProduct", "x", "y", settings))


def lrn(rng):
    settings = (
        f"lrn_param {{ local_size: {pick(rng, 1, 3, 5)} alpha: {real(rng, 0.1, 2)} "
        f"{maybe(rng, 'beta: 0.6')} k: {real(rng, 1, 3)} "
        f"{maybe(rng, 'norm_region: WITHIN_CHANNEL')} }}"
    )
    shape = [rng.randint(1, 3), rng.randint(1, 7), *dims(rng, 2, 2)]
    return forced(inputs(x=shape) + layer("LRN", "x", "y", settings))


def batch_norm(rng):
    statistics = pick(rng, "", "", "use_global_stats: true", "use_global_stats: false")
    settings = (
        f"batch_norm_param {{ {statistics} {maybe(rng, 'eps: 0.01')} "
        f"{maybe(rng, 'moving_average_fraction: 0.7')} }}"
    )
    shape = [rng.randint(3, 6), *dims(rng, 1, 3)]
    return forced(inputs(x=shape) + layer("BatchNorm", "x", pick(rng, "x", "y"), settings))


def scale(rng, kind="Scale"):
    shape = dims(rng, 1, 4)
    axis = rng.randint(len(shape))
    count = pick(rng, -1, *range(len(shape) - axis + 1))
    extra = maybe(rng, "bias_term: true") if kind == "Scale" else ""
    settings = f"axis: {any_sign(rng, axis, len(shape))} num_axes: {count} {extra}"
    settings = f"{kind.lower()}_param {{ {settings} }}"
    top = pick(rng, "x", "y")
    if rng.randint(3) == 0:
        other = shape[axis:] if count == -1 else shape[axis : axis + count]
        return forced(inputs(x=shape, x2=other) + layer(kind, "x x2", top, settings))
    return forced(inputs(x=shape) + layer(kind, "x", top, settings))


def bias(rng):
    return scale(rng, "Bias")


def neuron(rng, kind, settings=""):
    top = pick(rng, "x", "y")
    return forced(inputs(x=dims(rng, 2, 4)) + layer(kind, "x", top, settings))


def relu(rng):
    slope = pick(rng, 0, real(rng, 0, 2), real(rng, -2, 0))
    settings = f"relu_param {{ negative_slope: {slope} }}"
    if slope < 0:  # In place, Caffe's gradient would be wrong.
        return forced(inputs(x=dims(rng, 1, 4)) + layer("ReLU", "x", "y", settings))
    return neuron(rng, "ReLU", settings)


def prelu(rng):
    return neuron(rng, "PReLU", maybe(rng, "prelu_param { channel_shared: true }"))


def sigmoid(rng):
    return neuron(rng, "Sigmoid")


def tanh(rng):
    return neuron(rng, "TanH")


def dropout(rng):
    """Only where it draws nothing; its training is checked as a distribution."""
    return neuron(
        rng, "Dropout", pick(rng, "phase: TEST", "phase: TRAIN dropout_param { dropout_ratio: 0 }")
    )


def power(rng):
    exponent = pick(rng, 0, 1, 1, 2, 3, 0.5, -0.75)
    x = "x" if exponent in (0, 1, 2) else "positive"
    settings = (
        f"power_param {{ power: {exponent} scale: {pick(rng, 1, 0, real(rng, 0.5, 2))} "
        f"shift: {real(rng, 0.1, 1)} }}"
    )
    return forced(inputs(**{x: dims(rng, 1, 4)}) + layer("Power", x, "y", settings))


def softmax(rng):
    shape = dims(rng, 1, 4)
    settings = f"softmax_param {{ axis: {any_sign(rng, rng.randint(len(shape)), len(shape))} }}"
    return forced(inputs(x=shape) + layer("Softmax", "x", pick(rng, "x", "y"), settings))


def eltwise(rng):
    names = [pick(rng, "x", "ties") + str(i) for i in range(rng.randint(2, 5))]
    bottoms = names + pick(rng, [], [], names[:1])
    weights = repeated("coeff", [real(rng, -2, 2) for _ in bottoms])
    settings = pick(rng, "", weights, "operation: PROD", "operation: MAX")
    return forced(
        inputs(**dict.fromkeys(names, dims(rng, 1, 3)))
        + layer("Eltwise", " ".join(bottoms), "y", f"eltwise_param {{ {settings} }}")
    )


def axis_or_dim(rng, old_field, axis, rank):
    return pick(rng, f"axis: {any_sign(rng, axis, rank)}", f"{old_field}: {axis}")


def concat(rng):
    shape = dims(rng, 1, 4)
    axis = rng.randint(len(shape))
    shapes = {
        f"x{i}": [*shape[:axis], rng.randint(1, 4), *shape[axis + 1 :]]
        for i in range(rng.randint(1, 4))
    }
    settings = f"concat_param {{ {axis_or_dim(rng, 'concat_dim', axis, len(shape))} }}"
    return forced(inputs(**shapes) + layer("Concat", " ".join(sorted(shapes)), "y", settings))


def slice_(rng):
    shape = dims(rng, 1, 3)
    axis, count = rng.randint(len(shape)), rng.randint(1, 4)
    shape[axis] = count * rng.randint(1, 4)
    points = sorted((1 + rng.permutation(shape[axis] - 1)[: count - 1]).tolist())
    settings = (
        f"slice_param {{ {axis_or_dim(rng, 'slice_dim', axis, len(shape))} "
        f"{maybe(rng, repeated('slice_point', points))} }}"
    )
    text = inputs(x=shape) + layer("Slice", "x", " ".join(f"y{i}" for i in range(count)), settings)
    return forced(text + (maybe(rng, layer("Silence", "y0", "")) if count > 1 else ""))


def split(rng):
    tops = pick(rng, "y", "y z", "y z w")
    return forced(inputs(x=dims(rng, 1, 3)) + layer("Split", "x", tops))


def crop(rng):
    like = dims(rng, 2, 4)
    axis = rng.randint(len(like))
    offsets = pick(rng, [], [rng.randint(3)], rng.randint(3, size=len(like) - axis).tolist())
    shape = dims(rng, axis, axis) + [size + 2 for size in like[axis:]]
    settings = (
        f"crop_param {{ axis: {any_sign(rng, axis, len(like))} {repeated('offset', offsets)} }}"
    )
    return forced(inputs(x=shape, x2=like) + layer("Crop", "x x2", "y", settings))


def flatten(rng):
    shape = dims(rng, 1, 4)
    first, last = sorted(rng.randint(len(shape), size=2).tolist())
    settings = (
        f"flatten_param {{ axis: {any_sign(rng, first, len(shape))} "
        f"end_axis: {any_sign(rng, last, len(shape))} }}"
    )
    return forced(inputs(x=shape) + layer("Flatten", "x", "y", settings))


def reshape(rng):
    shape = dims(rng, 1, 4)
    axis = rng.randint(len(shape) + 1)
    count = pick(rng, -1, *range(len(shape) - axis + 1))
    part = shape[axis:] if count == -1 else shape[axis : axis + count]
    new = pick(rng, [-1], [1, *part[::-1]], [0, -1] if part else [1], [-1, *part[:1], 1])
    settings = (
        f"reshape_param {{ shape {{ {repeated('dim', new)} }} "
        f"axis: {any_sign(rng, axis, len(shape) + 1)} num_axes: {count} }}"
    )
    return forced(inputs(x=shape) + layer("Reshape", "x", "y", settings))


def loss_settings(rng):
    modes = [f"normalization: {mode}" for mode in ("FULL", "VALID", "BATCH_SIZE", "NONE")]
    return (
        f"loss_param {{ {maybe(rng, 'ignore_label: 1')} {pick(rng, '', '', *modes)} "
        f"{pick(rng, '', 'normalize: true', 'normalize: false')} }}"
    )


def weight(rng):
    return maybe(rng, f"loss_weight: {real(rng, 0.2, 3)}")


def scores_and_labels(rng):
    shape = dims(rng, 2, 4)
    axis = rng.randint(1, len(shape))
    shape[axis] = CLASSES + rng.randint(2)
    after = shape[axis + 1 :]
    label = shape[:axis] + pick(rng, after, [1, *after], [int(np.prod(after))])
    return inputs(x=shape, label=label), any_sign(rng, axis, len(shape))


def softmax_with_loss(rng):
    text, axis = scores_and_labels(rng)
    settings = f"softmax_param {{ axis: {axis} }} {loss_settings(rng)} {weight(rng)}"
    return forced(text + layer("SoftmaxWithLoss", "x label", "loss", settings))


def accuracy(rng):
    text, axis = scores_and_labels(rng)
    settings = f"axis: {axis} top_k: {rng.randint(1, 3)} {maybe(rng, 'ignore_label: 7')}"
    return text + layer(
        "Accuracy", "x label", pick(rng, "y", "y by_class"), f"accuracy_param {{ {settings} }}"
    )


def euclidean_loss(rng):
    shape = dims(rng, 1, 4)
    other = pick(rng, shape, [shape[0], int(np.prod(shape[1:]))])
    return forced(inputs(x=shape, x2=other) + layer("EuclideanLoss", "x x2", "loss", weight(rng)))


def sigmoid_cross_entropy_loss(rng):
    shape = dims(rng, 1, 4)
    other = pick(rng, shape, [shape[0], int(np.prod(shape[1:]))])
    target = pick(rng, "bits", "share")
    settings = f"{loss_settings(rng)} {weight(rng)}"
    return forced(
        inputs(x=shape, **{target: other})
        + layer("SigmoidCrossEntropyLoss", "x " + target, "loss", settings)
    )


def contrastive_loss(rng):
    shape = [rng.randint(2, 7), rng.randint(1, 4), *pick(rng, [], [1, 1])]
    settings = (
        f"contrastive_loss_param {{ margin: {real(rng, 1, 4)} "
        f"{maybe(rng, 'legacy_version: true')} }} {weight(rng)}"
    )
    return forced(
        inputs(x=shape, x2=shape, bits=shape[:1])
        + layer("ContrastiveLoss", "x x2 bits", "loss", settings)
    )


def dummy_data(rng):
    shapes = pick(
        rng,
        f"shape {{ {repeated('dim', dims(rng, 1, 3))} }}",
        f"shape {{ dim: 2 dim: 3 }} shape {{ {repeated('dim', dims(rng, 0, 2))} }}",
        "num: 2 num: 1 channels: 3 height: 1 width: 2 width: 4",
    )
    fillers = [f"data_filler {{ value: {real(rng, -2, 2)} }}" for _ in range(rng.randint(3))]
    return layer("DummyData", "", "y z", f"dummy_data_param {{ {shapes} {' '.join(fillers)} }}")


def plain(kind, x, shape, settings=""):
    return forced(inputs(**{x: shape}) + layer(kind, x, "y", settings))


def abs_val(rng):
    return plain("AbsVal", pick(rng, "x", "ties"), dims(rng, 1, 4))


def bnll(rng):
    return plain("BNLL", pick(rng, "x", "ties", "huge"), dims(rng, 2, 4))


def elu(rng):
    alpha = pick(rng, "", "alpha: 0", f"alpha: {real(rng, 0, 2)}", f"alpha: {real(rng, -2, 0)}")
    if "-" not in alpha and rng.randint(2):
        return neuron(rng, "ELU", f"elu_param {{ {alpha} }}")
    return plain("ELU", pick(rng, "x", "x", "ties"), dims(rng, 2, 4), f"elu_param {{ {alpha} }}")


def exp(rng, kind="Exp"):
    settings = (
        f"{pick(rng, '', 'base: -1', 'base: 10', 'base: 0.4')} "
        f"{maybe(rng, f'scale: {real(rng, 0.3, 2)}')} {maybe(rng, f'shift: {real(rng, 0, 1)}')}"
    )
    x = "x" if kind == "Exp" else "positive"
    return plain(kind, x, dims(rng, 1, 4), f"{kind.lower()}_param {{ {settings} }}")


def log(rng):
    return exp(rng, "Log")


def threshold(rng):
    step = pick(rng, "", "threshold: 1", f"threshold: {real(rng, -1, 1)}")
    return plain(
        "Threshold", pick(rng, "x", "ties"), dims(rng, 2, 4), f"threshold_param {{ {step} }}"
    )


def tile(rng):
    shape = dims(rng, 1, 4)
    settings = f"axis: {any_sign(rng, rng.randint(len(shape)), len(shape))}"
    return plain("Tile", "x", shape, f"tile_param {{ {settings} tiles: {rng.randint(1, 4)} }}")


def mvn(rng):
    """With `ties`, some channels hold one value throughout."""
    x = pick(rng, "x", "x", "ties")
    settings = (
        f"{pick(rng, '', '', 'normalize_variance: false')} {maybe(rng, 'across_channels: true')} "
        f"{'eps: 0.3' if x == 'ties' else maybe(rng, 'eps: 0.3')}"
    )
    shape = pick(
        rng, [2, 3, 4, 2], [3, 2, 1, 3], [2, 3, 4], *([[3, 4]] if "eps" in settings else [])
    )
    return plain("MVN", x, shape, f"mvn_param {{ {settings} }}")


def reduction(rng):
    shape = dims(rng, 1, 4)
    settings = (
        f"operation: {pick(rng, 'SUM', 'ASUM', 'SUMSQ', 'MEAN')} "
        f"{maybe(rng, f'coeff: {real(rng, -2, 2)}')} "
        f"{maybe(rng, f'axis: {any_sign(rng, rng.randint(len(shape)), len(shape))}')}"
    )
    return plain(
        "Reduction", pick(rng, "x", "x", "ties"), shape, f"reduction_param {{ {settings} }}"
    )


def arg_max(rng):
    shape = dims(rng, 1, 5)
    axis = pick(rng, None, rng.randint(len(shape)))
    length = int(np.prod(shape[1:])) if axis is None else shape[axis]
    settings = f"top_k: {rng.randint(min(length, 4)) + 1} {maybe(rng, 'out_max_val: true')} "
    settings += "" if axis is None else f"axis: {any_sign(rng, axis, len(shape))}"
    return plain("ArgMax", pick(rng, "x", "ties"), shape, f"argmax_param {{ {settings} }}")


def embed(rng):
    """Caffe aborts if the numbers are asked for a gradient, so a loss starts the backward pass."""
    settings = (
        f"loss_weight: 1 embed_param {{ input_dim: {CLASSES + rng.randint(2)} "
        f"num_output: {rng.randint(1, 5)} {maybe(rng, 'bias_term: false')} }}"
    )
    return inputs(label=dims(rng, 1, 3)) + layer("Embed", "label", "y", settings)


def hinge_loss(rng):
    shape = [rng.randint(1, 5), CLASSES, *dims(rng, 0, 2)]
    x, label = pick(rng, "x", "x", "ties"), [shape[0], *pick(rng, [], [1, 1, 1])]
    settings = f"hinge_loss_param {{ {pick(rng, '', 'norm: L1', 'norm: L2')} }} {weight(rng)}"
    text = inputs(**{x: shape, "label": label})
    return forced(text + layer("HingeLoss", x + " label", "loss", settings))


IN_PLACE_CHAINS = [
    [],
    ["ReLU"],
    ["PReLU"],
    ["TanH"],
    ["ReLU", "Dropout"],
    ["BatchNorm", "Scale", "ReLU"],
    ["Bias", "Sigmoid"],
]
CHAIN_SETTINGS = {
    "Dropout": "dropout_param { dropout_ratio: 0 }",
    "Scale": "scale_param { bias_term: true }",
}


def whole_net(rng):
    """Branches, shared and frozen weights, in-place chains, cut gradients and several losses."""
    text, blobs = inputs(x=[3, 2, 4, 3], label=[3]), ["x"]
    for index in range(rng.randint(2, 7)):
        top, bottom = f"h{index}", pick(rng, *blobs)
        kind = pick(rng, "Convolution", "Convolution", "Pooling", "Eltwise")
        if kind == "Convolution":
            first = pick(rng, "", 'name: "shared"', 'name: "shared"', "lr_mult: 0")
            settings = (
                f"param {{ {first} }} {pick(rng, '', '', '', 'propagate_down: false')} "
                "convolution_param { num_output: 2 kernel_h: 3 kernel_w: 1 pad_h: 1 pad_w: 0 }"
            )
        elif kind == "Pooling":
            settings = "pooling_param { kernel_size: 3 pad: 1 pool: AVE }"
        else:
            bottom, settings = f"{bottom} {pick(rng, *blobs)}", ""
        text += layer(kind, bottom, top, settings)
        for step in pick(rng, *IN_PLACE_CHAINS):
            text += layer(step, top, top, CHAIN_SETTINGS.get(step, ""))
        blobs.append(top)
    head = f"inner_product_param {{ num_output: {CLASSES} }}"
    text += layer("InnerProduct", blobs[-1], "scores", head + pick(rng, "", " loss_weight: 0.1"))
    text += layer("SoftmaxWithLoss", "scores label", "loss", weight(rng))
    ends = f"{pick(rng, *blobs)} {pick(rng, *blobs[1:])}"
    text += maybe(rng, layer("EuclideanLoss", ends, "distance", "loss_weight: 0.05"))
    return pick(rng, text, text, forced(text))


MAKERS = {
    "Convolution": (convolution, 24),
    "Deconvolution": (deconvolution, 12),
    "Pooling": (pooling, 30),
    "InnerProduct": (inner_product, 12),
    "LRN": (lrn, 10),
    "BatchNorm": (batch_norm, 14),
    "Scale": (scale, 16),
    "Bias": (bias, 10),
    "Dropout": (dropout, 4),
    "ReLU": (relu, 9),
    "PReLU": (prelu, 8),
    "Sigmoid": (sigmoid, 3),
    "TanH": (tanh, 3),
    "Power": (power, 12),
    "Softmax": (softmax, 8),
    "Eltwise": (eltwise, 16),
    "Concat": (concat, 8),
    "Slice": (slice_, 10),
    "Split": (split, 3),
    "Crop": (crop, 8),
    "Flatten": (flatten, 8),
    "Reshape": (reshape, 12),
    "SoftmaxWithLoss": (softmax_with_loss, 20),
    "EuclideanLoss": (euclidean_loss, 6),
    "SigmoidCrossEntropyLoss": (sigmoid_cross_entropy_loss, 14),
    "ContrastiveLoss": (contrastive_loss, 8),
    "Accuracy": (accuracy, 8),
    "DummyData": (dummy_data, 6),
    "AbsVal": (abs_val, 3),
    "BNLL": (bnll, 6),
    "ELU": (elu, 10),
    "Exp": (exp, 6),
    "Log": (log, 6),
    "Threshold": (threshold, 6),
    "Tile": (tile, 6),
    "MVN": (mvn, 14),
    "Reduction": (reduction, 14),
    "ArgMax": (arg_max, 18),
    "Embed": (embed, 6),
    "HingeLoss": (hinge_loss, 10),
    "net": (whole_net, 24),
}


def net_cases(times=1):
    """The name of every case, such as "Pooling-7"."""
    return [f"{kind}-{i}" for kind, (_, count) in MAKERS.items() for i in range(count * times)]


def generator(case):
    return np.random.RandomState(zlib.crc32(case.encode()))


def draw(rng, name, shape):
    if name.startswith("label"):
        return rng.randint(CLASSES, size=shape)
    if name.startswith(("bits", "ties")):
        return rng.randint(2, size=shape)
    if name.startswith("share"):
        return rng.uniform(0, 1, size=shape)
    if name.startswith(("positive", "batchnorm")):
        return rng.uniform(0.5, 1.5, size=shape)
    return rng.normal(size=shape) * (100 if name == "huge" else 1)


def draw_weights(rng, net, factor=1.0):
    for name, blobs in net.params.items():
        for blob in blobs:
            blob.data[...] = factor * draw(rng, name, blob.data.shape)


def run_net(caffe, case, folder):
    """Run one case forward and backward, and return every array that it leaves behind."""
    rng = generator(case)
    path, text = folder / "net.prototxt", MAKERS[case.split("-")[0]][0](rng)
    path.write_text(text)
    net = caffe.Net(str(path), pick(rng, caffe.TRAIN, caffe.TEST))
    draw_weights(rng, net, 0.5)
    for name in sorted(net.inputs):
        net.blobs[name].data[...] = draw(rng, name, net.blobs[name].data.shape)
    net.forward()
    blobs = {name: blob for name, blob in net.blobs.items() if "_split_" not in name}
    found = {f"{name}.data": blob.data.copy() for name, blob in blobs.items()}
    if case.startswith(("Accuracy", "DummyData", "Threshold", "ArgMax")):
        return found
    for name in sorted(net.outputs):
        if name != "loss" and not case.startswith("net"):
            blobs[name].diff[...] = rng.normal(size=blobs[name].data.shape)
    net.backward()
    # Caffe takes BatchNorm's statistics for weights, and sends them a gradient that nothing uses.
    if "force_backward" in text or "BatchNorm" not in text:
        found.update({f"{name}.diff": blob.diff.copy() for name, blob in blobs.items()})
    for name, parameters in net.params.items():
        for index, blob in enumerate(parameters):
            found[f"{name}[{index}].diff"] = blob.diff.copy()
            if name.startswith("batchnorm"):
                found[f"{name}[{index}].data"] = blob.data.copy()
    return found


SOLVERS = {
    "SGD": "base_lr: 0.05 momentum: 0.9",
    "Nesterov": "base_lr: 0.05 momentum: 0.8",
    "AdaGrad": "base_lr: 0.05 delta: 1e-3",
    "RMSProp": "base_lr: 0.01 rms_decay: 0.9 delta: 1e-3",
    "AdaDelta": "base_lr: 0.8 momentum: 0.9 delta: 1e-4",
    "Adam": "base_lr: 0.02 momentum: 0.8 momentum2: 0.95 delta: 1e-3",
}
POLICIES = {
    "fixed": "",
    "step": "gamma: 0.5 stepsize: 5",
    "exp": "gamma: 0.9",
    "inv": "gamma: 0.2 power: 0.75",
    "multistep": "gamma: 0.6 stepvalue: 2 stepvalue: 2 stepvalue: 7 stepvalue: 9",
    "poly": "power: 1.5",
    "sigmoid": "gamma: -0.4 stepsize: 6",
}
STEPS = 12
BATCH = 4
RECORDS = 24  # Half of the steps read the database a whole number of times.
SOURCE = 'data_param {{ source: "digits" backend: LMDB batch_size: {} }} include {{ phase: {} }}'
SCALED = "transform_param { scale: 0.01 mean_value: 128 } "
SQUARE = 'param { name: "twice" lr_mult: 0.5 decay_mult: 2 } inner_product_param { num_output: 4 }'
SOLVER_NET = "".join(
    [
        layer("Data", "", "x label", SCALED + SOURCE.format(BATCH, "TRAIN"), "data"),
        layer("Data", "", "x label", SCALED + SOURCE.format(5, "TEST"), "data"),
        layer(
            "Convolution",
            "x",
            "c",
            "convolution_param { num_output: 2 kernel_size: 2 bias_term: false }",
        ),
        layer("BatchNorm", "c", "c"),
        layer("Scale", "c", "c", "param {} param { lr_mult: 0 } scale_param { bias_term: true }"),
        layer("Pooling", "c", "p", "pooling_param { kernel_size: 3 stride: 2 }"),
        layer("ReLU", "p", "p"),
        layer(
            "InnerProduct",
            "p",
            "a",
            "param {} param { lr_mult: 2 decay_mult: 0 } inner_product_param { num_output: 4 }",
        ),
        layer("InnerProduct", "a", "b", SQUARE),
        layer("TanH", "b", "b"),
        layer("InnerProduct", "b", "scores", SQUARE),
        layer("InnerProduct", "a", "unused", "inner_product_param { num_output: 1 }"),
        layer("Silence", "unused", ""),
        layer("Accuracy", "scores label", "accuracy", "include { phase: TEST }"),
        layer("SoftmaxWithLoss", "scores label", "loss"),
    ]
)


def solver_cases(times=1):
    cases = [
        f"{kind}-{policy}-{i}" for kind in SOLVERS for policy in POLICIES for i in range(times)
    ]
    return [*cases, "SGD-fixed-TEST"]  # This one trains a net that is in its TEST phase.


def digits():
    """The images and labels of the database that the solvers read."""
    rng = generator("digits")
    images = rng.randint(256, size=(RECORDS, 6, 5)).astype(np.uint8)
    return images, rng.randint(4, size=RECORDS).astype(np.uint8)


def make_solver(caffe, case, folder, extra=""):
    """Make a case's solver, with its weights. `folder` is the working one, and holds "digits"."""
    rng = generator(case)
    kind, policy, variant = case.split("-")
    if variant == "TEST":
        extra += " train_state { phase: TEST }"
    (folder / "train.prototxt").write_text(SOLVER_NET)
    (folder / "solver.prototxt").write_text(
        f'net: "train.prototxt" solver_mode: CPU max_iter: {STEPS} test_iter: 2 test_interval: 4 '
        f'type: "{kind}" {SOLVERS[kind]} lr_policy: "{policy}" {POLICIES[policy]} {extra} '
        + pick(rng, "", "weight_decay: 0.02 ", 'weight_decay: 0.01 regularization_type: "L1" ')
        + maybe(rng, "clip_gradients: 0.8 ")
        + pick(rng, "", "", "iter_size: 3")
    )
    solver = caffe.get_solver(str(folder / "solver.prototxt"))
    draw_weights(rng, solver.net, 0.5)
    return solver


def run_solver(solver, steps):
    """Take some steps, and return the loss curve, the weights and the test net's last batch."""
    curve = []
    for _ in range(steps):
        solver.step(1)
        curve.append(float(solver.net.blobs["loss"].data))
    found = {"curve": np.array(curve)}
    for name, parameters in solver.net.params.items():
        for index, blob in enumerate(parameters):
            found[f"{name}[{index}]"] = blob.data.copy()
    for name in ("loss", "accuracy"):
        found["test " + name] = solver.test_nets[0].blobs[name].data.copy()
    return found


def save_answers(path, answers):
    """Store {case: {name: array}} as one flat array and an index; a zip entry each is too much."""
    index = [[case, name, a.shape] for case in answers for name, a in sorted(answers[case].items())]
    values = np.concatenate([answers[case][name].ravel() for case, name, _ in index])
    encoded = np.frombuffer(json.dumps(index).encode(), np.uint8)
    np.savez_compressed(str(path), index=encoded, values=values.astype(np.float32))


def load_answers(path):
    answers, start = {}, 0
    with np.load(str(path)) as stored:
        index, values = json.loads(stored["index"].tobytes()), stored["values"]
    for case, name, shape in index:
        stop = start + int(np.prod(shape))
        answers.setdefault(case, {})[name] = values[start:stop].reshape(shape)
        start = stop
    return answers
