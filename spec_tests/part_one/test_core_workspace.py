"""Stage 2: a workspace of named blobs."""

import numpy as np
import pytest

from spec_tests.part_one.expecting import expect_close, expect_equal, expect_error, trying
from spec_tests.part_one.formulas import floats, ints, numbers

pytestmark = pytest.mark.spec("CORE-2")
GLOBAL = (
    "Does the function assign to a variable of the module? Then it needs a `global` statement, or "
    "Python makes a local variable of that name and the module's stays as it was."
)


def test_what_is_fed_can_be_fetched(fw):
    rows = [ints(4, 0, 7), floats(0, 0, 0), np.array([0.5, 1, 2]), np.array([[1, 2]], np.int64)]
    for x in [numbers(x=(2, 3))["x"], *rows, np.array(2.5, np.float32)]:
        with trying('FeedBlob("x", x) over any earlier x, then FetchBlob("x")', {"x": x}):
            fw.FeedBlob("x", x)
            got = fw.FetchBlob("x")
            expect_close(got, x, "x")
            expect_equal(np.shape(got), x.shape, "its shape", blame="FeedBlob")
            expect_equal(np.asarray(got).dtype, x.dtype, "its dtype", blame="FeedBlob")
            expect_equal(fw.HasBlob("x"), True, 'HasBlob("x")')


def test_feeding_makes_a_copy(fw):
    x = floats(1, 2, 3)
    with trying('FeedBlob("x", x), then x[0] = 99, then FetchBlob("x")', {"x": x}):
        fw.FeedBlob("x", x)
        x[0] = 99
        expect_close(fw.FetchBlob("x"), floats(1, 2, 3), "the blob", blame="FeedBlob")


def test_fetching_makes_a_copy(fw):
    x = floats(1, 2, 3)
    with trying('FeedBlob("x", x), then FetchBlob("x")[0] = 99, then FetchBlob("x")', {"x": x}):
        fw.FeedBlob("x", x)
        fw.FetchBlob("x")[0] = 99
        expect_close(fw.FetchBlob("x"), floats(1, 2, 3), "the blob", blame="FetchBlob")


def test_fetching_a_missing_blob_is_an_error_that_names_it(fw):
    with trying('FetchBlob("unicorn"), which was never fed'):
        expect_error(fw.FetchBlob, "unicorn", naming="unicorn")


def test_the_blobs_can_be_listed_and_cleared(fw):
    with trying('ResetWorkspace(), then feed "a", "b" and "a" again'):
        fw.FeedBlob("old", floats(1))
        fw.ResetWorkspace()
        expect_equal(list(fw.Blobs()), [], "Blobs() after the reset", GLOBAL, "ResetWorkspace")
        expect_equal(type(fw.Blobs()), list, "type(Blobs())")
        for name in "aba":
            fw.FeedBlob(name, floats(1))
        expect_equal(sorted(fw.Blobs()), ["a", "b"], "sorted(Blobs())")
        expect_equal(fw.HasBlob("a"), True, 'HasBlob("a")')
        expect_equal(fw.HasBlob("old"), False, 'HasBlob("old")')


def test_each_workspace_has_its_own_blobs(fw):
    with trying("CurrentWorkspace() at the start"):
        expect_equal(fw.CurrentWorkspace(), "default", "the name")
    with trying('feed "x" = [1], then SwitchWorkspace("other", True)'):
        fw.FeedBlob("x", floats(1))
        fw.SwitchWorkspace("other", True)
        expect_equal(fw.CurrentWorkspace(), "other", "the name", GLOBAL, "SwitchWorkspace")
        expect_equal(fw.HasBlob("x"), False, 'HasBlob("x")', GLOBAL, "SwitchWorkspace")
    with trying('feed "x" in "default" and in "other", then SwitchWorkspace("third", True)'):
        fw.FeedBlob("x", floats(2))
        fw.SwitchWorkspace("third", True)
        expect_equal(list(fw.Blobs()), [], "Blobs()", "Each workspace needs a dict of its own.")
        expect_error(fw.FetchBlob, "x", naming="x")
    for arguments, value in [(("default",), 1), (("other", True), 2)]:
        call = f"SwitchWorkspace({', '.join(map(repr, arguments))})"
        with trying(f'feed "x" = [1] in "default" and [2] in "other", then {call}'):
            fw.SwitchWorkspace(*arguments)
            expect_equal(fw.HasBlob("x"), True, 'HasBlob("x")', blame="SwitchWorkspace")
            expect_close(fw.FetchBlob("x"), floats(value), "x", blame="SwitchWorkspace")


def test_a_reset_empties_the_current_workspace_alone(fw):
    with trying('feed "x" in "default" and in "other", reset "other", and visit both'):
        fw.FeedBlob("x", floats(1))
        fw.SwitchWorkspace("other", True)
        fw.FeedBlob("x", floats(2))
        fw.ResetWorkspace()
        expect_equal(fw.CurrentWorkspace(), "other", "the name", blame="ResetWorkspace")
        for name, has_it in [("default", True), ("other", False)]:
            fw.SwitchWorkspace(name)
            what = f'HasBlob("x") in "{name}"'
            expect_equal(fw.HasBlob("x"), has_it, what, blame="ResetWorkspace")


@pytest.mark.ours  # Caffe2 raises too, but its message does not have the name.
def test_switching_to_a_missing_workspace_is_an_error_that_names_it(fw):
    with trying('SwitchWorkspace("nowhere"), without asking for it to be created'):
        expect_error(fw.SwitchWorkspace, "nowhere", naming="nowhere")
        expect_equal(fw.CurrentWorkspace(), "default", "the name", blame="SwitchWorkspace")
