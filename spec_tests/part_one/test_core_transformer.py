"""Stage 15: the operators of a transformer, and the book's model on them."""

import numpy as np
import pytest

from docs.examples.transformer import gpt, opticks
from spec_tests.part_one.driving import (
    AS_BYTES,
    check_builder,
    check_from_bytes,
    check_maker,
    check_operator,
    feed,
)
from spec_tests.part_one.expecting import expect, expect_close, trying
from spec_tests.part_one.formulas import floats, ints, numbers, step
from spec_tests.part_one.language_model import loss_of, random_parameters, scores_of

pytestmark = pytest.mark.spec("CORE-17")
TINY = gpt.Sizes(vocabulary=7, context=5, width=6, heads=2, blocks=2)
PARAMETERS = random_parameters(gpt.parameter_shapes(TINY))
LAYER_NORM = step("LayerNorm", "x gamma beta", "y mean std", elementwise_affine=1)


def check_both(fw, one, inputs, note=""):
    check_operator(fw, one, inputs, note)
    check_maker(fw, one, inputs, note, output=0)


def test_gather_looks_rows_up(fw):
    gather = step("Gather", "table indices", "y", dense_gradient=1)
    check_both(fw, gather, {**numbers(table=(4, 2)), "indices": ints(2, 0, 3)})
    note = "A repeated index must add each time, and `d[indices] += dy` adds only once."
    check_both(fw, gather, {**numbers(table=(4, 2)), "indices": ints(1, 2, 1, 1)}, note)


def test_reshape_keeps_the_order_of_the_numbers(fw):
    check_both(fw, step("Reshape", "x", "y old_shape", shape=[3, 2]), numbers(x=(2, 3)))
    check_both(fw, step("Reshape", "x", "y old_shape", shape=[2, -1, 3]), numbers(x=(4, 6)))


def test_transpose_puts_the_axes_in_another_order(fw):
    check_both(fw, step("Transpose", "x", "y", axes=[1, 0]), numbers(x=(2, 3)))
    check_both(fw, step("Transpose", "x", "y", axes=[0, 2, 1, 3]), numbers(x=(1, 2, 3, 2)))
    note = "These axes are not undone by using them again, but by np.argsort(axes)."
    check_both(fw, step("Transpose", "x", "y", axes=[1, 2, 0]), numbers(x=(2, 3, 4)), note)


def test_concat_joins_along_an_axis(fw):
    check_operator(fw, step("Concat", "a b a", "y lengths", axis=0), numbers(a=(1, 3), b=(2, 3)))
    concat, inputs = step("Concat", "a b", "y lengths", axis=2), numbers(a=(1, 2, 3), b=(1, 2, 1))
    check_operator(fw, concat, inputs)
    check_operator(fw, concat, {**inputs, "a": inputs["a"][:, :, :0]}, "An input may be empty.")


def test_batch_mat_mul_multiplies_stacks_of_matrices(fw):
    plain, transposed = step("BatchMatMul", "a b", "y"), step("BatchMatMul", "a b", "y", trans_b=1)
    check_both(fw, plain, numbers(a=(1, 2, 3), b=(1, 3, 4)))
    check_both(fw, transposed, numbers(a=(1, 2, 3), b=(1, 4, 3)))
    check_both(fw, step("BatchMatMul", "a b", "y", trans_b=0), numbers(a=(1, 2, 3), b=(1, 3, 4)))
    check_both(fw, plain, numbers(a=(2, 3, 1, 2), b=(2, 3, 2, 4)))
    check_both(fw, transposed, numbers(a=(2, 3, 1, 2), b=(2, 3, 4, 2)))


def test_softmax_works_along_the_last_axis(fw):
    check_both(fw, step("Softmax", "x", "y", axis=1), numbers(x=(2, 3)))
    check_both(fw, step("Softmax", "x", "y", axis=3), numbers(x=(1, 2, 3, 4)))
    huge = np.array([[1000, 999, -1e9], [-1000, -1002, -1e9]], np.float32)
    note = "Take each row's own maximum away before exp."
    check_operator(fw, step("Softmax", "x", "y", axis=1), {"x": huge}, note)


def test_layer_norm_gives_each_row_mean_0_and_deviation_1(fw):
    inputs = numbers(x=(2, 4), gamma=4, beta=4)
    check_both(fw, LAYER_NORM, inputs)
    note = "The 0.00001 goes under the square root, and matters for numbers as small as these."
    check_both(fw, LAYER_NORM, {**inputs, "x": inputs["x"] / 500}, note)


def test_gelu_is_a_smooth_relu(fw):
    check_both(fw, step("Gelu", "x", "y", fast_gelu=1), numbers(x=(2, 3)))
    check_both(fw, step("Gelu", "x", "y", fast_gelu=1), {"x": floats(-30, -2.5, 2.5, 30)})


