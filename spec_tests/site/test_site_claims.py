"""The reference is true: each default, value and refusal that its pages state is tried."""

import ast
import re

import numpy as np
import pytest
from google.protobuf import text_format
from sitegen.reference import layers, operators, settings

import minicaffe
from minicaffe import caffe, workspace
from minicaffe.errors import MinicaffeError
from minicaffe.op import make_op
from minicaffe.proto import caffe_pb2
from spec_tests.caffe.nets import dense, make_solver, parse
from spec_tests.engine.catalogue import CASES
from spec_tests.recorded import caffe_cases

pytestmark = pytest.mark.spec("SITE-6")
CALLS = [parameter.values[0] for parameter in CASES]
AXIS = {"axis", "concat_dim", "slice_dim"}  # one setting, and its old names
ROW = re.compile(r"^\| (`.*?) \| (.*) \|$", re.MULTILINE)


def outcome(function, *arguments, **keywords):
    """What a function returns, or None if minicaffe refuses."""
    try:
        return function(*arguments, **keywords)
    except MinicaffeError:
        return None


def is_same(ours, theirs):
    pairs = zip(ours, theirs, strict=True)
    return all(np.shape(a) == np.shape(b) and np.allclose(a, b, equal_nan=True) for a, b in pairs)


def call(case, **more):
    inputs = [f"in{index}" for index in range(len(case.inputs))]
    for name, value in zip(inputs, case.arrays(np.random.default_rng(0), np.float32), strict=True):
        workspace.FeedBlob(name, value)
    minicaffe.seed(0)
    arguments = {key: value for key, value in (case.args | more).items() if value is not None}
    workspace.RunOperatorOnce(make_op(case.type, inputs, case.outputs, **arguments))
    return workspace.FetchBlobs(case.outputs)


def outside(meaning):
    """Values that an argument's description rules out."""
    least, below = (
        re.search(p, meaning) for p in (r"be (\S+) or more", r"must .*below ([\d.]+\d|\d)")
    )
    values = [float(least[1]) - 1] if least else []
    values += [float(below[1])] if below else []
    return [int(value) for value in values] or ["other"] * ('It must be "' in meaning)


@pytest.mark.parametrize("name", sorted({case.type for case in CALLS}))
def test_an_operator_s_arguments(name):
    text, cases = operators.section(name), [case for case in CALLS if case.type == name]
    defaults, wrong = {}, []
    for names, rest in ROW.findall(text):
        default, _, meaning = rest.partition("| ")
        for key in re.findall(r"`(\w+)`", names):
            defaults |= {key: ast.literal_eval(default.strip("` "))} if default.strip() else {}
            wrong += [(key, [one] if "Each must" in meaning else one) for one in outside(meaning)]
    for key, value in re.findall(r"`(\w+)=(.*?)`", "".join(re.findall(r"\*\*Only.*", text))):
        defaults[key] = only = ast.literal_eval(value)
        wrong.append((key, np.add(only, 1).tolist() if not isinstance(only, str) else "other"))
    wrong += [
        (key, 1) for key in re.findall(r"`(\w+)`", "".join(re.findall(r"\*\*Refused.*", text)))
    ]

    for key, value in defaults.items():  # it may be refused beside a rival, but not everywhere
        pairs = [(outcome(call, c, **{key: value}), call(c)) for c in cases if key not in c.args]
        same = [is_same(given, plain) for given, plain in pairs if given is not None]
        assert not pairs or any(same), f"{key}={value!r} is not what happens without it"
    unset = dict.fromkeys(re.findall(r"`(\w+)`", "".join(re.findall("Give this or.*", text))))
    assert [pair for pair in wrong if outcome(call, cases[0], **unset | dict([pair]))] == []


def run_net(message):
    minicaffe.seed(0)
    net, rng = caffe.Net(message, caffe.TEST), np.random.RandomState(0)
    caffe_cases.draw_weights(rng, net)
    for name in sorted(net.inputs):
        net.blobs[name].data[...] = caffe_cases.draw(rng, name, net.blobs[name].data.shape)
    net.forward()
    return [blob.data.copy() for blob in net.blobs.values()]


def examples(kind):
    """Random nets, each with its layer of one type."""
    make, count = caffe_cases.MAKERS[kind]
    for index in range(count):
        net = parse(make(caffe_cases.generator(f"{kind}-{index}")))
        yield net, next(layer for layer in net.layer if layer.type == kind)


def with_setting(kind, block, setting):
    """Results without a setting and with it, from the examples that do not have it already."""
    key = setting.partition(":")[0]
    for net, layer in examples(kind):
        given = {field.name for field, _ in getattr(layer, block).ListFields()}
        if not given & (AXIS if key in AXIS else {key}):
            plain = run_net(net)
            text_format.Merge(f"{block} {{ {setting} }}", layer)
            yield plain, outcome(run_net, net)


def with_tops(kind, count):
    for net, layer in examples(kind):
        layer.top.extend(f"extra{index}" for index in range(count - len(layer.top)))
        if len(layer.top) == count and not layer.loss_weight:
            yield outcome(run_net, net)


