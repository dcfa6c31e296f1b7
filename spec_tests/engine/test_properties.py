"""Properties that hold for whatever hypothesis makes up. Seeded, so every run tries the same."""

import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from minicaffe import core, workspace
from minicaffe.errors import BlobError, FileError, GradientError, MinicaffeError, OperatorError
from minicaffe.proto.caffe2_pb2 import BlobProto
from spec_tests.harness.running import assert_close, assert_same, feed, floats
from spec_tests.shared import formulas
from spec_tests.shared.scenarios import load, save

quick = settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
RECORDED = Path(__file__).parents[1] / "recorded" / "caffe2"

# Each step reads and writes these few names, so blobs are shared, repeated and overwritten often.
ARITY = {"Tanh": 1, "Sigmoid": 1, "Scale": 1, "FC": 1, "Add": 2, "Sub": 2, "Mul": 2, "Sum": 3}
INPUTS = {"x": (2, 3), "z": (2, 3), "w": (3, 3), "b": (3,)}


@st.composite
def graphs(draw, overwriting=True):
    """A list of (type, inputs, output). Every blob but the weights has one shape."""
    steps, written = [], ["x", "z"]
    for index in range(draw(st.integers(1, 8))):
        type = draw(st.sampled_from(list(ARITY)))
        inputs = [draw(st.sampled_from(written)) for _ in range(ARITY[type])]
        # Of the inputs, only a first and single one may be overwritten by every type but FC.
        free = [name for name in written[2:] if name not in inputs[1:]]
        free = [name for name in free if type != "FC" or name != inputs[0]] if overwriting else []
        output = draw(st.sampled_from([f"h{index}", *free]))
        steps.append((type, inputs + ["w", "b"] * (type == "FC"), output))
        written += [output] * (output not in written)
    return steps


def build(steps):
    net = core.Net("random")
    for type, inputs, output in steps:
        getattr(net, type)(inputs, output, **({"scale": -1.5} if type == "Scale" else {}))
    return net


def evaluate(steps, values):
    """The graph's blobs, by numpy alone."""
    functions = {"Tanh": np.tanh, "Add": np.add, "Sub": np.subtract, "Mul": np.multiply}
    functions |= {"Sigmoid": lambda x: 1 / (1 + np.exp(-x)), "Scale": lambda x: -1.5 * x}
    functions |= {"FC": formulas.fc, "Sum": lambda *xs: sum(xs)}
    values = dict(values)
    for type, inputs, output in steps:
        values[output] = functions[type](*(values[name] for name in inputs))
    return values


def fresh_inputs(impl):
    rng = np.random.default_rng(0)
    values = {name: rng.uniform(-1, 1, shape) for name, shape in INPUTS.items()}
    workspace.ResetWorkspace()
    feed(impl, **values)
    return values


@pytest.mark.spec("GRAD-3", "GRAD-4", "GRAD-5")
@pytest.mark.parametrize("overwriting", [False, True], ids=["new-names", "overwriting"])
@settings(quick, max_examples=120)
@given(data=st.data())
def test_a_random_graph_s_gradient_is_right_or_refused(impl, overwriting, data):
    steps = data.draw(graphs(overwriting))
    losses = sorted({steps[-1][2], data.draw(st.sampled_from(steps))[2]})
    net, values = build(steps), fresh_inputs(impl)
    try:
        gradients = net.AddGradientOperators(losses)
    except GradientError:
        assert len({output for _, _, output in steps}) < len(steps), "nothing was overwritten"
        return
    workspace.RunNetOnce(net)
    for name, x in values.items():

        def loss(x, name=name):
            blobs = evaluate(steps, {**values, name: x})
            return sum(blobs[loss].sum() for loss in losses)

        actual = workspace.FetchBlob(gradients[name]) if name in gradients else np.zeros(x.shape)
        assert_close(actual, formulas.numeric_gradient(loss, x), rtol=1e-5, atol=1e-6)


@pytest.mark.spec("NET-4")
@quick
@given(steps=graphs())
def test_dag_gives_exactly_what_simple_gives(impl, steps):
    def blobs_after(type):
        fresh_inputs(impl)
        net = build(steps)
        net.Proto().type = type
        workspace.RunNetOnce(net)
        return {name: workspace.FetchBlob(name).tolist() for name in workspace.Blobs()}

    assert blobs_after("dag") == blobs_after("simple")


small = st.integers(1, 3)


@pytest.mark.spec("NET-6", "NUM-4", "NUM-6")
@quick
@given(
    image=st.tuples(small, small, st.integers(1, 7), st.integers(1, 7)),
    kernels=st.tuples(small, small),
    strides=st.tuples(small, small),
    dilations=st.tuples(small, small),
    pads=st.tuples(*[st.integers(0, 2)] * 4),
)
def test_inferred_shapes_and_real_values_for_any_window(
    impl, image, kernels, strides, dilations, pads
):
    rng, net = np.random.default_rng(0), core.Net("windows")
    x, w = rng.standard_normal(image), rng.standard_normal((2, image[1], *kernels))
    net.Conv(["x", "w"], "y", kernels=kernels, strides=strides, dilations=dilations, pads=pads)
    net.AveragePool("y", "pooled", kernel=2, strides=strides, pad=1).Flatten([], "rows")
    workspace.ResetWorkspace()
    feed(impl, x=x, w=w)
    room = np.add(image[2:], pads[:2]) + pads[2:] - np.multiply(np.subtract(kernels, 1), dilations)
    if min(room) < 1:
        with pytest.raises(OperatorError):
            workspace.InferShapesAndTypes([net])
        return
    shapes, _ = workspace.InferShapesAndTypes([net])
    workspace.RunNetOnce(net)
    assert shapes == {name: list(workspace.FetchBlob(name).shape) for name in workspace.Blobs()}
    y = formulas.conv(x, w, stride=strides, pads=pads, dilation=dilations)
    assert_close(
        workspace.FetchBlob("pooled"), formulas.pool(np.mean, y, (2, 2), strides, (1,) * 4)
    )


DTYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "?"]
tensors = arrays.arrays(
    st.sampled_from(DTYPES), arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3)
)


@pytest.mark.spec("MODEL-5")
@quick
@given(
    blobs=st.dictionaries(
        st.text("a0#%/ 张", min_size=1, max_size=5), tensors, min_size=1, max_size=3
    )
)
def test_load_gives_back_what_save_was_given(impl, tmp_path, blobs):
    workspace.ResetWorkspace()
    for name, array in blobs.items():
        workspace.FeedBlob(name, array)
    save(impl, tmp_path / "db", list(blobs))
    workspace.ResetWorkspace()
    load(impl, tmp_path / "db", load_all=1)
    assert sorted(workspace.Blobs()) == sorted(blobs)
    for name, array in blobs.items():
        assert_same(workspace.FetchBlob(name), array)


def load_or_refuse(impl, path, contents):
    """A damaged file may still parse. If not, the error is ours and no blob has changed."""
    path.write_bytes(contents)
    workspace.ResetWorkspace()
    workspace.FeedBlob("long", floats(7))
    tracemalloc.start()
    try:
        load(impl, path, load_all=1)
    except FileError as error:
        assert path.name in str(error)
        assert (workspace.Blobs(), workspace.FetchBlob("long").tolist()) == (["long"], [7])
    finally:
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 10_000_000


@pytest.mark.spec("MODEL-5", "FILE-3")
@pytest.mark.parametrize("file", ["blobs.minidb", "segmented.minidb"])
@settings(quick, max_examples=100)
@given(data=st.data())
def test_a_minidb_with_damaged_bytes(impl, tmp_path, file, data):
    contents = bytearray((RECORDED / file).read_bytes())
    start = data.draw(st.integers(0, len(contents)))
    end = data.draw(st.sampled_from([start + 1, start + 4, start, len(contents)]))
    contents[start:end] = data.draw(st.binary(max_size=4))
    load_or_refuse(impl, tmp_path / "damaged.minidb", contents)


extreme = st.sampled_from([2, 0, 1, 3, -1, 2**30, 2**40])


@pytest.mark.spec("MODEL-5", "FILE-3")
@settings(quick, max_examples=100)
@given(
    dims=st.lists(extreme, max_size=3),
    data_type=st.sampled_from([1, 0, 2, 3, 4, 5, 6, 10, 12, 13]),
    values=st.lists(st.integers(-(2**31), 2**31 - 1), max_size=3),
    segment=st.none() | st.fixed_dictionaries({"begin": extreme, "end": extreme}),
)
def test_a_minidb_whose_tensor_contradicts_itself(impl, tmp_path, dims, data_type, values, segment):
    tensor = {"dims": dims, "data_type": data_type, "segment": segment}
    tensor |= {"float_data": values, "int32_data": values}
    record = BlobProto(name="long", type="Tensor", tensor=tensor).SerializeToString()
    contents = struct.pack("<ii", 4, len(record)) + b"long" + record
    load_or_refuse(impl, tmp_path / "damaged.minidb", contents)


names = st.sampled_from(["a", "b", "c"])


class WorkspacesAsDicts(RuleBasedStateMachine):
    """The model: each workspace is a dict from names to lists, or to None if never written."""

    def __init__(self):
        super().__init__()
        self.models = {name: {} for name in ("other", "default")}
        for name in self.models:
            self.switch(name)
            workspace.ResetWorkspace()

    @rule(name=st.sampled_from(["default", "other"]))
    def switch(self, name):
        workspace.SwitchWorkspace(name, True)
        self.model = self.models[name]

    @rule()
    def reset(self):
        workspace.ResetWorkspace()
        self.model.clear()

    @rule(name=names, values=st.lists(st.integers(-9, 9), max_size=3))
    def feed(self, name, values):
        workspace.FeedBlob(name, floats(*values))
        self.model[name] = values

    @rule(name=names)
    def feed_badly(self, name):
        with pytest.raises(BlobError):
            workspace.FeedBlob(name, np.zeros(1, complex))

    @rule(name=names)
    def create(self, name):
        workspace.CreateBlob(name)
        self.model.setdefault(name, None)

    @rule(source=names, result=names)
    def negate(self, source, result):
        op = core.CreateOperator("Scale", source, result, scale=-1.0)
        if self.model.get(source) is not None:
            workspace.RunOperatorOnce(op)
            self.model[result] = [-value for value in self.model[source]]
            return
        with pytest.raises(MinicaffeError):
            workspace.RunOperatorOnce(op)
        if source in self.model:  # the operator was created, and so was its output
            self.model.setdefault(result, None)

    @invariant()
    def agrees_with_the_model(self):
        assert sorted(workspace.Blobs()) == sorted(self.model)
        for name in "abc":
            if self.model.get(name) is None:
                with pytest.raises(BlobError):
                    workspace.FetchBlob(name)
            else:
                assert workspace.FetchBlob(name).tolist() == self.model[name]


@pytest.mark.spec("WS-1", "WS-2", "WS-3", "WS-4")
def test_any_sequence_of_workspace_calls_acts_like_dicts():
    run_state_machine_as_test(
        WorkspacesAsDicts, settings=settings(quick, max_examples=25, stateful_step_count=20)
    )
