"""Solver: the training loop. It tests, steps, reports and saves; operators do the arithmetic."""

import itertools
import math
import os
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np

from minicaffe.caffe import transfer
from minicaffe.caffe.blob import HostView, views_kept_current
from minicaffe.caffe.compile.updates import Updates, check_settings, rate_drops
from minicaffe.caffe.files.weights import read_state, write_state
from minicaffe.caffe.mode import solver_device
from minicaffe.caffe.net import source_files
from minicaffe.caffe.solver_files import (
    check_snapshot_folder,
    load_settings,
    make_nets,
    snapshot_paths,
    snapshots_in_the_way,
)
from minicaffe.context import HOST, seed
from minicaffe.errors import FileError, printable, quote, warn
from minicaffe.formats.files import FilePath, check_output, same_file
from minicaffe.interrupts import uninterrupted
from minicaffe.op import make_op
from minicaffe.proto.caffe_pb2 import SolverParameter
from minicaffe.tensor import Tensor
from minicaffe.typemeta import Array


class Reporter:
    """Is told what a solver does, and prints it to stderr. Subclass it to do something else."""

    def stepped(self, solver: "Solver") -> None:
        """Called after every step."""

    def displayed(
        self, iteration: int, loss: float, rate: float, outputs: Mapping[str, Array]
    ) -> None:
        """Called every `display` steps, with the smoothed loss from before that step's update."""
        print(f"Iteration {iteration}: loss {loss:.6g}, rate {rate:.6g}", file=sys.stderr)

    def tested(self, iteration: int, index: int, scores: Mapping[str, Array]) -> None:
        """Called with the mean of each output of the test net at `index`."""
        means = ", ".join(f"{printable(name)} {np.mean(a):.6g}" for name, a in scores.items())
        print(f"Iteration {iteration}: test net {index}: {means}", file=sys.stderr)

    def saved(self, weights_path: str, state_path: str) -> None:
        """Called after a snapshot."""
        print(f"Saved {quote(weights_path)} and {quote(state_path)}", file=sys.stderr)


class _Stopped(Exception):
    """Ends a test early, when the solver has been told to stop."""


