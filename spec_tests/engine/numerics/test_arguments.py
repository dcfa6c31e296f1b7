"""NUM-25: each built-in's arguments are described, limited as described, and never lost."""

import inspect

import numpy as np
import pytest

import minicaffe.cuda  # noqa: F401  (it has tuned stand-ins too)
from minicaffe import core, workspace
from minicaffe.errors import FileError, OperatorError
from minicaffe.op import FAST_OPERATORS, OPERATORS, make_op
from minicaffe.schema import SCHEMAS, Arg, OpSchema
from spec_tests.engine.catalogue import CASES
from spec_tests.harness.running import assert_close, assert_same, floats, normal, refused

pytestmark = [pytest.mark.spec("NUM-25"), pytest.mark.cpu]

BUILT_IN = [SCHEMAS.Get(name) for name in SCHEMAS if SCHEMAS.Get(name).built_in]
X, W = np.ones((1, 2, 5, 6), np.float32), np.ones((3, 2, 2, 2), np.float32)


def test_every_argument_has_a_meaning_and_is_overruled_only_by_its_fellows():
    for schema in BUILT_IN:
        for name, arg in schema.about.items():
            assert arg.meaning.endswith("."), (schema.name, name)
            assert set(arg.unless) <= set(schema.args), (schema.name, name)


def test_every_stated_limit_is_kept():
    def read(schema, name, value):
        value = [value] if schema.args[name] in (list[int], list[float]) else value
        schema.read_arguments(make_op(schema.name, [], [], **{name: value}))

    limited = [(s, name, arg) for s in BUILT_IN for name, arg in s.about.items() if arg.allowed()]
    assert len(limited) > 100
    for schema, name, arg in limited:
        good, bad = list(arg.choices), [2 * choice + type(choice)(9) for choice in arg.choices]
        if arg.least is not None:
            good, bad = [arg.least], [arg.least - 1, *[arg.below] * (arg.below is not None)]
        for value in good:
            read(schema, name, value)
        for value in bad:
            with refused(name, arg.allowed(), error=OperatorError):
                read(schema, name, value)


@pytest.mark.parametrize("case", CASES)
def test_giving_a_stated_default_changes_nothing(case, run, rng):
    schema, inputs = SCHEMAS.Get(case.type), case.arrays(rng, np.float32)
    rivals = {rival for name in case.args for rival in schema.about[name].unless}
    rivals |= {name for name, arg in schema.about.items() if case.args.keys() & set(arg.unless)}
    defaults = {name: value for name, value in schema.args.items() if not callable(value)}
    defaults = {name: value for name, value in defaults.items() if name not in rivals}
    without, given = (
        run(case.type, inputs, case.outputs, **{**extra, **case.args}) for extra in ({}, defaults)
    )
    several = len(case.outputs) > 1
    assert_close(*(each[case.result] if several else each for each in (given, without)))


def test_a_schema_s_args_hold_plain_defaults_however_they_were_declared():
    schema = OpSchema("Op", [], [], {"plain": 1.5, "typed": int, "told": Arg(2, "Two.", least=1)})
    assert schema.args == {"plain": 1.5, "typed": int, "told": 2}
    assert (schema.about["plain"], schema.about["told"].least) == (Arg(1.5), 1)


@pytest.mark.parametrize(
    ("type", "inputs", "outputs", "args", "told"),
    [
        ("Conv", [X, W], 1, {"stride": 1, "strides": [1, 2]}, "both strides and stride"),
        ("Conv", [X, W], 1, {"pad": 0, "pad_t": 1}, "both pad_t and pad"),
        ("Conv", [X, W, floats(1, 2, 3)], 1, {"no_bias": 1}, "no_bias, and also"),
        ("MaxPool", [X], 1, {"kernel": 2, "global_pooling": 1}, "no other kernel"),
        ("MaxPool", [X], 1, {"kernel": 1, "global_pooling": 1}, "no other kernel"),
        (
            "AveragePool",
            [X],
            1,
            {"kernel": 2, "count_include_pad": 1, "convention": "caffe"},
            "pad",
        ),
        ("Split", [X], 2, {"axis": 2, "split": [1, 4], "points": [2]}, "both points and split"),
        ("Split", [X, np.array([1, 1])], 2, {"split": [0, 2]}, "input gives split"),
        (
            "LearningRate",
            [np.array([1])],
            1,
            {"base_lr": 1, "policy": "fixed", "gamma": 2},
            "gamma",
        ),
        ("Tile", [X, np.array([2])], 1, {"tiles": 3, "axis": 0}, "input gives tiles"),
    ],
)
def test_arguments_that_conflict_are_refused(run, type, inputs, outputs, args, told):
    with refused(told, error=OperatorError):
        run(type, inputs, outputs, **args)