def test_the_builder_differentiates_steps_that_work_in_place(fw):
    steps = [
        step("Gather", "table indices", "h", dense_gradient=1),
        step("Reshape", "h", "h old_shape", shape=[2, -1, 2]),
        step("Transpose", "h", "t", axes=[0, 2, 1]),
        step("Scale", "t", "t", scale=0.5),
        step("BatchMatMul", "t b", "y"),
        step("Scale", "y", "y", scale=3.0),
    ]
    inputs = {**numbers(table=(4, 3), b=(2, 3, 1)), "indices": ints(3, 0, 1, 0)}
    check_builder(fw, steps, inputs, note="No backward step here needs an overwritten value.")


def test_a_lost_value_never_gives_a_wrong_gradient(fw):
    steps = [step("Gelu", "hidden", "y", fast_gelu=1), step("Relu", "hidden", "hidden")]
    check_builder(fw, steps, numbers(hidden=3), may_refuse=["hidden"])
    steps = [step("Softmax", "x", "hidden", axis=1), step("Sigmoid", "hidden", "hidden")]
    check_builder(fw, steps, numbers(x=(2, 3)), ["hidden"], may_refuse=["hidden"])
    steps = [step("Gather", "table indices", "y", dense_gradient=1), step("Sum", "next", "indices")]
    inputs = {**numbers(table=(3, 2)), "indices": ints(2, 0), "next": ints(1, 1)}
    note = "Refuse the net, or keep the indices. A copy must keep their dtype, and Scale does not."
    check_builder(fw, steps, inputs, note=note, may_refuse=["indices"])


def test_a_transformer_has_the_right_loss_and_gradients(fw):
    random = np.random.default_rng(1)
    windows = random.integers(TINY.vocabulary, size=(3, TINY.context + 1))
    with trying(f"gpt.loss_net for {TINY}, and its backward pass", {"windows": windows}):
        feed(fw, PARAMETERS)
        net = gpt.loss_net(fw, TINY, batch=3)
        gradient_of = net.AddGradientOperators(["loss"])
        gpt.feed_windows(fw, TINY, windows)
        fw.RunNetOnce(net)
        expect_close(fw.FetchBlob("loss"), loss_of(PARAMETERS, TINY, windows), "the loss")
        for name, value in PARAMETERS.items():
            direction = random.normal(size=value.shape)
            up, down = ({**PARAMETERS, name: value + h * direction} for h in (1e-6, -1e-6))
            slope = (loss_of(up, TINY, windows) - loss_of(down, TINY, windows)) / 2e-6
            got = np.sum(fw.FetchBlob(gradient_of[name]) * direction)
            expect_close(got, slope, f"the slope as {name} moves at random", tolerance=1e-3)


def test_the_training_net_can_be_turned_into_bytes(fw):
    with trying(f"gpt.loss_net for {TINY}, with its backward pass, run as bytes", advice=AS_BYTES):
        net = gpt.loss_net(fw, TINY, batch=1)
        gradient_of = net.AddGradientOperators(["loss"])
        fw.ResetWorkspace()
        gpt.feed_windows(fw, TINY, np.array([[3, 1, 6, 1, 0, 2]]))
        inputs = {**PARAMETERS, **{name: fw.FetchBlob(name) for name in fw.Blobs()}}
        check_from_bytes(fw, net, inputs, [gradient_of["token_table"]])


def test_reading_with_a_cache_gives_the_same_scores(fw):
    tokens = [3, 1, 6, 1, 0]
    expected = scores_of(PARAMETERS, TINY, tokens)
    with trying(f"gpt.Reader for {TINY}, which reads {tokens} in pieces"):
        feed(fw, PARAMETERS)
        reader = gpt.Reader(fw, TINY)
        for start, stop in [(0, 2), (2, 3), (3, 5)]:
            what = f"the scores after {tokens[:stop]}"
            expect_close(reader.read(tokens[start:stop]), expected[stop - 1], what, tolerance=1e-3)


@pytest.mark.needs("slow")
def test_the_character_model_beats_a_trigram_model(fw):
    (train, test), sizes = opticks.load(), gpt.Sizes(len(opticks.ALPHABET))
    with trying("gpt.train for 1,000 steps on nine tenths of Opticks, then the loss on the rest"):
        list(gpt.train(fw, sizes, train, steps=1000))
        loss, to_beat = gpt.evaluate(fw, sizes, test), opticks.trigram_loss(train, test)
        note = "The small examples were right. Does an operator overflow, or change its input?"
        expect(loss < to_beat, f"less than the trigram model's {to_beat:.2f}", f"{loss:.2f}", note)