@pytest.mark.needs("slow")
@pytest.mark.parametrize("kind", sorted(caffe_cases.MAKERS.keys() - {"net"}))
def test_a_layer_s_settings_and_tops(kind):
    text = layers.section(kind)
    for block, table in re.findall(r"^In `(\w+)`:(.*?)</div>", text, re.MULTILINE | re.DOTALL):
        for names, meaning in ROW.findall(table):
            for setting in re.findall(r"`(\w+: .*?)`", names):
                tried = list(with_setting(kind, block, setting))
                same = (given is not None and is_same(given, plain) for plain, given in tried)
                assert not tried or any(same), f"{setting} is not what happens without it"
            key = re.match(r"`(\w+)", names)[1]
            for value in re.findall(r"`(\w+)`", meaning.partition("Values: ")[2]):
                tried = [given for _, given in with_setting(kind, block, f"{key}: {value}")]
                assert not tried or any(tried), f"{key}: {value} is offered, and refused"
            for value in re.findall(r"([A-Z]+) is refused", meaning):
                assert not any(given for _, given in with_setting(kind, block, f"{key}: {value}"))
    if most := re.search(r"tops: \d+ to (\d+)", text):
        assert any(with_tops(kind, int(most[1]))), "its last top is offered, and refused"
        assert not any(with_tops(kind, int(most[1]) + 1))


NET = (
    'layer { name: "d" type: "DummyData" top: "x" top: "t" dummy_data_param { '
    'shape { dim: 4 dim: 3 } shape { dim: 4 dim: 2 } data_filler { type: "gaussian" } } }'
    + dense("x", "y")
    + caffe_cases.layer("EuclideanLoss", "y t", "loss")
)
# For each setting whose description rules something out, a solver that does it.
REFUSED = {
    "net": 'net: "other.prototxt"',
    "test_iter": "test_net_param { } test_interval: 1",
    "test_state": "test_iter: 1 test_interval: 1 test_state { } test_state { }",
    "test_interval": "test_iter: 1 test_interval: 0",
    "average_loss": "average_loss: 0",
    "max_iter": 'lr_policy: "poly" max_iter: 0',
    "base_lr": "base_lr: -1",
    "clip_gradients": "clip_gradients: 0",
    "iter_size": "iter_size: 0",
    "lr_policy": 'lr_policy: "cosine"',
    "stepsize": 'lr_policy: "step" gamma: 0.5 stepsize: 0',
    "stepvalue": 'lr_policy: "multistep" gamma: 0.5 stepvalue: 2 stepvalue: 1',
    "momentum2": "momentum2: 0.9",
    "momentum": 'type: "AdaGrad" momentum: 0.9',
    "rms_decay": 'type: "RMSProp" rms_decay: 1',
    "regularization_type": 'regularization_type: "L3" weight_decay: 0.1',
    "type": 'type: "Lion"',
}


def solver_rows():
    rows = ROW.findall(settings.solver_page())
    return {tuple(re.findall(r"`(\w+)[^`]*`\{", names)): meaning for names, meaning in rows}


def trained(solver_settings):
    minicaffe.seed(0)
    solver = make_solver(NET, solver_settings)
    solver.step(3)
    return [blob.data.copy() for blob in solver.net.params["y"]]


def test_the_solver_s_page_states_each_refusal_and_each_is_made():
    rules_out = re.compile(r"refus|must|needs|Exactly")
    stated = [names for names, meaning in solver_rows().items() if rules_out.search(meaning)]
    assert [key for key in REFUSED if not any(key in names for names in stated)] == []
    assert [names for names in stated if not REFUSED.keys() & names] == []
    assert [key for key, text in REFUSED.items() if outcome(trained, text)] == []


def test_each_default_of_a_solver_is_what_happens_without_it():
    defaults = re.findall(r"`(\w+: [^`]+)`\{", settings.solver_page())
    fields = caffe_pb2.SolverParameter.DESCRIPTOR.fields
    assert len(defaults) == sum(field.has_default_value for field in fields)
    for kind in ("", 'type: "Adam" momentum: 0.9', 'type: "RMSProp"'):
        plain = trained(f"{kind} weight_decay: 0.1")
        for setting in defaults:
            owner = {"momentum2": "Adam", "rms_decay": "RMSProp"}.get(setting.split(":")[0], "")
            skipped = ("solver_mode", *["type", "solver_type"] * bool(kind))
            if owner in kind and not setting.startswith(skipped):
                assert is_same(trained(f"{kind} weight_decay: 0.1 {setting}"), plain), setting


def test_the_step_policy_is_as_its_formula_says():
    assert "gamma^(i // stepsize)" in settings.solver_page()
    solver = make_solver(NET, 'lr_policy: "step" gamma: 0.5 stepsize: 2')
    solver.step(4)
    assert solver.rate == pytest.approx(0.1 * 0.5 ** (3 // 2))  # steps count from 0
