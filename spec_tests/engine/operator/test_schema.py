"""OP-3: all that is known about an operator without running it."""

import numpy as np
import pytest

import minicaffe
from minicaffe import workspace
from minicaffe.errors import BlobError, OperatorError
from minicaffe.op import OPERATORS, Arguments, Operator, Port, TensorInfo, make_op, operator
from minicaffe.schema import SCHEMAS, OpSchema
from spec_tests.engine.catalogue import DIFFERENTIABLE, run_backward
from spec_tests.engine.helpers import negate
from spec_tests.engine.operator.helpers import X, Y, infer, info, verify
from spec_tests.harness.running import assert_close, floats, refused


@pytest.mark.spec("OP-3")
@pytest.mark.parametrize(
    ("ports", "allowed", "wording"),
    [
        ([], [0], "takes 0 input(s) (none)"),
        ([X, Y], [2], "takes 2 input(s) (X, Y)"),
        ([X, Port("b", optional=True)], [1, 2], "takes 1 to 2 input(s) (X, b)"),
        ([X, Port("rest", repeated=True)], [2, 3, 4], "takes 2 or more input(s) (X, rest)"),
    ],
    ids=["none", "exactly", "optional", "repeated"],
)
def test_inputs_are_counted(ports, allowed, wording):
    schema = OpSchema("Op", ports, [Y])
    for count in range(5):
        if count in allowed:
            verify(schema, "abcd"[:count])
        else:
            with refused(wording, f"given {count}", error=OperatorError):
                verify(schema, "abcd"[:count])


@pytest.mark.spec("OP-3")
def test_outputs_are_counted_and_must_differ():
    schema = OpSchema("Op", [X], [Y, Port("Z")])
    with refused("2 output(s) (Y, Z)", "given 1", error=OperatorError):
        verify(schema)
    with refused('"y"', "twice", error=OperatorError):
        verify(schema, outputs="yy")


@pytest.mark.spec("OP-3")
def test_only_the_listed_pairs_may_be_in_place():
    schema = OpSchema("Op", [X, X], [Y, Y], in_place={(1, 0)})
    verify(schema, "ab", "bc")
    verify(schema, "ab", "cd")
    with refused("Op", "output 1", "input 0", '"a"', "own name", error=OperatorError):
        verify(schema, "ab", "ca")
    with refused("output 0", "input 0", error=OperatorError):
        verify(schema, "bb", "bc")


@pytest.mark.spec("OP-3")
def test_an_update_must_be_in_place_if_that_output_is_there():
    schema = OpSchema("Op", [X, X, X], [Y, Port("Z", optional=True)], updates={(2, 1)})
    verify(schema, "abc", "yc")
    verify(schema, "abc", "y")
    with refused("Op", '"c"', "output 1", '"z"', error=OperatorError):
        verify(schema, "abc", "yz")


@pytest.mark.spec("OP-3")
def test_an_argument_has_its_default_or_is_required():
    schema = OpSchema("Op", [X], [Y], args={"axis": 1, "scale": 2.0, "size": int})
    args = verify(schema, scale=0.5)
    assert (args.get_int("axis"), args.get_float("scale")) == (1, 0.5)
    assert (args.has("axis"), args.has("scale")) == (False, True)
    with refused('"size"', "required", error=OperatorError):
        args.get_int("size")


@pytest.mark.spec("OP-3")
@pytest.mark.parametrize(
    ("declared", "wrong", "wanted"),
    [
        (1, 0.5, "an integer"),
        (int, [1], "an integer"),
        (False, "yes", "an integer"),
        (0.5, "much", "a number"),
        (str, 3, "a string"),
        (list[int], 3, "a list of integers"),
        (list[int], "12", "a list of integers"),
        (list[int], [0.5], "a list of integers"),
        (list[float], ["a"], "a list of numbers"),
        (list[str], [1], "a list of strings"),
        (list[str], "ab", "a list of strings"),
    ],
    ids=str,
)
def test_an_argument_of_the_wrong_type_is_refused(declared, wrong, wanted):
    with refused('"a"', f"must be {wanted},", str(wrong).strip("[]"), error=OperatorError):
        verify(OpSchema("Op", [X], [Y], args={"a": declared}), a=wrong)


@pytest.mark.spec("OP-3", "OP-4")
def test_each_getter_returns_its_own_type():
    op = make_op("Op", [], [], n=2, off=0, text="é", ints=[1, 2], words=["a", "é"], none=[])
    args = Arguments(op, {})
    values = [args.get_float("n"), args.get_bool("n"), args.get_bool("off"), args.get_str("text")]
    assert [repr(value) for value in values] == ["2.0", "True", "False", "'é'"]
    assert (args.get_ints("ints"), list(args.get_floats("ints"))) == ((1, 2), [1, 2])
    assert (args.get_strs("words"), args.get_ints("none")) == (["a", "é"], ())


@pytest.mark.spec("OP-3")
def test_only_dims_counters_and_ports_that_say_so_live_on_the_host():
    kinds = ["float", "number", "label", "dims", "counter", "tensor", "object"]
    assert [kind for kind in kinds if Port("X", kind).on_host] == ["dims", "counter"]
    assert Port("X", host=True).on_host


@pytest.mark.spec("OP-3")
def test_the_shape_function_describes_the_outputs_under_their_names():
    (y,) = infer([X], info("x", "float64"), shape=lambda args, xs: [xs[0].like([xs[0].size, 1])])
    assert (y.name, y.dims, y.meta.name, str(y)) == ("y", (6, 1), "float64", '"y" of shape (6, 1)')


