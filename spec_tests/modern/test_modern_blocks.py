"""Stage 29: attention in blocks, with a running softmax."""

import numpy as np
import pytest

from spec_tests.modern import memory
from spec_tests.modern.eager import expect_tensor
from spec_tests.modern.formulas import attention, normal, numbers, step
from spec_tests.modern.graphs import check_on_gpt, check_pass, check_results, ops_of, rewrite
from spec_tests.part_one.driving import describe, feed
from spec_tests.part_one.expecting import expect_close, expect_equal, expect_float32, trying

pytestmark = pytest.mark.spec("MODERN-29")
BLOCKED, PASS, LONG = "blocked_attention", "fuse_attention", 768
MATRIX = 4 * LONG * LONG  # the bytes of all the matches


def check_blocks(compiler, inputs, causal, block, note=""):
    with trying(f"{BLOCKED}(q, k, v, {causal}, {block})", inputs, note):
        y = compiler.blocked_attention(*(x.copy() for x in inputs.values()), causal, block)
        expect_close(y, attention(*inputs.values(), causal), "y", note, BLOCKED)
        expect_float32(y, "y")


def test_the_result_does_not_depend_on_the_block(compiler):
    note = "When the largest match rises, both running sums must shrink."
    for block in (8, 2, 1, 3):
        check_blocks(compiler, numbers(q=(2, 2), k=(4, 2), v=(4, 1)), False, block, note)
    check_blocks(compiler, normal(q=(2, 3, 7, 4), k=(2, 3, 5, 4), v=(2, 3, 5, 2)), False, 3)


def test_the_mask(compiler):
    note = "Query i sees the keys 0 to i, counted from the start of the text and not of the block."
    for block in (8, 2, 1, 3):
        check_blocks(compiler, numbers(q=(5, 2), k=(5, 2), v=(5, 1)), True, block, note)
    check_blocks(compiler, normal(q=(2, 3, 7, 4), k=(2, 3, 7, 4), v=(2, 3, 7, 2)), True, 3, note)


def test_huge_matches(compiler):
    note = "Subtract the largest match so far, which starts at -inf."
    for keys in ([5, 9, 1, 9], [-9000, -5000, -7000, -8000]):
        inputs = {"q": [[100], [50]], "k": np.transpose([keys]), "v": [[1], [2], [3], [4]]}
        check_blocks(compiler, {x: np.float32(inputs[x]) for x in inputs}, False, 2, note)


def test_no_match_is_bad_enough_to_lose_to_a_hidden_one(compiler):
    inputs = {"q": [[1000], [1]], "k": [[-1000], [1000]], "v": [[1], [2]]}
    note = "A hidden match must lose even to a match of -1,000,000. Use -inf."
    check_blocks(compiler, {x: np.float32(inputs[x]) for x in inputs}, True, 2, note)


def test_float64_stays_float64(compiler):
    with trying(f"{BLOCKED}(q, k, v, False, 1), where each is np.ones((2, 2), np.float64)"):
        y = compiler.blocked_attention(*(np.ones((2, 2)) for _ in "qkv"), False, 1)
        expect_equal(str(y.dtype), "float64", "y's dtype", "y has its inputs' dtype.", BLOCKED)


def test_the_matrix_of_matches_never_exists(compiler):
    q, k, v = normal(q=(LONG, 4), k=(LONG, 4), v=(LONG, 4)).values()
    with trying(f"{BLOCKED}(q, k, v, True, 64), for {LONG} tokens"):
        _, peak = memory.peak_of(compiler.blocked_attention, q, k, v, True, 64)
        note = f"All the matches together have {MATRIX:,} bytes."
        memory.expect_at_most(peak, MATRIX / 8, "bytes in use at once", note, BLOCKED)


def test_the_pass_takes_the_matrix_out_of_your_attention(mytorch, compiler):
    inputs = normal(q=(1, LONG, 4), k=(1, LONG, 4), v=(1, LONG, 2))
    q, k, v = inputs.values()
    for causal in (False, True):

        def f(q, k, v, causal=causal):
            return mytorch.scaled_dot_product_attention(q, k, v, is_causal=causal)

        shown = f"scaled_dot_product_attention with is_causal={causal}, for {LONG} tokens"
        with trying(f"{shown},\ncompiled with [fuse_attention]"):
            g, tensors = compiler.compile(f, [compiler.fuse_attention]), inputs.values()
            tensors = [mytorch.tensor(x) for x in tensors]
            g(*tensors)  # the first call traces, which does make the matrix
            y, peak = memory.peak_of(g, *tensors)
            expect_tensor(y, attention(q / 2, k, v, causal), "y", blame=PASS)
            note = f"The matches have {MATRIX:,} bytes. Are the replaced operators gone?"
            memory.expect_at_most(peak, MATRIX / 2, "bytes in use at once", note, PASS)


def test_a_value_inside_the_pattern_may_be_wanted(fw, mytorch, compiler):
    def f(q, k, v):
        return mytorch.scaled_dot_product_attention(q, k, v, is_causal=True)

    arrays = list(numbers(q=(1, 3, 2), k=(1, 3, 2), v=(1, 3, 2)).values())
    graph = compiler.trace(f, *map(mytorch.tensor, arrays))
    inputs, ops = dict(zip(graph.inputs, arrays, strict=True)), ops_of(graph.net)
    feed(fw, inputs)
    fw.RunNetOnce(graph.net)
    values = {op.output[0]: fw.FetchBlob(op.output[0]) for op in ops}
    for name in values:
        outputs = list(dict.fromkeys([name, *graph.outputs]))
        with trying(f"{describe(ops)}\n{PASS}(net, {outputs})", inputs):
            result = rewrite(compiler, PASS, graph.net, outputs)
            check_results(fw, result, inputs, {y: values[y] for y in outputs}, PASS)


def test_nets_that_only_resemble_attention(fw, compiler):
    softmax, mix = step("Softmax", "m", "p", axis=2), step("BatchMatMul", "p v", "y")
    bias = step("GivenTensorFill", "", "bias", shape=[2, 2], values=[0.0, 2.0, 1.0, 0.0])
    rests = [
        [softmax, mix],
        [softmax, step("BatchMatMul", "p v", "y", trans_b=1)],
        [softmax, step("BatchMatMul", "v p", "y")],
        [step("Tanh", "m", "p"), mix],
        [step("Tanh", "m", "t"), step("Softmax", "t", "p", axis=2), mix],
        [bias, step("Add", "m bias", "t"), step("Softmax", "t", "p", axis=2), mix],
        [softmax, step("BatchMatMul", "p v", "h"), step("Add", "h p", "y")],
    ]
    for trans_b in (0, 1):
        for rest in rests:
            steps = [step("BatchMatMul", "q k", "m", trans_b=trans_b), *rest]
            check_pass(fw, compiler, PASS, steps, numbers(q=(1, 2, 2), k=(1, 2, 2), v=(1, 2, 2)))


def test_your_gpt_trains_the_same(fw, mytorch, compiler):
    check_on_gpt(fw, mytorch, compiler, PASS)
