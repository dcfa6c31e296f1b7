"""Stage 33: attention as one kernel, whose scores never reach global memory."""

import numpy as np
import pytest

from spec_tests.devices.measuring import counted, expect_at_most, normal, require_counts
from spec_tests.devices.test_kernels import IN_THE_KERNEL, check
from spec_tests.part_one.expecting import expect, trying
from spec_tests.part_one.formulas import floats, numbers

pytestmark = [pytest.mark.gpu, pytest.mark.spec("DEV-4")]


def check_attention(gpu, driver, q, k, v, causal, note=""):
    scores = q.astype(np.float64) @ k.swapaxes(1, 2)
    if causal:
        scores = np.where(np.tri(q.shape[1], dtype=bool), scores, -np.inf)
    expected = np.exp(scores - np.logaddexp.reduce(scores, 2, keepdims=True)) @ v
    shown = {"q": q, "k": k, "v": v} if q.size < 30 else {}
    with trying(f"attention(q, k, v, {causal}), for the shape {q.shape}", shown):
        counts = check(gpu, driver, "attention", [q, k, v, causal], expected, note)
        expect(counts.launches == 1, "one launch", str(counts.launches), blame="attention")
    return counts


def test_a_few_positions(gpu, driver):
    for shape in [(1, 1, 2), (1, 3, 2), (2, 4, 3)]:
        note = "q has been scaled already. Is everything so far shrunk when the maximum rises?"
        check_attention(gpu, driver, *numbers(q=shape, k=shape, v=shape).values(), False, note)


def test_the_mask(gpu, driver):
    inputs = numbers(q=(2, 4, 3), k=(2, 4, 3), v=(2, 4, 3)).values()
    check_attention(gpu, driver, *inputs, True, "Query i sees the keys 0 to i, with i itself.")


def test_scores_that_are_far_from_zero(gpu, driver):
    q, v = floats([[1], [-1], [2]]), floats([[1], [2], [4]])
    note = "Take the largest score so far away before exp. Before the first, that is -INFINITY."
    check_attention(gpu, driver, q, floats([[1000], [1001], [999]]), v, False, note)


def test_scores_that_are_all_far_below_zero(gpu, driver):
    q, v = floats([[1], [1], [1]]), floats([[1], [2], [4]])
    note = (
        "Start the largest score from -INFINITY, and leave a masked key out or give it that score. "
        "A number such as -10000 or -1e9 may be above all the real scores."
    )
    for k in [floats([[-2e4], [-3e4], [-2e4]]), floats([[-2e9], [-3e9], [-2e9]])]:
        for causal in (False, True):
            check_attention(gpu, driver, q, k, v, causal, note)


def test_many_blocks_and_a_last_one_that_is_not_full(gpu, driver):
    for shape, causal in [((2, 150, 5), False), ((2, 150, 5), True), ((1, 70, 64), True)]:
        q, k, v = normal(1, shape, shape, shape)
        check_attention(gpu, driver, q / np.float32(shape[2] ** 0.5), k, v + 3, causal)


@counted
def test_it_moves_fewer_bytes_than_the_scores_would(gpu, driver):
    require_counts(driver)
    q, k, v = normal(2, *[(1, 512, 16)] * 3)
    counts = check_attention(gpu, driver, q / 4, k, v + 3, False)
    with trying("attention(q, k, v, False), for the shape (1, 512, 16)"):
        note = (
            "That is what it would take just to write the 512 x 512 scores and read them again. "
            "Do at least 32 queries share each tile of keys and values? And when a tile is copied, "
            "do neighbouring threads read neighbouring addresses, or does each read a whole row? "
        ) + IN_THE_KERNEL
        expect_at_most(counts.bytes_moved, 2 * 512 * 512 * 4, "bytes moved", note, "attention")
