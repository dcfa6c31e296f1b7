"""What a SolverParameter says about files: which nets to make, and where snapshots go."""

import filecmp
import itertools
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from minicaffe.caffe.files.prototxt import read_net, read_solver
from minicaffe.caffe.files.upgrade import upgrade_solver
from minicaffe.caffe.net import Net
from minicaffe.errors import FileError, NetError, quote, warn
from minicaffe.formats.files import FilePath, same_file
from minicaffe.interrupts import uninterrupted
from minicaffe.proto.caffe2_pb2 import DeviceOption
from minicaffe.proto.caffe_pb2 import TEST, TRAIN, NetParameter, NetState, Phase, SolverParameter

NET_FIELDS = ("net", "net_param", "train_net", "train_net_param")


def load_settings(source: FilePath | SolverParameter) -> SolverParameter:
    """Return a solver's own copy of its settings. Snapshots are named after its file by default."""
    if isinstance(source, SolverParameter):
        return upgrade_solver(source)
    solver = read_solver(source)
    if not solver.HasField("snapshot_prefix"):
        solver.snapshot_prefix = os.path.splitext(source)[0]
    elif os.path.isdir(solver.snapshot_prefix):
        solver.snapshot_prefix = os.path.join(solver.snapshot_prefix, Path(source).stem)
    return solver


def snapshot_paths(solver: SolverParameter, iteration: int) -> tuple[str, str]:
    """Name the weights and the state of one iteration."""
    stem = f"{solver.snapshot_prefix}_iter_{iteration}"
    suffix = ".h5" if solver.snapshot_format == SolverParameter.HDF5 else ""
    return f"{stem}.caffemodel{suffix}", f"{stem}.solverstate{suffix}"


def check_snapshots(solver: SolverParameter, start: int = 0, inputs: Iterable[str] = ()) -> None:
    """Find out now, and not after hours of training, that a snapshot cannot be written.

    Nor may one push aside the `inputs` that training began with, which its command names.
    """
    with drafts(snapshot_paths(solver, solver.max_iter)) as (_, state):
        state.write_bytes(b"trial")
    for path in inputs:
        for step in map(int, re.findall(r"_iter_(\d+)", os.path.realpath(path))):
            due = step == solver.max_iter or (solver.snapshot > 0 and step % solver.snapshot == 0)
            weights = snapshot_paths(solver, step)[0]
            if due and start < step <= solver.max_iter and same_file(path, weights):
                raise FileError(f"{quote(weights)} is also an input. Use another snapshot_prefix.")


@contextmanager
def drafts(paths: tuple[str, str]) -> Iterator[list[Path]]:
    """Give a place for each file of a snapshot, under its own name in a hidden folder."""
    try:
        with TemporaryDirectory(".partial", ".", Path(paths[0]).parent) as folder:
            yield [Path(folder, os.path.basename(path)) for path in paths]
    except (OSError, FileError) as error:
        cause = getattr(error.__cause__ or error, "strerror", None) or error
        raise FileError(f"Cannot write {quote(paths[0])} and its state: {cause}.") from error


def put_in_place(written: list[Path], paths: tuple[str, str], prefix: str) -> None:
    """Rename a snapshot's two files. Others of those names are first moved into a folder."""
    with _alone(f"{paths[0]}.lock"), uninterrupted():
        old = [Path(path) for path in paths if os.path.lexists(path)]
        with suppress(OSError):
            if all(filecmp.cmp(*pair, shallow=False) for pair in zip(written, paths, strict=True)):
                return
        if old:
            folders = (Path(f"{prefix}_earlier_{number}") for number in itertools.count(1))
            aside = next(x for x in folders if not any(os.path.lexists(x / p.name) for p in old))
            aside.mkdir(exist_ok=True)
        # A state leaves first and comes last, so that no kill puts one beside other weights.
        for path in reversed(old):
            path.rename(aside / path.name)
        for draft, name in zip(written, paths, strict=True):
            draft.rename(name)
    if old:
        warn(f"An earlier {quote(old[0].name)} was in the way, and is now in {quote(aside)}.")


@contextmanager
def _alone(lock: str) -> Iterator[None]:
    """Wait for any other run that is in this block. After 5 seconds, that run has been killed."""
    for _ in range(500):
        with suppress(FileExistsError, PermissionError):  # the second on Windows
            os.mkdir(lock)
            break
        time.sleep(0.01)
    try:
        yield
    finally:
        with suppress(OSError):
            os.rmdir(lock)


def make_nets(solver: SolverParameter, device: DeviceOption) -> tuple[Net, list[Net]]:
    """Make the training net, and the test nets that share its weights."""
    given = [field.name for field, _ in solver.ListFields() if field.name in NET_FIELDS]
    if len(given) != 1:
        raise NetError(f"A solver needs exactly one of these: {', '.join(NET_FIELDS)}.")
    model = getattr(solver, given[0])
    tests: list[str | NetParameter] = [*solver.test_net_param, *solver.test_net]
    if given[0] in ("net", "net_param"):  # One net for both phases serves every other test_iter.
        tests += [model] * (len(solver.test_iter) - len(tests))
    if len(solver.test_iter) != len(tests):
        raise NetError(f"The solver has {len(tests)} test net(s), and needs a test_iter for each.")
    if len(solver.test_state) not in (0, len(tests)):
        raise NetError(f"The solver needs a test_state for each of {len(tests)} nets, or none.")
    if tests and solver.test_interval < 1:
        raise NetError("A solver with a test net needs a test_interval of at least 1.")

    def make(model: str | NetParameter, phase: Phase.ValueType, override: NetState) -> Net:
        own = model.state if isinstance(model, NetParameter) else read_net(model).state
        state = NetState(phase=phase)
        state.MergeFrom(own)
        state.MergeFrom(override)
        return Net(model, state.phase, state.level, override.stage, device=device)

    net = make(model, TRAIN, solver.train_state)
    states = solver.test_state or [NetState()] * len(tests)
    test_nets = [make(test, TEST, state) for test, state in zip(tests, states, strict=True)]
    for test_net in test_nets:
        test_net.share_with(net)
    return net, test_nets