@pytest.mark.filterwarnings("error")
def test_arguments_that_agree_or_are_unset_are_accepted(run):
    run("Conv", [X, W], stride=2, strides=[2, 2])
    run("MaxPool", [X], kernel=0, global_pooling=1)
    run("MaxPool", [X], kernels=X.shape[2:], stride=1, global_pooling=1)
    run("MaxPool", [X], kernel=2, global_pooling=0, dilations=[1, 1])


def test_exactly_the_operators_that_have_a_tuned_stand_in_say_so():
    def written(cls):  # a table's row has no source, but its base class has
        return cls.__mro__[1] if "row" in vars(cls) else cls

    classes = {written(OPERATORS["CPU"].Get(schema.name)) for schema in BUILT_IN}
    saying = {cls for cls in classes if "use_fast_paths(False)" in inspect.getsource(cls)}
    tuned = {
        written(OPERATORS[device].Get(name))
        for device, fast in FAST_OPERATORS.items()
        for name in fast
    }
    assert saying == tuned


@pytest.mark.spec("NUM-9")
def test_dropout_of_everything_is_the_identity_in_a_test(run):
    assert_same(run("Dropout", [X], is_test=1, ratio=1.0), X)
    assert_same(run("DropoutGrad", [X], is_test=1, ratio=1.0), X)


@pytest.mark.spec("NUM-6")
@pytest.mark.parametrize(("type", "reduce"), [("MaxPool", np.max), ("AveragePool", np.mean)])
def test_a_huge_kernel_costs_only_what_meets_the_image(run, rng, plain_operators, type, reduce):
    x, window = normal(rng, 1, 2, 3, 4), {"kernel": 20_000, "stride": 20_000, "pad": 10_000}
    y = run(type, [x], **window)
    assert_close(y, reduce(x, axis=(2, 3), keepdims=True))
    assert_close(run(f"{type}Gradient", [x, y, y], **window).sum(axis=(2, 3), keepdims=True), y)


@pytest.mark.spec("NUM-6", "NUM-21")
def test_max_pool_and_arg_max_do_not_hide_a_nan(run, on_both_paths):
    x = floats(1, np.nan, 3, 2, 5, 4).reshape(1, 1, 1, 6)
    assert_same(run("MaxPool", [x], kernels=[1, 3], stride=3).ravel(), floats(np.nan, 5))
    assert run("ArgMax", [x]).item() == 1


@pytest.mark.spec("NUM-20", "NUM-23")
@pytest.mark.parametrize(
    ("type", "inputs", "args"),
    [("Elu", "a", {"alpha": -1.0}), ("BatchMatMul", "ab", {"broadcast": 1})],
)
def test_a_gradient_that_would_be_wrong_is_refused(net, type, inputs, args):
    getattr(net, type)(list(inputs), "y", **args)
    with refused("no gradient", *args):
        net.AddGradientOperators(["y"])


@pytest.mark.spec("NUM-8")
@pytest.mark.parametrize("offset", [0, 200, -200])
def test_softmax_of_many_rows_is_right_wherever_the_scores_lie(run, rng, offset):
    x = normal(rng, 3000, 50)
    expected = np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)
    x[-7] += offset
    assert_close(run("Softmax", [x]), expected, rtol=1e-4, atol=0)


@pytest.mark.spec("MODEL-5")
def test_a_save_does_not_replace_the_data_set_and_a_missing_folder_is_told_early(tmp_path, net):
    path = str(tmp_path / "data.minidb")
    workspace.FeedBlob("step", np.array([1]))
    workspace.RunOperatorOnce(core.CreateOperator("Save", ["step"], [], db=path))
    workspace.RunOperatorOnce(core.CreateOperator("CreateDB", [], ["reader"], db=path))
    with refused("data.minidb", '"reader"', error=FileError):
        workspace.RunOperatorOnce(core.CreateOperator("Save", ["step"], [], db=path))
    net.Checkpoint(["step"], [], db=str(tmp_path / "missing" / "%d.minidb"), every=100)
    with refused("missing", "folder", error=FileError):
        workspace.CreateNet(net)
