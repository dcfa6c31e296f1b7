"""Chapter 12: solvers and checkpoints."""

import numpy as np
import pytest

from minicaffe.errors import OperatorError
from minicaffe.operators.schedule import rate_factor
from minicaffe.schema import Arguments
from minicaffe.workspace import Workspace
from spec_tests.course.chapters.expecting import expect, floats, raises, step
from spec_tests.course.chapters.operating import op, run, run_on
from spec_tests.course.chapters.portable import run_on_pretend_gpu

MOMENTUM = "MomentumSGDUpdate(g, v, rate, w) -> g, v, w"
ADAM = "Adam(w, mean, squares, g, rate, iter) -> w, mean, squares"


def arrays(**values):
    return {
        name: np.array(value) if name == "iter" else floats(value) for name, value in values.items()
    }


def factors(steps, **arguments):
    args = Arguments(op("LearningRate(iter) -> rate", **arguments), {})
    return np.array([rate_factor(args, count) for count in steps])


def files_after(folder, steps, **arguments):
    """Run a Checkpoint with its counter at each of some steps."""
    workspace = Workspace(str(folder))
    workspace.FeedBlob("w", floats([1]))
    for count in steps:
        workspace.FeedBlob("iter", np.array([count]))
        workspace.RunOperatorOnce(op("Checkpoint(iter, w)", **arguments))
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.spec("NUM-14")
class TestSolverSgd:
    @step("two pairs")
    def test_a_step_of_gradient_descent_in_place(self):
        blobs = arrays(w=[10, 20], one=[1], g=[2, -4], rate=[-0.5])
        expect(run_on(blobs, op("WeightedSum(w, one, g, rate) -> w"))["w"], [9, 22])

    def test_the_first_weight_counts_too(self):
        blobs = arrays(w=[10, 20], decay=[0.9], g=[2, -4], rate=[-0.5])
        expect(run_on(blobs, op("WeightedSum(w, decay, g, rate) -> w"))["w"], [8, 20])

    def test_it_uses_only_the_math_functions_and_so_runs_on_any_device(self):
        inputs = floats([1, 2]), floats([10]), floats([3, 4]), floats([-1])
        expect(run_on_pretend_gpu("WeightedSum", *inputs)[0], [7, 16])

    @step("any number of pairs")
    def test_any_number_of_pairs_into_another_blob(self):
        a, b, c = floats([[1, 2]]), floats([[3, 4]]), floats([[5, 6]])
        expect(run("WeightedSum", a, floats([2])), [[2, 4]])
        expect(run("WeightedSum", a, floats([1]), b, floats([10]), c, floats([100])), [[531, 642]])


@pytest.mark.spec("NUM-18")
class TestSolverMomentum:
    @step("plain momentum")
    def test_the_velocity_gathers_gradients_and_moves_the_parameter(self):
        blobs = arrays(g=[2, -4], v=[10, 20], rate=[0.5], w=[100, 200])
        after = run_on(blobs, op(MOMENTUM, momentum=0.9))
        expect(after["v"], [10, 16])
        expect(after["g"], [10, 16], "g is output 0 too, and should now hold the step.")
        expect(after["w"], [90, 184])

    def test_the_outputs_may_be_blobs_of_their_own(self):
        g, v, rate, w = floats([2, -4]), floats([10, 20]), floats([0.25]), floats([100, 200])
        step, new_v, new_w = run("MomentumSGDUpdate", g, v, rate, w, outputs=3, momentum=0.5)
        expect(np.array([step, new_v, new_w]), [[5.5, 9], [5.5, 9], [94.5, 191]])

    @step("Nesterov's variant")
    def test_nesterov_looks_ahead(self):
        blobs = arrays(g=[2, -4], v=[10, 20], rate=[0.5], w=[100, 200])
        after = run_on(blobs, op(MOMENTUM, momentum=0.9, nesterov=True))
        expect(after["v"], [10, 16])
        expect(
            after["g"], [10, 12.4], "g should now hold the step. Was the gradient read too late?"
        )
        expect(after["w"], [90, 187.6])

    @pytest.mark.parametrize(("nesterov", "moved"), [(False, 94), (True, 96)])
    def test_it_uses_only_math_functions_and_so_runs_anywhere(self, nesterov, moved):
        inputs = floats([2]), floats([10]), floats([0.5]), floats([100])
        settings = {"outputs": 3, "momentum": 0.5, "nesterov": nesterov}
        expect(run_on_pretend_gpu("MomentumSGDUpdate", *inputs, **settings)[2], [moved])


