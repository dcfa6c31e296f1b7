"""Give steps to a framework, and compare what it computes with the formulas."""

import numpy as np

from spec_tests.part_one.expecting import expect, expect_close, expect_float32, trying
from spec_tests.part_one.formulas import FORMULAS, evaluate, numbers, slopes, step

BUILDER = "Net.AddGradientOperators"
LOST = (
    "A value that the backward pass needs is overwritten. Refuse the net, or keep the value. "
    "Stage 8's rule holds for every type of operator."
)
HARMLESS = (
    "This net must be accepted, since no backward step needs a value that is lost. When an "
    "operator works in place, as in Relu(h) -> h, the name h does not tell you whether its maker "
    "asked for the input, which is lost, or for the output, which is still there. See stage 8."
)
AS_BYTES = (
    "A net with a backward pass must turn into bytes too, so the operators that your makers create "
    "must be plain data. json takes lists and Python's numbers, but no array and no other object."
)
MAKER = (
    "The mistake may be in the maker. Does it give each operator the right blobs, and every "
    "argument of the forward operator that it needs?"
)


def feed(fw, inputs):
    for name, value in inputs.items():
        fw.FeedBlob(name, value.copy())


def create(fw, one):
    return fw.CreateOperator(one.type, list(one.inputs), list(one.outputs), **one.arguments)


def make_net(fw, steps):
    net = fw.Net("example")
    for one in steps:
        getattr(net, one.type)(list(one.inputs), list(one.outputs), **one.arguments)
    return net


def listing(steps):
    return "\n".join(map(str, steps))


def describe(ops):
    """List a framework's own operators, through the fields that every design has."""
    return "\n".join(
        f"{op.type}({', '.join(map(str, op.input))}) -> {', '.join(map(str, op.output))}"
        for op in ops
    )


def additions(net, steps):
    """Show what a builder appended, or the whole net if it has put copies among the steps."""
    ops = list(net.Proto().op)
    if any(list(op.output) != one.outputs for op, one in zip(ops, steps)):
        return f"Your builder made this of the net:\n{describe(ops)}"
    return f"Your builder added:\n{describe(ops[len(steps) :])}"


def expect_blobs(fw, expected, note="", blame=""):
    for name, value in expected.items():
        expect(fw.HasBlob(name), f"a blob called {name!r}", f"the blobs {fw.Blobs()}", note)
        expect_close(fw.FetchBlob(name), value, name, note, blame)


def expect_results(fw, expected, note=""):
    """Check what an operator has computed from float32 inputs."""
    expect_blobs(fw, expected, note)
    for name in expected:
        expect_float32(fw.FetchBlob(name), name)


def expect_untouched(fw, inputs, written=()):
    kept = {name: value for name, value in inputs.items() if name not in written}
    expect_blobs(fw, kept, "This blob was only to be read, and it has been changed.")


def check_operator(fw, one, inputs, note=""):
    """Run one operator. Its outputs must be the formula's, and its inputs as they were."""
    with trying(str(one), inputs):
        feed(fw, inputs)
        fw.RunOperatorOnce(create(fw, one))
        blobs = evaluate([one], inputs)
        expect_results(fw, {name: blobs[name] for name in one.outputs}, note)
        expect_untouched(fw, inputs, one.outputs)


