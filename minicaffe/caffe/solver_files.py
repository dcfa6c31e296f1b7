"""What a SolverParameter says about files: which nets to make, and where snapshots go."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from minicaffe.caffe.files.prototxt import read_net, read_solver
from minicaffe.caffe.files.upgrade import upgrade_solver
from minicaffe.caffe.net import Net
from minicaffe.errors import FileError, NetError, quote
from minicaffe.formats.files import FilePath
from minicaffe.proto.caffe2_pb2 import DeviceOption
from minicaffe.proto.caffe_pb2 import TEST, TRAIN, NetParameter, NetState, SolverParameter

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


def check_snapshot_folder(solver: SolverParameter) -> None:
    """Find out now, and not after hours of training, that a snapshot cannot be written."""
    folder = os.path.dirname(solver.snapshot_prefix) or "."
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise FileError(
            f"The snapshot_prefix {quote(solver.snapshot_prefix)} needs the folder "
            f"{quote(os.path.abspath(folder))}, which does not exist or cannot be written."
        )


def snapshot_paths(solver: SolverParameter, label: object) -> tuple[str, str]:
    """Name the weights and the state of one iteration."""
    stem = f"{solver.snapshot_prefix}_iter_{label}"
    suffix = ".h5" if solver.snapshot_format == SolverParameter.HDF5 else ""
    return f"{stem}.caffemodel{suffix}", f"{stem}.solverstate{suffix}"


def snapshots_in_the_way(solver: SolverParameter, start: int) -> Iterator[str]:
    """Yield the files that exist, and that training from `start` to the end would replace."""
    names = os.listdir(os.path.dirname(solver.snapshot_prefix) or ".")
    for iteration in sorted({int(n) for n in re.findall(r"_iter_(\d+)\.", " ".join(names))}):
        due = solver.snapshot > 0 and iteration % solver.snapshot == 0
        last = solver.snapshot_after_train and iteration == solver.max_iter
        if start < iteration <= solver.max_iter and (due or last):
            yield from filter(os.path.exists, snapshot_paths(solver, iteration))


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

    def make(model: str | NetParameter, phase: int, override: NetState) -> Net:
        own = model.state if isinstance(model, NetParameter) else read_net(model).state
        for state in (own, override):
            phase = state.phase if state.HasField("phase") else phase
        level = override.level if override.HasField("level") else None
        return Net(model, phase, level, override.stage, device=device)

    net = make(model, TRAIN, solver.train_state)
    states = solver.test_state or [NetState()] * len(tests)
    test_nets = [make(test, TEST, state) for test, state in zip(tests, states, strict=True)]
    for test_net in test_nets:
        test_net.share_with(net)
    return net, test_nets