@pytest.mark.spec("NUM-17")
class TestSolverSchedule:
    def test_fixed(self):
        expect(factors([0, 7], policy="fixed"), [1, 1])

    def test_step(self):
        expect(factors([0, 9, 10, 25], policy="step", gamma=0.5, stepsize=10), [1, 1, 0.5, 0.25])

    def test_multistep(self):
        found = factors([2, 3, 7, 8, 99], policy="multistep", gamma=0.5, stepvalues=[3, 8])
        expect(found, [1, 0.5, 0.5, 0.25, 0.25])

    def test_exp(self):
        expect(factors([0, 1, 3], policy="exp", gamma=0.5), [1, 0.5, 0.125])

    def test_inv(self):
        expect(factors([0, 2, 6], policy="inv", gamma=0.5, power=2.0), [1, 0.25, 0.0625])

    def test_poly_falls_to_0_and_stays_there(self):
        expect(factors([0, 5, 10, 15], policy="poly", max_iter=10, power=2.0), [1, 0.25, 0, 0])

    def test_sigmoid(self):
        found = factors([9, 10, 12], policy="sigmoid", gamma=-1.0, stepsize=10)
        expect(found, [0.73106, 0.5, 0.11920])

    def test_an_unknown_policy_is_refused(self):
        with raises(OperatorError, "cosine"):
            factors([0], policy="cosine")


@pytest.mark.spec("NUM-18")
class TestSolverAdam:
    def test_the_first_step_has_the_size_of_the_rate_whatever_the_gradient(self):
        blobs = arrays(w=[5, 5], mean=[0, 0], squares=[0, 0], g=[3, -400], rate=[-0.1], iter=[0])
        after = run_on(blobs, op(ADAM, beta1=0.5, beta2=0.75, epsilon=0.0))
        expect(after["mean"], [1.5, -200])
        expect(after["squares"], [2.25, 40000])
        expect(after["w"], [4.9, 5.1])

    def test_a_later_step(self):
        blobs = arrays(w=[5], mean=[1], squares=[9], g=[5], rate=[-0.1], iter=[2])
        after = run_on(blobs, op(ADAM, beta1=0.75, beta2=0.5625, epsilon=1.0))
        expect(after["mean"], [2])
        expect(after["squares"], [16])
        expect(after["w"], [5 - 0.1 * (1 - 0.5625**3) ** 0.5 / (1 - 0.75**3) * 2 / (4 + 1)])

    def test_it_uses_only_the_math_functions_and_so_runs_on_any_device(self):
        inputs = floats([5]), floats([0]), floats([0]), floats([3]), floats([-1]), np.array([0])
        expect(run_on_pretend_gpu("Adam", *inputs, outputs=3, epsilon=0.0)[0], [4])


@pytest.mark.spec("MODEL-5")
class TestSolverCheckpoint:
    def test_every_third_step_is_saved_under_its_number(self, tmp_path):
        expect(files_after(tmp_path, range(1, 8), db="at_%d", every=3), ["at_3", "at_6"])

    def test_step_0_is_a_multiple_and_the_number_may_be_padded(self, tmp_path):
        expect(files_after(tmp_path, [0, 4, 5], db="at_%03d", every=5), ["at_000", "at_005"])

    def test_a_name_with_no_place_for_the_number_is_used_as_it_is(self, tmp_path):
        expect(files_after(tmp_path, [2, 4], db="latest", every=2), ["latest"])
