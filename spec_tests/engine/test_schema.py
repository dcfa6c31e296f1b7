"""OpSchema and Arguments: all that is known about an operator without running it."""

import warnings

import numpy as np
import pytest

from minicaffe._support.arguments import Arguments, make_op
from minicaffe.errors import BlobError, MinicaffeWarning, OperatorError
from minicaffe.schema import OpSchema, Port, TensorInfo, same_as_input
from minicaffe.typemeta import TypeMeta
from spec_tests.harness.running import arguments, refused

X, Y = Port("X"), Port("Y")


def verify(schema, inputs="x", outputs="y", **args):
    return schema.verify(make_op(schema.name, inputs, outputs, **args))


def info(name, dtype="float32", dims=(2, 3), values=None):
    return TensorInfo(dims, TypeMeta.Make(dtype), name, values)


def infer(ports, *inputs, shape=same_as_input):
    schema = OpSchema("Op", ports, [Y], shape=shape)
    return schema.infer(verify(schema, [x.name for x in inputs]), inputs)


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


@pytest.mark.spec("OP-4")
def test_text_that_is_not_utf8_can_still_be_read():
    assert Arguments(make_op("Op", [], [], text=b"a\xff"), {}).get_str("text") == "a\ufffd"


@pytest.mark.spec("OP-1")
def test_numpy_values_and_mixed_numbers_are_arguments():
    values = {"i": np.int32(3), "f": np.float32(0.5), "b": np.True_, "ints": np.eye(2, dtype=int)}
    op = make_op("Op", [], [], mixed=[1, 2.5], flags=[np.True_, False], **values)
    expected = {
        "mixed": [1.0, 2.5],
        "flags": [1, 0],
        "i": 3,
        "f": 0.5,
        "b": 1,
        "ints": [1, 0, 0, 1],
    }
    assert repr(arguments(op)) == repr(expected)


@pytest.mark.spec("OP-1")
@pytest.mark.parametrize("value", [[[1], [2]], [1, "a"], {"a": 1}, 1j], ids=str)
def test_what_no_field_can_hold_is_refused(value):
    with refused('"odd"', repr(value), error=ValueError):
        make_op("Op", [], [], odd=value)


@pytest.mark.spec("OP-4")
def test_an_unknown_argument_is_kept_with_one_warning():
    with pytest.warns(MinicaffeWarning, match='Op.*"strid".*"stride"') as caught:
        args = verify(OpSchema("Op", [X], [Y], args={"stride": 1}), strid=2)
    assert (len(caught), args.get_int("strid"), args.get_int("stride")) == (1, 2, 1)


@pytest.mark.spec("OP-4")
def test_a_gradient_operator_does_not_repeat_the_warning():
    op = make_op("Op", ["x"], ["y"], strid=2)
    op.is_gradient_op = True
    with warnings.catch_warnings(action="error"):
        assert OpSchema("Op", [X], [Y]).verify(op).has("strid")


@pytest.mark.spec("OP-4")
def test_an_argument_with_one_supported_value_refuses_the_others():
    schema = OpSchema("Op", [X], [Y], fixed={"order": "NCHW", "add_axis": 0, "never": None})
    verify(schema, order="NCHW", add_axis=0)
    with refused("order='NHWC'", "Only 'NCHW'", error=OperatorError):
        verify(schema, order="NHWC")
    with refused("add_axis=1", "Only 0", error=OperatorError):
        verify(schema, add_axis=1)
    with refused("never=0", "Leave it out", error=OperatorError):
        verify(schema, never=0)


@pytest.mark.spec("OP-7")
@pytest.mark.parametrize(
    ("kind", "allowed"),
    [
        ("float", ["float32", "float64"]),
        ("number", ["float32", "float64", "int32", "int64"]),
        ("label", ["int32", "int64"]),
        ("dims", ["int32", "int64"]),
        ("counter", ["int32", "int64"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_port_takes_the_types_of_its_kind(kind, allowed):
    for dtype in ("float16", "float32", "float64", "uint8", "int32", "int64"):
        x = info("x", dtype, values=(1,))
        assert infer([Port("X", "tensor")], x)[0].meta.name == dtype
        if dtype in allowed:
            assert infer([Port("X", kind)], x)[0].meta.name == dtype
        else:
            with refused(f'"x" is {dtype}', " or ".join(allowed), f"astype(np.{allowed[0]})"):
                infer([Port("X", kind)], x)


@pytest.mark.spec("OP-7")
@pytest.mark.parametrize("kind", ["float", "number"])
def test_numbers_of_two_types_cannot_be_mixed(kind):
    ports = [Port("label", "label"), Port("X", kind, repeated=True)]
    with refused('"a" is float32', '"c" is float64', "astype", error=OperatorError):
        infer(ports, info("l", "int32"), info("a"), info("b"), info("c", "float64"))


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
