"""PASS-4: a predictor gives what its net gives as written."""

import numpy as np
import pytest

import minicaffe
from minicaffe import caffe, threads, workspace
from minicaffe.errors import NetError, OperatorError
from minicaffe.fast import channels_last, views
from minicaffe.op import FAST_OPERATORS, OPERATORS, Operator, implements, make_op
from minicaffe.proto.caffe2_pb2 import NetDef
from spec_tests.benchmarks.nets import Writer
from spec_tests.harness.running import normal, refused
from spec_tests.passes.test_passes import assert_alike, results

pytestmark = pytest.mark.spec("PASS-4")


@pytest.fixture(autouse=True)
def tuned(monkeypatch):
    monkeypatch.setattr(minicaffe.op, "fast_paths", True)
    monkeypatch.setattr(channels_last, "WIDE", 1)
    yield
    minicaffe.set_num_threads(None)


def fills(arrays):
    return NetDef(
        op=[make_op("GivenTensorFill", [], [n], shape=a.shape, values=a) for n, a in arrays.items()]
    )


def random_cnn(rng):
    """Convolutions of every kind, with pooling, joins, and operators that need channels first."""
    ops, arrays, channels = [], {}, int(rng.integers(1, 5))
    x, first = "x", channels

    def pair(least, most):
        return rng.integers(least, most + 1, 2).tolist()

    def weight(*shape):
        arrays[f"w{len(arrays)}"] = normal(rng, *shape) / np.float32(np.prod(shape[1:]) ** 0.5)
        return f"w{len(arrays) - 1}"

    for n in range(rng.integers(1, 4)):
        group = int(rng.choice([g for g in (1, 1, 2, channels) if channels % g == 0]))
        filters, kernel = group * int(rng.choice([1, 1, 3, 20])), pair(1, 3)
        plain = rng.random() < 0.4
        kernel = [int(rng.choice([1, 3]))] * 2 if plain else kernel
        window = {} if plain else {"strides": pair(1, 2), "dilations": pair(1, 2)}
        pads = [*pair(0, 1), *pair(1, 2)] if not plain else [kernel[0] // 2] * 4
        inputs = [x, weight(filters, channels // group, *kernel), *[weight(filters)] * (n % 2)]
        ops.append(make_op("Conv", inputs, [f"h{n}"], group=group, pads=pads, **window))
        x, channels = f"h{n}", filters
        for m in range(rng.integers(4)):
            y, kind = f"{x}_{m}", rng.integers(10)
            pool = {"kernels": pair(2, 4), "strides": pair(1, 2), "pad": 1, "legacy_pad": 3}
            ops += [
                [make_op("Relu", [x], [y])],
                [make_op("Relu", [x], ["r"]), make_op("Sub", [x, "r"], [y])],
                [make_op("Mul", [x, weight(channels)], [y], broadcast=1, axis=1)],
                [make_op("MaxPool", [x], [y], **pool)],
                [make_op("AveragePool", [x], [y], **pool, convention="caffe")],
                [make_op("Tanh", [x], ["t"]), make_op("Concat", [x, "t"], [y, "sizes"])],
                [make_op("Concat", [x, x], [y, "sizes"], axis=2)],
                [make_op("LRN", [x], [y], size=3, alpha=0.1, beta=0.75)],
                [make_op("PRelu", [x, weight(channels)], [y])],
                [make_op("Dropout", [x], [y, "mask"], is_test=1)],
            ][kind]
            x, channels = y, channels * 2 if kind == 5 else channels
    ops.append(make_op(str(rng.choice(["MaxPool", "AveragePool"])), [x], ["y"], global_pooling=1))
    outputs = sorted({"y", x, *(name for op in ops for name in op.output if rng.random() < 0.1)})
    return NetDef(op=ops, external_output=outputs), arrays, first


@pytest.mark.parametrize("count", [1, 3])
def test_random_convolutional_nets_give_the_same_at_any_size(count, monkeypatch):
    minicaffe.set_num_threads(count)
    monkeypatch.setattr(threads, "LEAST_SHARE", 1)
    monkeypatch.setattr(channels_last, "CACHED", 3000 * count)
    monkeypatch.setattr(channels_last, "LEAST_COLUMNS", 2)
    monkeypatch.setattr(views, "LONG_ROW", 16)
    compared = 0
    for seed in range(count, 90, 4):
        rng = np.random.default_rng(seed)
        net, arrays, channels = random_cnn(rng)
        predictor = workspace.Predictor(fills(arrays), net)
        for batch, height, width in [(2, 13, 10), (1, 7, 9), (0, 9, 8)]:
            x = normal(rng, batch, channels, height, width)
            try:
                expected = results(net, net.external_output, arrays | {"x": x})
            except OperatorError as error:
                with refused(str(error), error=OperatorError):  # in the same words
                    predictor.run([x])
                continue
            assert_alike(predictor.run([x]), expected)
            compared += 1
    assert compared > 45


def test_a_weight_that_is_passed_later_replaces_the_one_that_was_folded(rng):
    net = NetDef(op=[make_op("Conv", "xw", "h"), make_op("Mul", "hs", "y", broadcast=1, axis=1)])
    arrays = {"w": normal(rng, 4, 3, 2, 2), "s": normal(rng, 4)}
    predictor = workspace.Predictor(fills(arrays), net)
    for change in [{"x": normal(rng, 2, 3, 4, 5)}, {"s": normal(rng, 4)}, {"w": -arrays["w"]}, {}]:
        arrays |= change
        assert_alike(predictor.run(change), results(net, "y", arrays))


def test_state_and_outputs_that_are_constant_survive():
    ops = [make_op("Sum", "nx", "n"), make_op("Sqrt", "w", "y")]
    init = fills({"n": np.float32([1]), "w": np.float32([9])})
    predictor = workspace.Predictor(init, NetDef(op=ops, external_output="nywx"))
    assert [predictor.run([np.float32([2])]) for _ in range(2)] == [[3, 3, 9, 2], [5, 3, 9, 2]]


@pytest.fixture
def residual(tmp_path, rng):
    writer = Writer(data=(1, 3, 12, 12))
    x = writer.relu(writer.normalize(writer.conv("data", 8, 3, pad=1)))
    for _ in range(8):
        branch = writer.normalize(writer.conv(writer.relu(writer.conv(x, 8, 1)), 8, 3, pad=1))
        x = writer.relu(writer.layer("Eltwise", [x, branch]))
    (tmp_path / "net.prototxt").write_text(writer.end("Softmax", writer.pool(x, "AVE")))
    net = caffe.Net(tmp_path / "net.prototxt", caffe.TEST)
    for name, blobs in net.params.items():
        for blob in blobs if not name.startswith("conv") else blobs[1:]:
            blob.data[...] = rng.uniform(0.3, 0.6, blob.shape)
    return net


def forward(net, x):
    net.blobs["data"].reshape(*x.shape)
    return [net.forward(data=x)["result"].copy()]


def test_a_caffe_predictor_keeps_the_weights_of_its_day_and_takes_any_size(residual, rng):
    predictor, images = residual.predictor(), [rng.random((n, 3, 9, 4 + n)) for n in (3, 1, 5)]
    expected = [forward(residual, x) for x in images]
    for blobs in residual.params.values():
        blobs[0].data[...] *= 2
    for x, each in zip(images, expected, strict=True):
        assert_alike(predictor.run([x]), each)
    assert_alike(residual.predictor().run({"data": images[0]}), forward(residual, images[0]))


def test_a_caffe_predictor_folds_its_layers_and_holds_few_blobs(residual):
    ops = residual.predictor()._net.definition.op
    assert not {op.type for op in ops} & {"BatchNorm", "Mul", "Add", "Conv"}
    assert len({name for op in ops for name in op.output}) <= len(residual.blobs) // 5


def test_a_narrow_net_keeps_its_layout(residual, monkeypatch):
    monkeypatch.setattr(channels_last, "WIDE", 9)
    assert "Transpose" not in {op.type for op in residual.predictor()._net.definition.op}


def test_a_caffe_predictor_explains_what_it_cannot_take(residual, tmp_path):
    for inputs in ([], np.zeros((1, 3, 8, 8))):
        with refused('"data"', "list", error=NetError):
            residual.predictor().run(inputs)
    with refused("Conv(data", "2 channels", error=OperatorError):
        residual.predictor().run([np.zeros((1, 2, 8, 8))])
    settings = "memory_data_param { batch_size: 1 channels: 1 height: 1 width: 1 }"
    (tmp_path / "m").write_text(
        f'layer {{ name: "m" type: "MemoryData" top: "a" top: "b" {settings} }}'
    )
    with refused("data layer", error=NetError):
        caffe.Net(tmp_path / "m", caffe.TEST).predictor()


def test_a_user_s_own_convolution_is_the_one_that_runs(monkeypatch, rng):
    class Ones(Operator):
        def run(self):
            self.output(0).fill(1)

    for registry in (OPERATORS["CPU"], FAST_OPERATORS["CPU"]):
        monkeypatch.setattr(registry, "_entries", dict(registry._entries))
    implements("Conv", "CPU")(Ones)
    init, net = fills({"w": normal(rng, 4, 3, 2, 2)}), NetDef(op=[make_op("Conv", "xw", "y")])
    assert (workspace.Predictor(init, net).run([normal(rng, 1, 3, 4, 5)])[0] == 1).all()


def test_a_predictor_runs_on_the_net_s_device(device_option, rng):
    ops = [make_op("Conv", "xw", "h"), make_op("Relu", "h", "h"), make_op("Softmax", "h", "y")]
    arrays, x = {"w": normal(rng, 4, 3, 2, 2)}, normal(rng, 2, 3, 4, 5)
    init, net = fills(arrays), NetDef(op=ops)
    expected = results(net, "y", arrays | {"x": x})
    for each in (init, net) if device_option else ():
        each.device_option.CopyFrom(device_option)
    assert_alike(workspace.Predictor(init, net).run([x]), expected)
