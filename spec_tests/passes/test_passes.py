"""The passes, on random graphs and on the cases that each is for."""

from collections import Counter

import numpy as np
import pytest

from minicaffe import core, passes
from minicaffe.errors import NetError
from minicaffe.net import create_net
from minicaffe.op import Operator, make_op, operator, same_as_input
from minicaffe.proto.caffe2_pb2 import NetDef
from minicaffe.schema import OperatorRegistry
from minicaffe.tensor import Tensor
from minicaffe.workspace import Workspace
from spec_tests.harness.running import normal, refused

SHAPE = (3, 5)
PASSES = [
    passes.single_assignment,
    passes.remove_unused,
    passes.merge_repeats,
    passes.fold_constants,
    passes.share_memory,
    passes.recompute,
]


@pytest.fixture
def seen():
    """Register Spy, a user's operator that notes what it reads and adds how often it has run."""
    notes = []

    @operator("Spy", inputs=["X"], outputs=["Y"], in_place={(0, 0)}, shape=same_as_input)
    class Spy(Operator):
        """Y = X + the number of calls."""

        def run(self):
            notes.append((self.definition.input[0], self.input(0).copy()))
            np.add(self.input(0), len(notes), out=self.output(0))

    yield notes
    for registry in OperatorRegistry.every:
        registry.discard("Spy")


def random_net(rng):
    """Few names, so that many are overwritten, x and w among them, and many operators repeat."""
    known, ops = ["x", "w"], []
    for step in range(rng.integers(3, 25)):
        a, b = (str(name) for name in rng.choice([*known[-5:], "x"], 2))
        out = str(rng.choice([f"v{step}", f"v{step}", "h", "k", a]))
        made = [
            make_op("Tanh", [a], [out]),
            make_op("Relu", [a], [out]),
            make_op("Scale", [a], [out], scale=float(rng.choice([0.5, -1]))),
            make_op("Add", [a, b], [out]),
            make_op("Sub", [a, b], [out]),
            make_op("Mul", [a, "row"], [out]),
            make_op("Sum", [a, b], [out if out != b else f"v{step}"]),
            make_op("ConstantFill", [], [out], shape=SHAPE, value=float(rng.integers(2))),
            make_op("GaussianFill", [], [out], shape=SHAPE),
            make_op("Dropout", [a], [out, f"mask{step}"], is_test=int(rng.integers(2))),
            make_op("Spy", [a], [out]),
            make_op("Sum", ["w", a], ["w"]) if a != "w" else make_op("Tanh", ["w"], ["w"]),
        ]
        op = made[rng.integers(len(made))]
        if ops and rng.random() < 0.25:
            op = ops[rng.integers(len(ops))]
            op = passes.rewired(op, op.input, [f"v{step}", *op.output[1:]])
        if op.type in ("GaussianFill", "Dropout"):
            op.device_option.random_seed = 1  # the same for all, so that they look like repeats
        ops.append(op)
        known.append(op.output[0])
    for op in ops[rng.integers(len(ops)) :]:
        op.is_gradient_op = True
    return NetDef(op=ops), sorted({str(name) for name in rng.choice(known[2:], 2)})


def fed(**arrays):
    store = Workspace()
    for name, array in arrays.items():
        store.FeedBlob(name, array)
    return store


def results(net, names, arrays, runs=1):
    store = fed(**arrays)
    runnable, found = create_net(net, store), []
    for _ in range(runs):
        runnable.Run()
        found += [store.FetchBlob(name) for name in names]
    return found