class Solver:
    """Trains `net`, and scores `test_nets`, as a solver prototxt or a `SolverParameter` says."""

    fixed_type: ClassVar[str | None] = None

    def __init__(self, source: FilePath | SolverParameter) -> None:
        self.param = load_settings(source)
        self.param.type = self.fixed_type or self.param.type
        check_settings(self.param)
        if self.param.snapshot:
            check_snapshot_folder(self.param)
        if self.param.random_seed >= 0:
            seed(self.param.random_seed)
        self.net, self.test_nets = make_nets(self.param, solver_device(self.param))
        self.reporter, self.stopped = Reporter(), False

        self._runner = runner = self.net.runner
        self._losses_only = not runner.plan.force_backward
        if not isinstance(source, SolverParameter):
            runner.started_from.append(os.path.abspath(source))
        self._restored_files: list[str] = []
        self._reported_nan, self._saved_at = False, -1
        self._updates = Updates(self.param, runner.plan)
        self._history: list[HostView] = []
        for name, shape in self._updates.history:
            self._history.append(HostView(runner.store.CreateBlob(name), runner.context))
            self._history[-1].resize(shape)
            self._history[-1].allocated()
        weights = runner.plan.loss_weights
        self._total = runner.plan.name_for("total", "loss")
        total = make_op("TotalLoss", weights, [self._total], weights=weights.values())
        self._add_up_losses = runner.create([total])
        # The latest losses stay on the device until someone asks, so that a step need not wait.
        window = self.param.average_loss * self.param.iter_size
        self._losses: deque[Tensor[Any]] = deque(maxlen=window)
        self._start_at(0, 0)
        if self.param.weights:
            self.copy_from(",".join(self.param.weights))

    def _start_at(self, iteration: int, dropped: int) -> None:
        self._iteration, self._drops = iteration, rate_drops(self.param, iteration, dropped)
        self._runner.store.FeedBlob(self._updates.iteration, np.array([iteration], np.int64))
        _, backward = self._runner.backward_pass(len(self.net.layers), self._losses_only, False)
        self._update = self._runner.create(self._updates.operators(backward.reached, self._drops))
        self._find_rate = self._update.operators[0].Run
        self._find_rate()
        self._losses.clear()

    @property
    def iter(self) -> int:
        """The number of steps taken so far."""
        return self._iteration

    @property
    def loss(self) -> float:
        """The mean loss of the last `average_loss` steps, or NaN before the first."""
        losses = [float(tensor.to_numpy()) for tensor in self._losses]
        return sum(losses) / len(losses) if losses else float("nan")

    @property
    def rate(self) -> float:
        """The learning rate of the latest step."""
        return float(self._runner.store.FetchBlob(self._updates.rate).item())

    def step(self, count: int) -> None:
        """Take some steps, with the tests, reports and snapshots that fall due on the way."""
        self.stopped = False
        for _ in range(count):
            if self._is_due(self.param.test_interval) and (
                self.iter > 0 or self.param.test_initialization
            ):
                self._test()
            if self.stopped:
                break
            display = self._is_due(self.param.display)
            with uninterrupted():
                self._take_step()
            # On a GPU, reading the loss would make every step wait for the device.
            at_hand = display or self._runner.context.device == HOST.device
            if at_hand and not math.isfinite(loss := float(self._losses[-1].to_numpy())):
                self._report_nan(f"The loss is {loss} at iteration {self.iter - 1}")
            if display:
                self._display(self.iter - 1)
            self.reporter.stepped(self)
            if self._is_due(self.param.snapshot):
                self.snapshot()
            if self.stopped:
                break

    def _take_step(self) -> None:
        runner = self._runner
        with views_kept_current():
            for batch in range(self.param.iter_size):
                self._forward()
                runner.backward(runner.everything, self._losses_only, accumulate=batch > 0)
            self._update.Run()
            self._iteration += 1
            for frozen in (p for p in runner.plan.parameters if p.lr_mult == 0):
                runner.blobs[frozen.blob].gradients.clear()

    def _report_nan(self, fact: str) -> None:
        if not self._reported_nan:
            self._reported_nan = True
            warn(
                f"{fact}. Lower base_lr or set clip_gradients, and check the data for NaN. "
                "minicaffe.observers.check_finite() finds the first operator that goes wrong."
            )

    def solve(self, state_path: FilePath | None = None) -> None:
        """Train until `max_iter`, from a saved state if one is given, and save the result."""
        saves = self.param.snapshot_after_train or self.param.snapshot
        if saves:
            check_snapshot_folder(self.param)
        if state_path is not None:
            self.restore(state_path)
        for path in snapshots_in_the_way(self.param, self.iter) if saves else ():
            try:
                check_output(path, input_files(self))
            except FileError as error:
                raise FileError(f"{error} Give the solver another snapshot_prefix.") from error
        first = self.iter
        self.step(self.param.max_iter - self.iter)
        saved_already = 0 < self.iter == self._saved_at and self._is_due(self.param.snapshot)
        if self.iter == first and self._restored_files:  # It may be the very one that was read.
            state = snapshot_paths(self.param, first)[1]
            saved_already |= same_file(state, self._restored_files[0])
        if (self.param.snapshot_after_train or self.stopped) and not saved_already:
            self.snapshot()
        if self.stopped:
            return
        if self._is_due(self.param.display):
            with views_kept_current():
                self._forward(counts_as=self.param.iter_size)
                self._find_rate()
            self._display(self.iter)
        if self._is_due(self.param.test_interval):
            self._test()

    def stop(self) -> None:
        """End `step` or `solve` once the running step is done. A signal handler may call this."""
        self.stopped = True

    def _is_due(self, interval: int) -> bool:
        return interval > 0 and self.iter % interval == 0

    def _forward(self, counts_as: int = 1) -> None:
        """Run the net on a batch, and note its loss as that of so many batches."""
        self._runner.forward(self._runner.everything)
        self._add_up_losses.Run()
        loss = Tensor(context=self._runner.context)
        loss.CopyFrom(self._runner.store.GetBlob(self._total).Get(Tensor))
        self._losses.extend([loss] * counts_as)

    def _display(self, iteration: int) -> None:
        outputs = {name: self.net.blobs[name].data.copy() for name in self.net.outputs}
        self.reporter.displayed(iteration, self.loss, self.rate, outputs)

    def _test(self) -> None:
        def go_on(batches: int) -> None:
            if self.stopped:
                raise _Stopped

        with suppress(_Stopped):
            for index, net in enumerate(self.test_nets):
                if (batches := self.param.test_iter[index]) > 0 and not self.stopped:
                    self.reporter.tested(self.iter, index, net.score(batches, go_on))

    def copy_from(self, paths: FilePath) -> None:
        """Load weights into the training and test nets. Commas separate several files."""
        files = [paths] if os.path.isfile(paths) else os.fspath(paths).split(",")
        transfer.load_weights([net.runner for net in [self.net, *self.test_nets]], files)
        self._runner.started_from += map(os.path.abspath, files)

    def snapshot(self) -> str:
        """Save the weights and the solver's state, and return the state's path."""
        weights, state = snapshot_paths(self.param, self.iter)
        try:
            for path in filter(os.path.isfile, (weights, state)):
                check_output(path, input_files(self, restored=False))
        except FileError as error:  # Neither that file nor the training may be lost.
            names = (
                snapshot_paths(self.param, f"{self.iter}_{copy}") for copy in itertools.count(2)
            )
            weights, state = next(pair for pair in names if not any(map(os.path.lexists, pair)))
            warn(f"This snapshot is saved as {quote(weights)}. {error}")
        dropped = 0
        if self.param.lr_policy == "multistep":
            dropped = sum(drop < self.iter for drop in self._drops)
        elif self.param.lr_policy == "step":
            dropped = max(self.iter - 1, 0) // self.param.stepsize
        with uninterrupted():  # New weights must not be left beside an old state.
            transfer.save_weights(self._runner, weights, self.param.snapshot_diff)
            write_state(state, self.iter, weights, [one.view() for one in self._history], dropped)
            self._saved_at = self.iter
        for name, blobs in self.net.params.items():
            if not all(np.isfinite(blob.data).all() for blob in blobs):
                self._report_nan(f"Layer {quote(name)} has NaN or infinity in {quote(weights)}")
        self.reporter.saved(weights, state)
        return state

    def restore(self, path: FilePath) -> None:
        """Carry on from a .solverstate, and from the weights that it names."""
        state = read_state(path)
        if state.weights and not os.path.isfile(state.weights):
            raise FileError(
                f"{quote(path)} goes with the weights {quote(state.weights)}, which are neither "
                "there nor beside it under that name."
            )
        shapes = [shape for _, shape in self._updates.history]
        if len(state.history) != len(shapes):
            raise FileError(
                f"{quote(path)} has {len(state.history)} history blobs, but {self.param.type} "
                f"keeps {len(shapes)} for this net. It is from another net or type of solver."
            )
        for stored, shape in zip(state.history, shapes, strict=True):
            if not stored.fits(shape):
                raise FileError(
                    f"{quote(path)} has a history of shape {stored.values.shape} for a parameter "
                    f"of shape {shape}. It is from another net."
                )
        with uninterrupted():
            if state.weights:
                transfer.load_weights([self._runner], [state.weights])
            for stored, view in zip(state.history, self._history, strict=True):
                view.view()[...] = stored.values.reshape(view.tensor.dims())
            self._start_at(state.iteration, state.current_step)
            self._saved_at = state.iteration
            self._restored_files = [os.path.abspath(one) for one in (path, state.weights)]


def input_files(solver: Solver, restored: bool = True) -> Iterator[str | None]:
    """Yield the files that a solver started from: its own, its nets', their data and weights."""
    yield from solver._restored_files if restored else ()
    for net in (solver.net, *solver.test_nets):
        yield from (*net.runner.started_from, *source_files(net))


def get_solver(source: FilePath | SolverParameter) -> Solver:
    """Make the type of solver that a prototxt or a `SolverParameter` names."""
    return Solver(source)


class SGDSolver(Solver):
    """Gradient descent with momentum, whatever `type` the file names."""

    fixed_type = "SGD"


class NesterovSolver(Solver):
    """Nesterov's momentum, whatever `type` the file names."""

    fixed_type = "Nesterov"


class AdaGradSolver(Solver):
    """AdaGrad, whatever `type` the file names."""

    fixed_type = "AdaGrad"


class RMSPropSolver(Solver):
    """RMSProp, whatever `type` the file names."""

    fixed_type = "RMSProp"


class AdaDeltaSolver(Solver):
    """AdaDelta, whatever `type` the file names."""

    fixed_type = "AdaDelta"


class AdamSolver(Solver):
    """Adam, whatever `type` the file names."""

    fixed_type = "Adam"