def check_maker(fw, one, inputs, note="", output=-1):
    """Run an operator and its backward step, from a gradient of one output."""
    y = one.outputs[output]
    shape = np.shape(evaluate([one], inputs)[y])
    given = {"incoming": numbers(7, dy=shape)["dy"]}
    output_grads = ["incoming" if name == y else None for name in one.outputs]

    def loss(values):
        return np.sum(evaluate([one], values)[y] * given["incoming"])

    with trying(f"GetGradientForOp({one}, {output_grads})", {**inputs, **given}):
        fw.ResetWorkspace()
        op = create(fw, one)
        ops, names = fw.GetGradientForOp(op, output_grads)
        expect(not fw.Blobs(), "that making the step computes nothing", f"blobs {fw.Blobs()}")
        expect(len(names) == len(one.inputs), "one name or None for each input", repr(names))
        for name, gradient in zip(one.inputs, names):
            is_label = inputs[name].dtype.kind == "i"
            wanted = f"{'None' if is_label else 'a name'} for the gradient of {name}"
            expect(is_label == (gradient is None), wanted, repr(names), blame="GetGradientForOp")
        feed(fw, {**inputs, **given})
        fw.RunOperatorOnce(op)
        outputs = {name: fw.FetchBlob(name) for name in one.outputs}
        listed = f"Your backward step is:\n{describe(ops) or 'empty'}"
        try:
            for new in ops:
                fw.RunOperatorOnce(new)
        except Exception as error:
            error.advice = f"{MAKER}\n{listed}"
            raise
        # Forward operators have tests of their own, so a step of those alone is the maker's fault.
        blame = "GetGradientForOp" * all(new.type in FORMULAS for new in ops)
        for name, gradient in zip(one.inputs, names):
            if gradient is not None:
                got, what = fw.FetchBlob(gradient), f"the gradient of {name}"
                about_numbers = note if np.shape(got) == inputs[name].shape else ""
                notes = f"{about_numbers}\n{listed}".strip()
                expect_close(got, slopes(loss, inputs, name), what, notes, blame)
                expect_float32(got, what)
        expect_untouched(fw, {**inputs, **given, **outputs})


def check_builder(fw, steps, inputs, losses=("y",), note="", may_refuse=None):
    """Differentiate a net, run it twice, and check the gradient of each input that matters.

    With `may_refuse`, an exception that names one of those blobs is as good as right gradients.
    """

    def loss(values):
        blobs = evaluate(steps, values)
        return sum(np.sum(blobs[name]) for name in losses)

    note = note or LOST * bool(may_refuse)
    with trying(f"{listing(steps)}\nAddGradientOperators({list(losses)})", inputs, note):
        fw.ResetWorkspace()
        net = make_net(fw, steps)
        try:
            gradient_of = net.AddGradientOperators(list(losses))
        except Exception as error:
            is_slip = isinstance(error, (LookupError, NameError, AttributeError, TypeError))
            if not is_slip and any(name in str(error) for name in may_refuse or ()):
                return None
            names = [*inputs, *(name for one in steps for name in one.outputs)]
            if not is_slip and not may_refuse and len(set(names)) < len(names):
                error.advice = HARMLESS
            raise
        expect(hasattr(gradient_of, "items"), "a dict of names", repr(gradient_of), blame=BUILDER)
        added = additions(net, steps)
        expected = {x: slopes(loss, inputs, x) for x in inputs if inputs[x].dtype.kind == "f"}
        for run in ("", "The first run was right, and this is the second. "):
            feed(fw, inputs)
            fw.RunNetOnce(net)
            notes = f"{run}{note}\n{added}".strip()
            for name, slope in expected.items():
                if slope.any():
                    entry = f"an entry for {name!r} in the dict"
                    expect(name in gradient_of, entry, repr(gradient_of), notes, BUILDER)
                    got = fw.FetchBlob(gradient_of[name])
                    expect_close(got, slope, f"the gradient of {name}", notes, BUILDER)
            for name, value in evaluate(steps, inputs).items():
                kept = f"The backward pass must leave the forward pass's results alone.\n{added}"
                expect_close(fw.FetchBlob(name), value, name, kept, BUILDER)
        return gradient_of


def check_in_place(fw, one, inputs):
    """Check an operator that overwrites "hidden", whose old value its backward step needs."""
    steps = [step("Scale", "x", "hidden", scale=2.0), one, step("Scale", "hidden", "y", scale=3.0)]
    check_builder(fw, steps, inputs, may_refuse=["hidden"])


def check_from_bytes(fw, net, inputs, results):
    """Run a net, and then run its bytes in an empty workspace. Those blobs must be the same."""
    feed(fw, inputs)
    fw.RunNetOnce(net)
    expected = {name: fw.FetchBlob(name) for name in map(str, results)}
    data = net.Proto().SerializeToString()
    fw.ResetWorkspace()
    feed(fw, inputs)
    fw.RunNetOnce(data)
    expect_blobs(fw, expected, AS_BYTES, "RunNetOnce")
