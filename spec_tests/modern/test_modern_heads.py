"""Stage 21: attention, its mask, and several heads."""

import numpy as np
import pytest

from spec_tests.modern.eager import check_function, check_module, check_source
from spec_tests.modern.formulas import attention, normal, numbers
from spec_tests.part_one.expecting import expect_close, trying

pytestmark = pytest.mark.spec("MODERN-21")
PEER = "torch"
NAME = "scaled_dot_product_attention"


def check_attention(mytorch, inputs, note="", **options):
    def formula(values):
        q, k, v = (np.float64(values[name]) for name in "qkv")
        return attention(q / np.sqrt(q.shape[-1]), k, v, options.get("is_causal", False))

    def function(tensors):
        return getattr(mytorch, NAME)(*(tensors[name] for name in "qkv"), **options)

    shown = f"y = {NAME}(q, k, v{', is_causal=True' * bool(options)})"
    check_function(mytorch, shown, function, formula, inputs, note, NAME)


def test_softmax(mytorch):
    check_source(mytorch, "y = x.softmax(-1)", numbers(x=(2, 2, 3)), blame="Tensor.softmax")
    with trying("tensor([[1000.0, 1000.0], [-1000.0, 0.0]]).softmax(-1)"):
        y = mytorch.tensor([[1000.0, 1000.0], [-1000.0, 0.0]]).softmax(-1)
        expect_close(y.numpy(), [[0.5, 0.5], [0, 1]], "y", blame="Tensor.softmax")


def test_softmax_along_another_axis_is_right_or_refused(mytorch):
    rows = [[0.0, 5.0], [0.0, 5.0]]
    note = "If you do only the last axis, raise an error for any other."
    for x, dim in [(rows, 0), ([rows], 1), ([rows], -2)]:
        with trying(f"tensor({x}).softmax({dim})"):
            try:
                y = mytorch.tensor(x).softmax(dim)
            except Exception:
                continue
            expect_close(y.numpy(), np.full(np.shape(x), 0.5), "y", note, "Tensor.softmax")


def test_attention_with_no_mask(mytorch):
    note = "The matches are divided by √d, where d is the length of one query."
    check_attention(mytorch, numbers(q=(1, 2, 3), k=(1, 4, 3), v=(1, 4, 2)), note)
    check_attention(mytorch, normal(q=(2, 2, 3, 2), k=(2, 2, 3, 2), v=(2, 2, 3, 1)), note)


def test_the_mask_hides_later_tokens(mytorch):
    note = "Query i sees the keys 0 to i, its own included. Mask before the softmax."
    check_attention(mytorch, numbers(q=(1, 3, 2), k=(1, 3, 2), v=(1, 3, 1)), note, is_causal=True)
    inputs = normal(q=(2, 1, 4, 2), k=(2, 1, 4, 2), v=(2, 1, 4, 3))
    check_attention(mytorch, inputs, note, is_causal=True)


def test_no_match_is_good_enough_to_get_through_the_mask(mytorch):
    inputs = {"q": [[[1000.0], [1.0]]], "k": [[[-1000.0], [1000.0]]], "v": [[[1.0], [2.0]]]}
    with trying(f"{NAME}(q, k, v, is_causal=True)", inputs):
        y = getattr(mytorch, NAME)(*map(mytorch.tensor, inputs.values()), is_causal=True)
        note = "A hidden match must lose even to a match of -1,000,000. Use -inf, or -1e9."
        expect_close(y.numpy(), [[[1], [2]]], "y", note, NAME)


def test_self_attention_with_one_head_and_with_several(mytorch):
    shapes = {"x": (2, 3, 6)}
    for layer in ("query", "key", "value", "out"):
        shapes |= {f"{layer}.weight": (6, 6), f"{layer}.bias": (6,)}
    inputs = {name: x / 2 for name, x in normal(**shapes).items()}
    note = (
        "Head h has the h-th run of neighbouring columns, and d is the length of that run. "
        "A reshape alone cannot move the heads' axis in front of the tokens', or back."
    )
    for heads in (1, 2):

        def formula(values, heads=heads):
            def linear(x, name):
                return x @ values[f"{name}.weight"].T + values[f"{name}.bias"]

            x, root = np.float64(values["x"]), np.sqrt(6 / heads)
            parts = [np.split(linear(x, name), heads, -1) for name in ("query", "key", "value")]
            each = [attention(q / root, k, v, True) for q, k, v in zip(*parts, strict=True)]
            return linear(np.concatenate(each, -1), "out")

        shown, module = f"SelfAttention(6, {heads})", mytorch.SelfAttention(6, heads)
        check_module(mytorch, shown, module, formula, inputs, note, "SelfAttention")
