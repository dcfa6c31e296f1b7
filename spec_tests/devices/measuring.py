"""Run a learner's code on the device, and compare its numbers and its counts with what is due."""

import numpy as np

from spec_tests.part_one.expecting import expect, expect_close

RUNNER = "Context.RunOperatorOnce"  # where to send a learner when an operator has gone wrong
UNWRITTEN = (
    "The emulator also fills new memory and local arrays with nan. So it may be a value that was "
    "never set, or an element that the grid has no thread for."
)


class CannotCount(Exception):
    """A card says nothing of the bytes that a kernel moves, so the stage is "not checked"."""

    not_checked = True


def counted(test):
    """Mark a test that needs the emulator's counts. Such tests come last in a stage."""
    test.is_counted = True
    return test


def require_counts(driver):
    if not driver.is_emulated():
        raise CannotCount(
            "Your results are right on this card. The remaining tests count what the kernels do, "
            "which only the emulator can, and it needs Linux with g++."
        )


def normal(seed, *shapes):
    """Return a float32 array of each shape."""
    random = np.random.default_rng(seed)
    return [np.asarray(random.normal(size=shape), np.float32) for shape in shapes]


def expect_values(gpu, tensor, expected, what, note="", blame=""):
    """Compare a device tensor's shape and numbers with an array's."""
    shape = getattr(tensor, "shape", None)
    wanted = f"{what} to be a device tensor of the shape {np.shape(expected)}"
    is_tensor = hasattr(tensor, "address") and shape is not None
    got = f"the shape {shape}" if is_tensor else f"a {type(tensor).__name__}"
    expect(is_tensor and tuple(shape) == np.shape(expected), wanted, got, note, blame)
    expect_numbers(gpu.to_host(tensor), expected, what, note, blame)


def expect_numbers(got, expected, what, note, blame):
    unwritten = UNWRITTEN if isinstance(got, np.ndarray) and np.isnan(got).any() else ""
    expect_close(got, expected, what, f"{note} {unwritten}".strip(), blame)


def expect_at_most(got, most, what, note, blame=RUNNER):
    expect(got <= most, f"at most {most:,} {what}", f"{got:,}", note, blame)


def expect_on_device(counts, blame=RUNNER):
    """The numbers must not have gone to the host, to be worked on by numpy."""
    note = "The numbers must stay on the device. A copy to the host also waits for every launch."
    wanted = "no bytes to be copied to the host"
    expect(not counts.to_host, wanted, f"{counts.to_host:,}", note, blame)


def context_with(gpu, device, inputs):
    context = gpu.Context(device)
    for name, value in inputs.items():
        context.FeedBlob(name, value.copy())
    return context


def expect_fetched(context, expected, note="", blame=RUNNER):
    for name, value in expected.items():
        expect_numbers(context.FetchBlob(name), value, name, note, blame)