def assert_alike(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


def types(net):
    return [op.type for op in net.op]


@pytest.mark.spec("PASS-1")
def test_passes_in_any_order_keep_the_outputs_the_state_and_the_effects(seen):
    for seed in range(150):
        rng = np.random.default_rng(seed)
        net, outputs = random_net(rng)
        arrays = {"x": normal(rng, *SHAPE), "w": normal(rng, *SHAPE), "row": normal(rng, 5)}
        names, before = [*outputs, *passes.from_outside(net.op)], net.SerializeToString()
        rewritten = net
        for index in [seed % len(PASSES), *rng.integers(len(PASSES), size=seed % 4)]:
            rewritten = PASSES[index](rewritten, outputs)
        assert net.SerializeToString() == before and not seen
        expected, notes = results(net, names, arrays, runs=2), seen.copy()
        seen.clear()
        assert_alike(results(rewritten, names, arrays, runs=2), expected)
        assert [name for name, _ in seen] == [name for name, _ in notes]
        assert_alike([value for _, value in seen], [value for _, value in notes])
        seen.clear()


def training_net(rng, depth, branches):
    """FC and Relu in turn, then a step of descent. With `branches`, also shortcuts and dropout."""
    net, arrays, made = core.Net("deep"), {"x": normal(rng, 40, 6)}, ["x"]
    for n in range(depth):
        arrays |= {f"w{n}": normal(rng, 6, 6) / 2, f"b{n}": normal(rng, 6)}
        h = net.FC([made[-1], f"w{n}", f"b{n}"], f"h{n}")
        h = net.Relu(h, h)
        if branches and rng.random() < 0.4:
            h = net.Mul([net.Tanh(h, f"t{n}"), made[rng.integers(len(made))]], f"m{n}")
        if branches and rng.random() < 0.2:
            option = core.DeviceOption(0, random_seed=n)
            h, _ = net.Dropout(h, [f"d{n}", f"mask{n}"], is_test=0, device_option=option)
        made.append(h)
    gradients = net.AddGradientOperators([net.AveragedLoss(made[-1], "loss")])
    parameters = [name for name in arrays if name != "x"]
    for name in parameters:
        net.Sub([name, net.Scale(gradients[name], gradients[name], scale=0.01)], name)
    return net.Proto(), arrays, parameters


@pytest.mark.spec("PASS-1", "PASS-3")
@pytest.mark.parametrize("loss", [None, "loss"])
def test_a_training_net_learns_the_same_with_recomputation_and_shared_memory(loss):
    for seed in range(8):
        net, arrays, parameters = training_net(np.random.default_rng(seed), 12, branches=True)
        again = passes.recompute(net, ["loss"], loss)
        assert len(again.op) > len(net.op)
        assert types(again).count("Dropout") == types(net).count("Dropout")
        names, lean = ["loss", *parameters], passes.share_memory(again, ["loss"])
        assert_alike(results(lean, names, arrays, 2), results(net, names, arrays, 2))


@pytest.mark.spec("PASS-3")
def test_a_deep_training_net_holds_a_third_of_its_activations(rng):
    net, arrays, _ = training_net(rng, 64, branches=False)
    lean = passes.share_memory(passes.recompute(net, ["loss"]), ["loss"])
    store = fed(**arrays)
    store.RunNetOnce(lean)
    made = [blob.Get(Tensor) for name, blob in store.blobs.items() if name not in arrays]
    assert sum(tensor.capacity() >= 40 * 6 for tensor in made) <= 64 // 3
    assert max(Counter(op.input[1] for op in lean.op if op.type == "FC").values()) == 2


@pytest.mark.spec("PASS-3")
def test_a_chain_needs_two_blobs_and_works_in_place_where_it_may():
    chain = [make_op(["Softmax", "Relu"][n % 2], [f"v{n}"], [f"v{n + 1}"]) for n in range(21)]
    shared = passes.share_memory(NetDef(op=chain), ["v21"])
    assert len({op.output[0] for op in shared.op} - {"v21"}) == 2
    assert all(op.input == op.output for op in shared.op if op.type == "Relu")


@pytest.mark.spec("PASS-3")
def test_an_input_that_is_broadcast_is_not_overwritten(rng):
    net = NetDef(
        op=[make_op("Relu", "r", "s"), make_op("Add", "sx", "t"), make_op("Exp", "t", "y")]
    )
    arrays = {"r": normal(rng, 5), "x": normal(rng, *SHAPE)}
    expected = np.exp(np.maximum(arrays["r"], 0) + arrays["x"])
    assert_alike(results(passes.share_memory(net, ["y"]), "y", arrays), [expected])


@pytest.mark.spec("PASS-2")
def test_unused_operators_go_but_effects_and_updates_stay():
    ops = [
        make_op("Exp", "x", "y"),  # overwritten before anything reads it
        make_op("Tanh", "x", "y"),
        make_op("GaussianFill", "y", "z"),
        make_op("Sqrt", "x", "p"),
        make_op("Print", "p", []),
        make_op("Iter", "i", "i"),
    ]
    assert types(passes.remove_unused(NetDef(op=ops), ["y"])) == ["Tanh", "Sqrt", "Print", "Iter"]
    assert passes.needed(ops, ["z"]) == [1, 2] and passes.needed(ops, ["z"], given=["y"]) == [2]


@pytest.mark.spec("PASS-1")
@pytest.mark.parametrize("rewrite", PASSES)
def test_no_blob_is_touched_where_the_whole_workspace_may_be_loaded(rewrite):
    ops = [make_op("ConstantFill", [], "c", value=1.0), *(make_op("Exp", "c", n) for n in "aby")]
    net = NetDef(op=[*ops, make_op("Load", [], [], db="all", load_all=True)])
    assert rewrite(net, ["y"]).op == net.op


@pytest.mark.spec("PASS-1")
@pytest.mark.parametrize("rewrite", PASSES)
def test_an_unknown_output_is_refused(rewrite):
    with refused('"probs"', '"prob"', error=NetError):
        rewrite(NetDef(op=[make_op("Exp", ["x"], ["prob"])]), ["probs"])


@pytest.mark.spec("PASS-2")
def test_repeats_of_repeats_are_merged_but_other_arguments_are_not():
    ops = [make_op("Clip", "x", "a", min=0.0, max=1.0), make_op("Clip", "x", "b", max=1.0, min=0.0)]
    ops += [make_op("Clip", "x", "c", min=0.0), make_op("Exp", "a", "a"), make_op("Exp", "b", "b")]
    merged = passes.merge_repeats(NetDef(op=[*ops, make_op("Sum", "abc", "y")]), ["y"])
    assert types(merged) == ["Clip", "Clip", "Exp", "Sum"] and merged.op[-1].input == list("aac")


@pytest.mark.spec("PASS-2")
def test_constants_become_one_fill_or_a_weight_and_float64_stays_exact(rng):
    tail = [make_op("Sqrt", "c", "c"), make_op("Mul", "xc", "y")]
    net = NetDef(op=[make_op("ConstantFill", [], "c", shape=[5], value=2.0), *tail])
    assert types(passes.fold_constants(net, ["y"])) == ["GivenTensorFill", "Mul"]
    weights = fed(w=np.float32([4, 9]))
    hoisted = passes.fold_constants(NetDef(op=[make_op("Sqrt", "w", "c"), tail[1]]), "y", weights)
    assert types(hoisted) == ["Mul"] and weights.FetchBlob("c").tolist() == [2, 3]
    net.op[0].CopyFrom(make_op("ConstantFill", [], "c", value=2.0, dtype=core.DataType.DOUBLE))
    assert results(passes.fold_constants(net, ["y"]), "y", {"x": np.ones(1)}) == [np.sqrt(2)]


def after_a_convolution(rng):
    arrays = {name: normal(rng, 4) for name in "mst"} | {"v": np.exp(normal(rng, 4))}
    arrays |= {"w": normal(rng, 4, 3, 2, 3), "n": np.float32([2]), "p": normal(rng, 4, 4, 5)}
    ops = [
        make_op("Conv", "xw", "h", no_bias=1),
        make_op("BatchNorm", "hmvn", "h", is_test=1),
        make_op("Mul", "hs", "h", broadcast=1, axis=1),
        make_op("Add", "ht", "k", broadcast=1, axis=1),
        make_op("SpatialBN", "kstmv", "y", is_test=1, epsilon=0.1),
    ]
    return ops, arrays


@pytest.mark.spec("PASS-2")
@pytest.mark.parametrize(
    ("more", "outputs", "left"),
    [
        ([], "y", ["Conv"]),
        ([], "ky", ["Conv", "SpatialBN"]),
        ([make_op("Relu", "h", "z")], "yz", ["Conv", "Add", "SpatialBN", "Relu"]),
        ([make_op("Mul", "yp", "z")], "z", ["Conv", "Mul"]),
        ([make_op("Mul", "yp", "z", broadcast=1, axis=1)], "z", ["Conv", "Mul"]),
        ([make_op("Div", "sy", "z", broadcast=0)], "y", ["Conv", "Div"]),
        ([make_op("Exp", "t", "t")], "y", ["Conv", "Add", "SpatialBN", "Exp"]),
    ],
    ids=["all", "output", "read-twice", "by-pixel", "fitted", "divisor", "updated"],
)
def test_batch_norm_and_scale_fold_into_a_convolution(rng, more, outputs, left):
    ops, arrays = after_a_convolution(rng)
    x = normal(rng, 2, 3, 5, 6 if "Div" in left else 7)
    net, weights = NetDef(op=ops + more), fed(**arrays)
    folded = passes.fold_batch_norm(net, list(outputs), weights)
    assert types(folded) == left
    now = {name: weights.FetchBlob(name) for name in weights.blobs} | {"x": x}
    expected = results(net, outputs, arrays | {"x": x}, runs=2)
    assert_alike(results(folded, outputs, now, runs=2), expected)
    assert_alike(results(net, outputs, now, runs=2), expected)


@pytest.mark.spec("PASS-1", "PASS-2")
def test_an_operator_that_a_user_replaced_is_not_folded(rng, monkeypatch):
    ops, arrays = after_a_convolution(rng)
    monkeypatch.setitem(vars(passes.SCHEMAS.Get("BatchNorm")), "built_in", False)
    assert types(passes.fold_batch_norm(NetDef(op=ops), ["y"], fed(**arrays))) == types(
        NetDef(op=ops)
    )


@pytest.mark.spec("PASS-1")
def test_a_pass_takes_one_reference_as_it_takes_one_name():
    net = core.Net("n")
    y = net.Relu("x", "y")
    net.Relu("x", "unused")
    assert [op.output for op in passes.remove_unused(net, y).op] == [["y"]]
