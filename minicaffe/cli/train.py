"""`minicaffe train`: run a solver, and show how it is going."""

import argparse
import signal
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from minicaffe._support.kinds import prefixed_with_path
from minicaffe.caffe.solver import Reporter, Solver
from minicaffe.caffe.solver_files import load_settings
from minicaffe.cli import options
from minicaffe.cli.curves import Curves
from minicaffe.cli.progress import Progress
from minicaffe.errors import NetError, quote
from minicaffe.typemeta import Array

__all__: list[str] = []

SECONDS_BETWEEN_UPDATES = 0.2
POINTS_IN_A_CURVE = 500


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare Caffe's flags, and --plot."""
    parser.add_argument("--solver", required=True, metavar="FILE", help="the solver's .prototxt")
    start = parser.add_mutually_exclusive_group()
    start.add_argument(
        "--weights", metavar="FILE", help="fine-tune these; separate several with commas"
    )
    start.add_argument("--snapshot", metavar="FILE", help="resume from this .solverstate")
    parser.add_argument("--plot", metavar="FILE", help="draw the curves, as .png, .svg or .pdf")
    options.add_gpu(parser)
    options.add_state(parser)


def run(args: argparse.Namespace) -> None:
    """Train until the solver's max_iter, or until Ctrl-C."""
    if args.plot is not None and not args.plot.lower().endswith((".png", ".svg", ".pdf")):
        args.wrong_call(f"--plot {quote(args.plot)} must end in .png, .svg or .pdf")
    curves = Curves(args.plot) if args.plot else None
    solver = make_solver(args)

    first, start = solver.iter, time.perf_counter()
    with Progress("training", solver.param.max_iter, first) as bar, stop_on_ctrl_c(solver):
        bar.log(f"Training {quote(solver.net.name or args.solver)} from iteration {first}.")
        solver.reporter = Display(bar, curves)
        solver.solve()
    steps = f"{solver.iter - first:,} steps in {time.perf_counter() - start:.1f} s"
    print(f"Stopped after {steps}. Resume with --snapshot." if solver.stopped else f"Took {steps}.")
    if curves:
        curves.save()
        print(f"Wrote {quote(args.plot)}.")


def make_solver(args: argparse.Namespace) -> Solver:
    """Make the solver that the file describes, as the flags amend it."""
    settings = load_settings(args.solver)
    if args.weights is not None or args.snapshot is not None:
        settings.weights[:] = [] if args.weights is None else [args.weights]
    if args.level:
        settings.train_state.level = args.level
    settings.train_state.stage.extend(args.stage)
    with options.device(args.gpu), prefixed_with_path(args.solver, "", NetError):
        solver = Solver(settings)
    if args.snapshot is not None:
        solver.restore(args.snapshot)
    return solver


@contextmanager
def stop_on_ctrl_c(solver: Solver) -> Iterator[None]:
    """Let the first Ctrl-C finish the step and save a snapshot. A second interrupts at once."""

    def stop(*_: object) -> None:
        solver.stop()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    previous = signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


class Display(Reporter):
    """Passes what a solver reports to the progress bar and to the curves."""

    def __init__(self, bar: Progress, curves: Curves | None) -> None:
        self.bar, self.curves = bar, curves
        self._next_update = 0.0

    def stepped(self, solver: Solver) -> None:
        # Reading the loss waits for the device, so it is not done at every step.
        if self.bar.on_terminal and time.monotonic() >= self._next_update:
            self._next_update = time.monotonic() + SECONDS_BETWEEN_UPDATES
            self.bar.update(solver.iter, f"loss {solver.loss:<7.4f} rate {solver.rate:<8.3g}")
        if self.curves and solver.iter % max(solver.param.max_iter // POINTS_IN_A_CURVE, 1) == 0:
            self.curves.add("loss", "training", solver.iter - 1, solver.loss)

    def displayed(
        self, iteration: int, loss: float, rate: float, outputs: Mapping[str, Array]
    ) -> None:
        if not self.bar.on_terminal:
            parts = f" ({options.scores(outputs)})" if len(outputs) > 1 else ""
            self.bar.log(f"Iteration {iteration}: loss {loss:.6g}{parts}, rate {rate:.6g}")

    def tested(self, iteration: int, index: int, scores: Mapping[str, Array]) -> None:
        net = f"test net {index}" if index else "test"
        self.bar.log(f"Iteration {iteration}: {net} {options.scores(scores)}")
        for name, values in scores.items():
            if self.curves and values.size == 1:
                self.curves.add(name, net, iteration, values.item())

    def saved(self, weights_path: str, state_path: str) -> None:
        self.bar.log(f"Saved {quote(weights_path)} and {quote(state_path)}.")