@pytest.mark.spec("OP-3")
def test_same_as_input_wants_inputs_of_one_shape():
    assert infer([X, X], info("a"), info("b")) == [TensorInfo((2, 3))]
    with refused('"a" of shape (2, 3)', '"b" of shape (3, 2)', error=OperatorError):
        infer([X, X], info("a"), info("b", dims=(3, 2)))


@pytest.mark.spec("OP-3", "NET-6")
def test_shapes_are_unknown_without_a_shape_function_or_the_values_of_dims():
    assert infer([X], info("x"), shape=None) is None
    assert infer([X, Port("shape", "dims")], info("x"), info("s", "int64")) is None


@pytest.mark.spec("OP-3", "FILE-3")
def test_an_output_that_is_too_large_is_refused_while_it_is_only_a_shape():
    with refused("too large", error=BlobError):
        infer([X], info("x"), shape=lambda args, inputs: [TensorInfo((2**20, 2**20))])


@pytest.mark.spec("OP-3")
@pytest.mark.usefixtures("own_operators")
def test_shapes_that_were_refused_are_checked_again(store, create):
    def pairs_only(args, inputs):
        if inputs[0].dims != (2,):
            raise OperatorError("Not a pair.")
        return inputs

    op = create(negate, shape=pairs_only)
    op.Run()
    store.FeedBlob("x", floats(1))
    for _ in range(2):
        with refused("Not a pair."):
            op.Run()
    store.FeedBlob("x", floats(3, 4))
    op.Run()
    assert store.FetchBlob("y").tolist() == [-3, -4]


@pytest.mark.spec("OP-3")
@pytest.mark.usefixtures("own_operators")
def test_new_values_of_a_dims_input_are_new_shapes(store, create):
    def shape(args, inputs):
        return [inputs[0].like(inputs[0].values)]

    op = create(lambda self: self.output(0).fill(0), inputs=[Port("X", "dims")], shape=shape)
    for dims in [(2, 3), (4, 1)]:
        store.FeedBlob("x", np.array(dims))
        op.Run()
        assert store.FetchBlob("y").shape == dims


@pytest.mark.spec("OP-3", "OP-6")
@pytest.mark.usefixtures("own_operators")
def test_the_decorator_makes_the_schema():
    settings = {"args": {"k": 1}, "fixed": {"f": 0}, "in_place": {(0, 0)}, "updates": {(0, 1)}}

    @operator("MyOp", inputs=["X"], outputs=[Port("Y", "label")], touches_files=True, **settings)
    class MyOp(Operator):
        """First line.

        Second line.
        """

    schema = SCHEMAS.Get("MyOp")
    assert (schema.inputs, schema.outputs) == ([Port("X")], [Port("Y", "label")])
    assert (schema.doc, schema.touches_files) == ("First line.\n\nSecond line.", True)
    assert {name: getattr(schema, name) for name in settings} == settings


@pytest.mark.spec("OP-3")
@pytest.mark.usefixtures("own_operators")
def test_every_operator_has_a_description_and_runs_on_the_cpu():
    assert [name for name in SCHEMAS if not SCHEMAS.Get(name).doc] == []
    assert set(SCHEMAS) - set(OPERATORS["CPU"]) <= {"CopyCPUToGPU", "CopyGPUToCPU"}


def names(ports):
    return " ".join(port.name + "?" * port.optional for port in ports)


@pytest.mark.spec("OP-3")
@pytest.mark.cpu
@pytest.mark.parametrize(
    ("type", "inputs", "outputs", "in_place"),
    [
        *[(type, "A B", "Y", {(0, 0), (1, 0)}) for type in ("Add", "Sub", "Mul")],
        ("Div", "A B", "Y", {(0, 0)}),
        ("MulGradient", "dY A B", "dA dB", {(0, 0), (0, 1)}),
        ("DivGradient", "dY A B Y", "dA dB", {(0, 0), (0, 1)}),
        (
            "SpatialBN",
            "X scale bias mean variance",
            "Y mean? variance? saved_mean? saved_inv_std?",
            {(0, 0)},
        ),
        ("GivenTensorFill", "like?", "Y", set()),
    ],
)
def test_ports_and_the_pairs_that_may_be_one_blob(type, inputs, outputs, in_place):
    schema = SCHEMAS.Get(type)
    assert (names(schema.inputs), names(schema.outputs)) == (inputs, outputs)
    assert set(schema.in_place) == in_place


def in_place_calls():
    for parameter in DIFFERENTIABLE:
        (case,) = parameter.values
        for index, output in sorted(SCHEMAS.Get(case.type).in_place):
            if output == case.result and index < len(case.inputs):
                yield pytest.param(case, index, id=f"{parameter.id}-{index}", marks=parameter.marks)


@pytest.mark.spec("OP-3", "GRAD-4")
@pytest.mark.parametrize(("case", "index"), list(in_place_calls()))
def test_in_place_is_the_same_as_out_of_place_or_is_refused(case, index, impl, rng):
    inputs, result, target = case.arrays(rng, np.float64), case.outputs[case.result], f"in{index}"
    upstream = np.asarray(rng.standard_normal(np.shape(case.formula(*inputs))))

    def answers(net, result):
        gradients = run_backward(impl, net, result, inputs, upstream)
        return workspace.FetchBlobs([result, *(gradients[f"in{i}"] for i in case.learns)])

    expected, net = answers(case.net(impl), result), case.net(impl)
    net.Proto().op[0].output[case.result] = target
    try:
        actual = answers(net, target)
    except minicaffe.errors.MinicaffeError as error:
        assert "own name" in str(error)
    else:
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair, rtol=1e-9, atol=1e-9)
