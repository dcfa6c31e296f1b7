"""Solver: the training loop. It tests, steps, reports and saves; operators do the arithmetic."""

import os
import sys
from collections import deque
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from minicaffe._support.arguments import make_op
from minicaffe._support.files import FilePath
from minicaffe.caffe import transfer
from minicaffe.caffe.blob import HostView, views_kept_current
from minicaffe.caffe.compile.updates import Updates, check_settings, rate_drops
from minicaffe.caffe.files.weights import read_state, write_state
from minicaffe.caffe.mode import solver_device
from minicaffe.caffe.solver_files import check_snapshot_folder, load_settings, make_nets
from minicaffe.context import seed
from minicaffe.errors import FileError, printable, quote
from minicaffe.proto.caffe_pb2 import SolverParameter
from minicaffe.tensor import Tensor
from minicaffe.typemeta import Array

__all__: list[str] = []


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
        _, backward = self._runner.backward_pass(len(self.net.layers), True, False)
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
            display = self._is_due(self.param.display)
            with views_kept_current():
                for batch in range(self.param.iter_size):
                    self._forward()
                    self._runner.backward(self._runner.everything, True, accumulate=batch > 0)
                self._update.Run()
                self._iteration += 1
            if display:
                self._display(self.iter - 1)
            self.reporter.stepped(self)
            if self._is_due(self.param.snapshot):
                self.snapshot()
            if self.stopped:
                break

    def solve(self, state_path: FilePath | None = None) -> None:
        """Train until `max_iter`, from a saved state if one is given, and save the result."""
        if self.param.snapshot_after_train:
            check_snapshot_folder(self.param)
        if state_path is not None:
            self.restore(state_path)
        self.step(self.param.max_iter - self.iter)
        saved_already = self.iter > 0 and self._is_due(self.param.snapshot)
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
        for index, net in enumerate(self.test_nets):
            if self.param.test_iter[index] > 0 and not self.stopped:
                self.reporter.tested(self.iter, index, net.score(self.param.test_iter[index]))

    def copy_from(self, paths: FilePath) -> None:
        """Load weights into the training and test nets. Commas separate several files."""
        files = [paths] if os.path.isfile(paths) else os.fspath(paths).split(",")
        with views_kept_current():
            transfer.load_weights([net.runner for net in [self.net, *self.test_nets]], files)

    def snapshot(self) -> str:
        """Save the weights and the solver's state, and return the state's path."""
        stem = f"{self.param.snapshot_prefix}_iter_{self.iter}"
        suffix = ".h5" if self.param.snapshot_format == SolverParameter.HDF5 else ""
        weights, state = f"{stem}.caffemodel{suffix}", f"{stem}.solverstate{suffix}"
        dropped = 0
        if self.param.lr_policy == "multistep":
            dropped = sum(drop < self.iter for drop in self._drops)
        elif self.param.lr_policy == "step":
            dropped = max(self.iter - 1, 0) // self.param.stepsize
        transfer.save_weights(self._runner, weights, self.param.snapshot_diff)
        write_state(state, self.iter, weights, [one.view() for one in self._history], dropped)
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
        with views_kept_current():
            if state.weights:
                transfer.load_weights([self._runner], [state.weights])
            for stored, view in zip(state.history, self._history, strict=True):
                view.context.Copy(stored.values.size, stored.values, view.tensor.data())
        self._start_at(state.iteration, state.current_step)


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
