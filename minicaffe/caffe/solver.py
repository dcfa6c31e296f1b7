"""Solver: the training loop. It tests, steps, reports and saves; operators do the arithmetic."""

import os
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import copy
from typing import Any, ClassVar

import numpy as np

from minicaffe.caffe import solver_files, transfer
from minicaffe.caffe.blob import HostView, views_kept_current
from minicaffe.caffe.compile.updates import RULES, Updates, check_settings, rate_drops
from minicaffe.caffe.files.weights import read_state, write_state
from minicaffe.caffe.mode import solver_device
from minicaffe.caffe.net import source_files
from minicaffe.caffe.runner import listed
from minicaffe.context import HOST, seed
from minicaffe.errors import FileError, MinicaffeError, NetError, printable, quote, warn
from minicaffe.formats.files import FilePath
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


class Solver:
    """Trains `net`, and scores `test_nets`, as a solver prototxt or a `SolverParameter` says."""

    fixed_type: ClassVar[str | None] = None

    def __init__(self, source: FilePath | SolverParameter) -> None:
        self.param = solver_files.load_settings(source)
        self.param.type = self.fixed_type or self.param.type
        check_settings(self.param)
        if self.param.snapshot:
            solver_files.check_snapshots(self.param)
        if self.param.random_seed >= 0:
            seed(self.param.random_seed)
        self.net, self.test_nets = solver_files.make_nets(self.param, solver_device(self.param))
        self.reporter, self.stopped = Reporter(), False

        self._runner = runner = self.net.runner
        self._losses_only = not runner.plan.force_backward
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
        self._start_at(0, 0)
        if self.param.weights:
            self.copy_from(",".join(self.param.weights))

    def _start_at(self, iteration: int, dropped: int) -> None:
        self._iteration, self._drops = iteration, rate_drops(self.param, iteration, dropped)
        self._saved_at = -1  # the iteration of the latest snapshot
        self._runner.store.FeedBlob(self._updates.iteration, np.array([iteration], np.int64))
        _, backward = self._runner.backward_pass(len(self.net.layers), self._losses_only, False)
        learned = {p.blob for p in self._runner.plan.parameters if p.spec.lr_mult != 0}
        self._learned = learned & backward.reached
        if not self._learned:
            raise NetError(
                "No gradient reaches any parameter, so this net cannot learn. It needs a loss, and "
                "below that a layer with weights whose lr_mult is not 0, with nothing between that "
                "stops gradients, such as Threshold, ArgMax or propagate_down: false."
            )
        self._update = self._runner.create(self._updates.operators(backward.reached, self._drops))
        self._find_rate = self._update.operators[0].Run
        self._find_rate()
        # The latest losses stay on the device until someone asks, so that a step need not wait.
        window = self.param.average_loss * self.param.iter_size
        self._losses: deque[Tensor[Any]] = deque(maxlen=window)
        self._in_use = copy(self.param)

    def _follow_settings(self) -> None:
        """Make the update again, if the program has changed `param` since."""
        if self.param.type != self._in_use.type:
            raise NetError("A solver cannot change its type. Make a new one, and load the weights.")
        if self.param != self._in_use:
            check_settings(self.param)
            losses = self._losses
            self._start_at(self.iter, sum(drop < self.iter for drop in self._drops))
            self._losses.extend(losses)

    def _check_start(self) -> None:
        """Refuse first values from which a net cannot learn, once that can be seen."""
        layers, blobs = self._runner.plan.layers, self._runner.blobs
        for layer in (x for x in layers if x.type == "BatchNorm" and x.repeatable):
            if not blobs[layer.parameters[2].blob].data.any():
                raise NetError(
                    f"Layer {quote(layer.name)} has no statistics to use. Load weights that have "
                    "them, or remove use_global_stats: true."
                )
        # A last layer of zeros learns. An earlier one may get no gradient, from a ReLU or more 0s.
        firsts = {x: x.parameters[0] for x in layers if x.parameters}
        learned = [x for x, w in firsts.items() if w.blob in self._learned and len(w.shape) > 1]
        stuck = [x for x in learned if self.iter and not blobs[firsts[x].blob].data.any()]
        if self.param.base_lr and stuck not in ([], learned[-1:]):
            raise NetError(
                f"After {self.iter} steps the weights of {listed(stuck)} are still all 0. Give "
                'a weight_filler { type: "xavier" }, or load weights.'
            )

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
        self._follow_settings()
        for net in self.test_nets:
            net.runner.require_weights(net.runner.plan.layers)
        for _ in range(count):
            if self.iter in (0, 10):
                self._check_start()
            may_test = self.iter > 0 or self.param.test_initialization
            if may_test and self._is_due(self.param.test_interval):
                self._test()
            if self.stopped:
                break
            display = self._is_due(self.param.display)
            with uninterrupted():
                self._take_step(display)
            if display:
                self._display(self.iter - 1)
            self.reporter.stepped(self)
            if self._is_due(self.param.snapshot):
                self._try_snapshot()
            if self.stopped:
                break

    def _take_step(self, display: bool) -> None:
        runner = self._runner
        with views_kept_current():
            for batch in range(self.param.iter_size):
                self._forward()
                # On a GPU, reading the loss would make every step wait for the device.
                if display or runner.context.device == HOST.device:
                    self._check_finite("the loss", self._losses[-1].to_numpy())
                runner.backward(runner.everything, self._losses_only, accumulate=batch > 0)
            self._update.Run()
            self._iteration += 1
            for frozen in (p for p in runner.plan.parameters if p.spec.lr_mult == 0):
                runner.blobs[frozen.blob].gradients.clear()

    def _check_finite(self, what: str, *arrays: Array) -> None:
        if not all(np.isfinite(array).all() for array in arrays):
            raise NetError(
                f"Training failed at iteration {self.iter}, with NaN or infinity in {what}. "
                "Lower base_lr or set clip_gradients, and check the data for NaN. "
                "minicaffe.observers.check_finite() finds the first operator that goes wrong."
            )

    def _check_weights(self) -> None:
        for name, blobs in self.net.params.items():
            self._check_finite(f"layer {quote(name)}", *(blob.data for blob in blobs))

    def solve(self, state_path: FilePath | None = None) -> None:
        """Train until `max_iter`, from a saved state if one is given, and save the result."""
        if not self.param.HasField("max_iter") or self.param.max_iter < 0:
            raise NetError("To train to the end, a solver needs a max_iter.")
        if state_path is not None:
            self.restore(state_path)
        if self.param.snapshot_after_train or self.param.snapshot:
            solver_files.check_snapshots(self.param, self.iter, self.net._weight_files)
        first, self._saved_at = self.iter, -1
        try:
            self.step(self.param.max_iter - self.iter)
        except Exception:  # A bad batch or a failing layer must not cost the steps before it.
            with suppress(MinicaffeError):
                if self.iter not in (first, self._saved_at):
                    self.snapshot()
            raise
        self._check_weights()
        due = self.iter > first and self._is_due(self.param.snapshot)
        if (self.param.snapshot_after_train or self.stopped or due) and self._saved_at != self.iter:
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
            if (count := self.param.test_iter[index]) > 0 and not self.stopped:
                scores = net.score(count, lambda done: self.stopped)
                if not self.stopped:
                    self.reporter.tested(self.iter, index, scores)

    def copy_from(self, paths: FilePath) -> None:
        """Load weights into the training and test nets. Commas separate several files."""
        files = [paths] if os.path.isfile(paths) else os.fspath(paths).split(",")
        transfer.load_weights([net.runner for net in [self.net, *self.test_nets]], files)
        self.net._weight_files += map(os.path.abspath, files)

    def snapshot(self) -> str:
        """Save the weights and the solver's state, and return the state's path.

        Other files of those names are moved into a folder. Weights that hold NaN are refused.
        """
        self._check_weights()
        weights, state = paths = solver_files.snapshot_paths(self.param, self.iter)
        dropped = 0
        if self.param.lr_policy == "multistep":
            dropped = sum(drop < self.iter for drop in self._drops)
        elif self.param.lr_policy == "step":
            dropped = max(self.iter - 1, 0) // self.param.stepsize
        with solver_files.drafts(paths) as drafts:
            transfer.save_weights(self._runner, drafts[0], self.param.snapshot_diff)
            history = [view.view() for view in self._history]
            write_state(drafts[1], self.iter, weights, history, dropped, self.param.type)
            solver_files.put_in_place(drafts, paths, self.param.snapshot_prefix)
        self._saved_at = self.iter
        self.reporter.saved(weights, state)
        return state

    def _try_snapshot(self) -> None:
        """Save on the way. A later snapshot may succeed, so a failure does not end the run."""
        try:
            if self._saved_at != self.iter:
                self.snapshot()
        except FileError as error:
            warn(f"{error} Training goes on.")

    def restore(self, path: FilePath) -> None:
        """Carry on from a .solverstate, and from the weights that it names."""
        state = read_state(path)
        if not os.path.isfile(state.weights):
            raise FileError(
                f"{quote(path)} goes with the weights {quote(state.weights)}, which are neither "
                "there nor beside it under that name."
            )
        if state.type in RULES and RULES[state.type] != RULES[self.param.type]:
            raise FileError(
                f"{quote(path)} has the history of {state.type}, which means nothing to "
                f"{self.param.type}. To change the type, start from its weights with --weights."
            )
        shapes = [view.tensor.dims() for view in self._history]
        fits = [stored.fits(shape) for stored, shape in zip(state.history, shapes, strict=False)]
        if len(state.history) != len(shapes) or not all(fits):
            raise FileError(
                f"{quote(path)} has {len(state.history)} history blobs, and {self.param.type} "
                f"keeps {len(shapes)} for this net. They differ in number or in shape, so it is "
                "from another net or type of solver."
            )
        with uninterrupted():
            transfer.load_weights([self._runner], [state.weights], whole=True)
            for stored, view in zip(state.history, self._history, strict=True):
                view.view()[...] = stored.values.reshape(view.tensor.dims())
            self._start_at(state.iteration, state.current_step)


def input_files(solver: Solver) -> Iterator[str | None]:
    """Yield the files that a solver's nets started from: their definitions, data and weights."""
    for net in (solver.net, *solver.test_nets):
        yield from (*net._weight_files, *source_files(net))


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
