"""Small, deterministic programs whose answers were recorded from real Caffe2.

record_caffe2.py runs them on the original, and test_shared_recorded.py on the implementation under
test. They draw from RandomState, whose numbers are the same in every version of numpy.
"""

import itertools

import numpy as np
from google.protobuf import text_format

from spec_tests.harness.running import arguments, feed, normal, wiring

ZOO_GRAPHS = ["c2_squeezenet_graph/run_net.pb", "c2_resnet50_graph/predict_net.pbtxt"]
GRAPH_SEEDS = range(20)
STEP = {"policy": "step", "stepsize": 4, "gamma": 0.5}
OPTIMIZERS = {
    "sgd": ("build_sgd", 0.3, {}),
    "sgd_step": ("build_sgd", 0.3, STEP),
    "nesterov": ("build_sgd", 0.1, {"momentum": 0.9}),
    "momentum": ("build_sgd", 0.1, {"momentum": 0.9, "nesterov": 0, **STEP}),
    "weight_decay": ("build_sgd", 0.3, {}),
    "adagrad": ("build_adagrad", 0.1, {}),
    "adagrad_given": ("build_adagrad", 0.1, {"epsilon": 0.1, **STEP}),
    "adam": ("build_adam", 0.05, {}),
    "adam_given": ("build_adam", 0.05, {"beta1": 0.5, "beta2": 0.8, "epsilon": 0.01, **STEP}),
}


def backward_pass(net, forward_length):
    """The operators after the forward pass, as lines of text.

    The original emits the Sums that follow one operator in hash order, so those are sorted.
    """
    ops = net.Proto().op[forward_length:]
    lines = [line + " [gradient]" * op.is_gradient_op for op, line in zip(ops, wiring(ops))]
    runs = itertools.groupby(lines, key=lambda line: line.startswith("Sum("))
    return np.array([line for sums, run in runs for line in (sorted(run) if sums else run)])


def first_net(impl):
    """One FC layer, a sigmoid and a softmax loss, with its backward pass."""
    model = impl.model_helper.ModelHelper(name="my first net")
    model.param_init_net.XavierFill([], "fc_w", shape=[10, 100])
    model.param_init_net.ConstantFill([], "fc_b", shape=[10])
    scores = model.net.Sigmoid(model.net.FC(["data", "fc_w", "fc_b"], "fc1"), "pred")
    _, loss = model.net.SoftmaxWithLoss([scores, "label"], ["softmax", "loss"])
    model.AddGradientOperators([loss])
    return model


def first_net_answers(impl):
    rng = np.random.RandomState(0)
    model = first_net(impl)
    feed(impl, data=normal(rng, 16, 100), label=rng.randint(10, size=16).astype(np.int32))
    feed(impl, fc_w=normal(rng, 10, 100) / 10, fc_b=normal(rng, 10))
    impl.workspace.RunNetOnce(model.net)
    blobs = ["softmax", "loss", "fc_w_grad", "fc_b_grad"]
    return {
        "operators": backward_pass(model.net, 3),
        "external_input": np.array(list(model.net.Proto().external_input)),
        **{name: impl.workspace.FetchBlob(name) for name in blobs},
    }


def random_graph(impl, rng):
    """A net with fan-out, repeated inputs, two layers' worth of shared weights, and two losses."""
    inputs = {"x": normal(rng, 3, 4), "target": normal(rng, 3, 4)}
    for layer in "01":
        inputs.update({"w" + layer: normal(rng, 4, 4) / 2, "b" + layer: normal(rng, 4)})
    net = impl.core.Net("random")
    blobs = ["x"]
    for index in range(10):
        type = rng.choice(["FC", "FC", "FC", "Tanh", "Sigmoid", "Add", "Sub", "Mul", "Sum"])
        first, second, layer = rng.choice(blobs[-2:]), rng.choice(blobs), rng.choice(["0", "1"])
        sources = {"FC": [first, "w" + layer, "b" + layer], "Tanh": [first], "Sigmoid": [first]}
        sources = [str(name) for name in sources.get(type, [first, second])]
        blobs.append(str(getattr(net, type)(sources, f"h{index}")))
        if type == "FC" and rng.rand() < 0.3:
            net.Relu(blobs[-1], blobs[-1])
    losses = [
        net.SquaredL2Distance([blobs[-1], "target"], "distance").AveragedLoss([], "loss"),
        net.AveragedLoss(blobs[-2], "second_loss"),
    ]
    return net, inputs, losses


def random_graph_answers(impl, seed):
    net, inputs, losses = random_graph(impl, np.random.RandomState(seed))
    forward_length = len(net.Proto().op)
    gradients = net.AddGradientOperators(losses)
    feed(impl, **inputs)
    impl.workspace.RunNetOnce(net)
    return {
        "operators": backward_pass(net, forward_length),
        "map": np.array(sorted(f"{blob}: {gradient}" for blob, gradient in gradients.items())),
        **{n: impl.workspace.FetchBlob(gradients[n]) for n in inputs if n in gradients},
    }


def small_convnet(impl, model, is_test=False):
    brew = impl.brew
    hidden = brew.conv(model, "data", "conv", dim_in=2, dim_out=3, kernel=3, no_bias=True)
    hidden = brew.spatial_bn(model, hidden, "norm", 3, is_test=is_test)
    hidden = brew.max_pool(model, model.net.Tanh(hidden, "tanh"), "pool", kernel=2, stride=2)
    return brew.fc(model, hidden, "scores", dim_in=18, dim_out=4)


