"""Comparisons whose failure tells a learner the input, what was expected and what came out."""

import contextlib

import numpy as np


class Mismatch(AssertionError):
    """A wrong result. `report` has fields of exercises.checking.failure.Failure.

    The runner looks for the line that computed `wrong_value`, unless `blame` names a function.
    """

    def __init__(self, wrong_value=None, blame="", **report):
        super().__init__("\n".join(f"{key}: {text}" for key, text in report.items() if text))
        self.wrong_value, self.blame, self.report = wrong_value, blame, report


def show(value):
    """Write a value briefly, with an array's shape."""
    if not isinstance(value, (np.ndarray, np.generic)):
        return repr(value)
    text = np.array2string(value, precision=4, suppress_small=True, threshold=80, separator=", ")
    return text.replace("\n\n", "\n") + (f"  shape {value.shape}" if value.ndim > 1 else "")


@contextlib.contextmanager
def trying(example, values=None, advice=""):
    """Note the example and its inputs on whatever goes wrong inside, and advice on an exception."""
    shown = {name: show(value) for name, value in (values or {}).items()}
    try:
        yield
    except BaseException as error:
        if not hasattr(error, "trying"):
            error.trying = (example, shown)
            error.advice = getattr(error, "advice", advice)
        raise


def expect(holds, expected, got, note="", blame=""):
    if not holds:
        raise Mismatch(expected=expected, got=got, note=note, blame=blame)


def expect_equal(got, expected, what, note="", blame=""):
    expect(got == expected, f"{what} = {expected!r}", repr(got), note, blame)


def expect_close(got, expected, what, note="", blame="", tolerance=2e-4):
    """Compare numbers. A single number may have any shape that holds one."""
    expected = np.asarray(expected)
    wanted = f"{what} =\n{show(expected)}" if expected.ndim > 1 else f"{what} = {show(expected)}"
    is_numeric = isinstance(got, (np.ndarray, np.number, float, int))
    expect(is_numeric and np.asarray(got).dtype.kind in "fiu", wanted, show(got), note, blame)
    got = np.asarray(got)
    same_shape = got.shape == expected.shape or (got.size == 1 and expected.ndim == 0)
    if not (same_shape and np.allclose(got, expected, rtol=tolerance, atol=tolerance / 10)):
        notes = f"{_pattern(got, expected, same_shape)} {note}".strip()
        raise Mismatch(got, blame, expected=wanted, got=show(got), note=notes)


def _pattern(got, expected, same_shape):
    """Say how two arrays differ, if there is a simple way to say it."""
    if not same_shape:
        empty = " A slice such as pad:-pad is empty when pad is 0, since 0:-0 means 0:0."
        shapes = f"The shape should be {expected.shape}, and it is {got.shape}."
        return shapes if got.size else shapes + empty
    if not np.isfinite(got).all():
        return "nan and inf come from an overflow, a division by zero, or the log of zero."
    if got.size > 1 and expected.any():
        factor = (got * expected).sum() / (expected * expected).sum()
        if np.allclose(got, factor * expected, rtol=1e-3, atol=1e-6):
            return f"Yours is {factor:.4g} times what was expected."
        is_near = np.linalg.norm(got - factor * expected) < 0.05 * np.linalg.norm(got)
        if is_near and abs(factor - 1) > 0.2:
            return f"Yours is about {factor:.2g} times what was expected."
    return ""


def expect_float32(got, what):
    """One float64 array makes all that is computed from it float64. A single number may be."""
    if np.size(got) > 1 and got.dtype == np.float64:
        note = (
            "The numbers are right, but float64 would spread through the model and make training "
            "several times slower. np.zeros and np.full make float64 unless they are given a "
            "dtype. np.sqrt of a number gives a float64, which turns any array that it multiplies "
            "into float64, and so does an array of integers. A Python number, such as math.sqrt "
            "or .item() gives, does not. The cause may come before the line below."
        )
        raise Mismatch(got, expected=f"{what} in float32", got="float64", note=note)


def expect_error(function, *args, naming, blame="", note=""):
    """Call something that must raise an exception, of any class, whose message has `naming`."""
    wanted = f"an exception whose message contains {naming!r}" if naming else "an exception"
    try:
        function(*args)
    except Exception as error:
        if naming not in str(error):
            got = f"{type(error).__name__}: {error}"
            raise Mismatch(expected=wanted, got=got, note=note, blame=blame) from error
    else:
        raise Mismatch(expected=wanted, got="no exception", note=note, blame=blame)
