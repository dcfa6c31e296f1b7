"""`minicaffe train`: run a solver, and show how it is going."""

import argparse
import signal
import sys
import time
from collections.abc import Mapping
from contextlib import suppress

from minicaffe.caffe.solver import Reporter, Solver, input_files
from minicaffe.caffe.solver_files import load_settings
from minicaffe.cli import options
from minicaffe.cli.curves import Curves
from minicaffe.cli.progress import Progress
from minicaffe.errors import NetError, quote
from minicaffe.formats.files import check_output
from minicaffe.formats.kinds import prefixed_with_path
from minicaffe.interrupts import handling, named
from minicaffe.typemeta import Array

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
    for name, default in [("sigint", "stop"), ("sighup", "snapshot")]:
        parser.add_argument(
            f"--{name}_effect",
            choices=["stop", "snapshot", "none"],
            default=default,
            help=f"what {name.upper()} does; by default {default}. To stop saves a snapshot too",
        )
    options.add_gpu(parser)
    options.add_state(parser)


def run(args: argparse.Namespace) -> None:
    """Train until the solver's max_iter, or until a signal says to stop."""
    if args.plot is not None and not args.plot.lower().endswith((".png", ".svg", ".pdf")):
        args.wrong_call(f"--plot {quote(args.plot)} must end in .png, .svg or .pdf")
    curves = Curves(args.plot) if args.plot else None
    solver = make_solver(args)
    if args.plot:
        check_output(args.plot, [args.solver, *input_files(solver)])

    effects = dict.fromkeys(named("SIGTERM", "SIGBREAK"), "stop")
    effects |= dict.fromkeys(named("SIGHUP"), args.sighup_effect)
    effects[signal.SIGINT] = args.sigint_effect
    first, start = solver.iter, time.perf_counter()
    bar = Progress("training", solver.param.max_iter, first)
    solver.reporter = display = Display(solver, effects, bar, curves)
    with handling(effects, display.signalled), bar:
        bar.log(f"Training {quote(solver.net.name or args.solver)} from iteration {first}.")
        try:
            solver.solve()
        finally:  # The curves of a run that failed may show why.
            if curves:
                curves.save()
                bar.log(f"Wrote {quote(args.plot)}.")
    steps = f"{solver.iter - first:,} steps in {time.perf_counter() - start:.1f} s"
    ending = f"Stopped after {steps}. Resume with --snapshot" if solver.stopped else f"Took {steps}"
    bar.log(f"{ending}.")
    if bar.output_error:
        with suppress(OSError):
            print(f"{display.last_saved} {ending}.", file=sys.stderr)
        if not display.signals:
            raise bar.output_error


def make_solver(args: argparse.Namespace) -> Solver:
    """Make the solver that the file describes, as the flags amend it."""
    settings = load_settings(args.solver)
    if args.weights is not None or args.snapshot is not None:
        settings.weights[:] = [] if args.weights is None else [args.weights]
    if args.level is not None:
        settings.train_state.level = args.level
    settings.train_state.stage.extend(args.stage)
    if args.gpu is not None:
        settings.solver_mode, settings.device_id = settings.GPU, options.device(args.gpu).device_id
    with prefixed_with_path(args.solver, "", NetError):
        solver = Solver(settings)
    for net in (solver.net, *solver.test_nets):
        options.require_data(net, args.solver)
    if args.snapshot is not None:
        solver.restore(args.snapshot)
    return solver


class Display(Reporter):
    """Passes what a solver reports to the progress bar and the curves, and acts on signals."""

    def __init__(
        self, solver: Solver, effects: Mapping[int, str], bar: Progress, curves: Curves | None
    ) -> None:
        self.solver, self.effects, self.bar, self.curves = solver, effects, bar, curves
        self.signals: list[int] = []
        self.last_saved, self._wanted, self._next_update = "", set[str](), 0.0

    def signalled(self, number: int, frame: object) -> None:
        """Note what to do when the running step is over. A second Ctrl-C interrupts at once."""
        if self.effects[number] == "stop":
            if number == signal.SIGINT and number in self.signals:
                raise KeyboardInterrupt
            self.solver.stop()
        self.signals.append(number)
        self._wanted.add(self.effects[number])

    def stepped(self, solver: Solver) -> None:
        # With no signal to explain it, a closed pipe means that a reader such as `head` is done.
        if "stop" in self._wanted or (self.bar.output_error and not self.signals):
            solver.stop()
        elif "snapshot" in self._wanted:
            self._wanted.remove("snapshot")
            solver._try_snapshot()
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
        self.last_saved = f"Saved {quote(weights_path)} and {quote(state_path)}."
        self.bar.log(self.last_saved)