def training_model(impl, optimizer):
    """A small convnet that is ready to train, from fixed weights."""
    model = impl.model_helper.ModelHelper(name="training")
    _, loss = model.net.SoftmaxWithLoss([small_convnet(impl, model), "label"], ["softmax", "loss"])
    model.AddGradientOperators([loss])
    if optimizer == "weight_decay":
        impl.optimizer.add_weight_decay(model, 0.05)
    builder, rate, args = OPTIMIZERS[optimizer]
    getattr(impl.optimizer, builder)(model, rate, **args)
    impl.workspace.RunNetOnce(model.param_init_net)
    rng = np.random.RandomState(1)
    feed(impl, conv_w=normal(rng, 3, 2, 3, 3) / 3, scores_w=normal(rng, 4, 18) / 3)
    return model


def train(impl, model, steps):
    """The loss at each of `steps`, whose batch depends on the step's number alone."""
    losses = []
    for step in steps:
        rng = np.random.RandomState(step % 3)
        feed(impl, data=normal(rng, 5, 2, 8, 6), label=rng.randint(4, size=5).astype(np.int32))
        impl.workspace.RunNetOnce(model.net)
        losses.append(impl.workspace.FetchBlob("loss"))
    return np.array(losses)


def training_answers(impl, optimizer):
    losses = train(impl, training_model(impl, optimizer), range(12))
    blobs = ["conv_w", "norm_s", "norm_rm", "norm_riv", "scores_b"]
    return {"losses": losses, **{name: impl.workspace.FetchBlob(name) for name in blobs}}


def export(impl):
    """The convnet as an (init_net, predict_net) pair. Drawn weights keep its bytes repeatable."""
    training_model(impl, "sgd")
    rng = np.random.RandomState(4)
    feed(impl, norm_s=normal(rng, 3), norm_b=normal(rng, 3), scores_b=normal(rng, 4))
    feed(impl, norm_rm=normal(rng, 3), norm_riv=1 + abs(normal(rng, 3)))
    deploy = impl.model_helper.ModelHelper(name="deploy", init_params=False)
    probabilities = impl.brew.softmax(deploy, small_convnet(impl, deploy, is_test=True), "softmax")
    deploy.net.AddExternalOutput(probabilities)
    return impl.mobile_exporter.Export(impl.workspace, deploy.net, deploy.GetAllParams())


def predictor_input():
    return normal(np.random.RandomState(9), 3, 2, 8, 6)


def zoo_answers(impl, path):
    """Run a published graph. It has no weights, so each layer gets four random filters."""
    net = impl.caffe2_pb2.NetDef()
    if path.suffix == ".pb":
        net.ParseFromString(path.read_bytes())
    else:
        text_format.Parse(path.read_text(), net)
    rng = np.random.RandomState(3)
    blobs = {name: np.zeros(1, np.float32) for name in net.external_input}
    blobs[net.external_input[0]] = normal(rng, 2, 3, 224, 224)
    channels = {net.external_input[0]: 3}
    for op in net.op:
        width = channels[op.input[0]]
        if op.type in ("Conv", "FC"):
            kernel = [arguments(op)["kernel"]] * 2 if op.type == "Conv" else []
            blobs[op.input[1]] = normal(rng, 4, width, *kernel) / (width * np.prod(kernel)) ** 0.5
            blobs[op.input[1]] = blobs[op.input[1]].astype(np.float32)
            blobs.update({name: abs(normal(rng, 4)) for name in op.input[2:]})
            width = 4
        elif op.type == "SpatialBN":
            values = rng.uniform([0.5, 0, 0, 1], [1, 0.5, 0.25, 2], (4, 4)).astype(np.float32).T
            blobs.update(zip(op.input[1:], values))
        channels[op.output[0]] = width * (len(op.input) if op.type == "Concat" else 1)
    feed(impl, **blobs)
    impl.workspace.RunNetOnce(net)
    scores, softmax = impl.workspace.FetchBlobs([net.op[-1].input[0], net.external_output[0]])
    return {"scores": scores, "softmax": softmax}


def saved_blobs():
    """A tensor of each type that Save can write, a scalar, an empty one, and one to cut up."""
    rng = np.random.RandomState(2)
    signed, unsigned = rng.randint(-100, 100, (2, 3)), rng.randint(200, size=(3, 2))
    return {
        **{dtype: normal(rng, 2, 3).astype(dtype) for dtype in ("float16", "float32", "float64")},
        **{dtype: signed.astype(dtype) for dtype in ("int8", "int16", "int32")},
        **{dtype: unsigned.astype(dtype) for dtype in ("uint8", "uint16")},
        "int64": signed.astype(np.int64) * 2**40,
        "bool": signed > 0,
        "string": np.array([b"one", b"", "三".encode()], object),
        "scalar": np.array(2.5, np.float32),
        "empty": np.zeros((0, 3), np.float32),
        "long": normal(rng, 5, 7),
    }


def save(impl, path, names, **args):
    op = impl.core.CreateOperator("Save", names, [], **minidb(path), **args)
    impl.workspace.RunOperatorOnce(op)


def load(impl, path, names=(), **args):
    op = impl.core.CreateOperator("Load", [], list(names), **minidb(path), **args)
    impl.workspace.RunOperatorOnce(op)


def minidb(path):
    return {"db": str(path), "db_type": "minidb", "absolute_path": 1}
