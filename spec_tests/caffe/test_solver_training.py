"""Solvers: Caffe's curves, the order of events, snapshots, and what is refused."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from minicaffe import caffe
from minicaffe.caffe.files.weights import read_state, read_weights
from minicaffe.errors import FileError, MinicaffeError, MinicaffeWarning
from spec_tests.caffe.nets import RECORDED, assert_close, dense, make_solver, write_database
from spec_tests.recorded import caffe_cases
from spec_tests.recorded.caffe_cases import STEPS, inputs, layer

ANSWERS = caffe_cases.load_answers(RECORDED / "solvers.npz")
RESUMED = "Adam-multistep-0"
FORMATS = [("BINARYPROTO", ""), ("HDF5", ".h5")]
# The loss is the weight plus the bias, so each of the two falls by the rate in each step.
ONES = layer(
    "DummyData", "", "x", "dummy_data_param { shape {dim: 1 dim: 1} data_filler {value: 1} }"
)
SLOPE = ONES + dense("x", "y", 1, "loss_weight: 1", filler="value: 0")


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def digits(work):
    write_database(work / "digits", *caffe_cases.digits())


class Diary(caffe.Reporter):
    def __init__(self):
        self.events = []

    def displayed(self, iteration, loss, rate, outputs):
        self.events.append(("loss", iteration, round(loss, 4), round(rate, 4)))

    def tested(self, iteration, index, scores):
        self.events.append(("test", iteration, index, round(scores["y"].item(), 4)))

    def saved(self, weights_path, state_path):
        self.events.append(("saved", weights_path, state_path))


def diary_of(solver):
    solver.reporter = Diary()
    solver.solve()
    return solver.reporter.events


@pytest.mark.spec("SOLVER-1", "CAFFE-3")
@pytest.mark.parametrize("case", ANSWERS)
@pytest.mark.usefixtures("digits")
def test_training_follows_caffe(case, work):
    solver = caffe_cases.make_solver(caffe, case, work)
    assert_close(caffe_cases.run_solver(solver, STEPS), ANSWERS[case])


@pytest.mark.gpu
@pytest.mark.spec("SOLVER-1", "GPU-3")
@pytest.mark.parametrize("case", list(ANSWERS)[::5])
@pytest.mark.usefixtures("digits")
def test_training_on_the_gpu_follows_caffe(case, work):
    caffe.set_mode_gpu()
    solver = caffe_cases.make_solver(caffe, case, work)
    assert solver.net.runner.context.device_type == "CUDA"
    assert_close(caffe_cases.run_solver(solver, STEPS), ANSWERS[case])


@pytest.mark.spec("SOLVER-1", "SOLVER-2")
@pytest.mark.parametrize("iter_size", [1, 3])
def test_tests_reports_and_snapshots_come_in_caffes_order(iter_size):
    settings = "max_iter: 4 display: 2 test_iter: 3 test_interval: 4 snapshot: 3 average_loss: 2"
    assert diary_of(
        make_solver(SLOPE, f'{settings} iter_size: {iter_size} snapshot_prefix: "s"')
    ) == [
        ("test", 0, 0, 0),
        ("loss", 0, 0, 0.1),
        ("loss", 2, -0.3, 0.1),
        ("saved", "s_iter_3.caffemodel", "s_iter_3.solverstate"),
        ("saved", "s_iter_4.caffemodel", "s_iter_4.solverstate"),
        ("loss", 4, -0.7, 0.1),
        ("test", 4, 0, -0.8),
    ]


@pytest.mark.spec("SOLVER-1")
def test_the_default_reporter_prints_plain_lines(capsys):
    make_solver(SLOPE, "display: 1 test_iter: 1 test_interval: 9").step(2)
    assert capsys.readouterr().err.splitlines() == [
        "Iteration 0: test net 0: y 0",
        "Iteration 0: loss 0, rate 0.1",
        "Iteration 1: loss -0.2, rate 0.1",
    ]


@pytest.mark.spec("SOLVER-1", "CAFFE-2")
def test_each_test_net_has_its_own_state_and_its_score_is_a_mean():
    memory = "memory_data_param { batch_size: 1 channels: 1 height: 1 width: 1 }"
    net = layer("MemoryData", "", "x label", memory) + dense("x", "y", 1, filler="value: 1")
    net += layer("Power", "y", "y", "power_param { scale: 10 } include { stage: 'big' }")
    net += layer("Power", "y", "loss", "loss_weight: 1 include { phase: TRAIN }")
    settings = "test_iter: [2, 3] test_interval: 1 test_state {} test_state { stage: 'big' }"
    solver = make_solver(net, settings + " max_iter: 0 snapshot_after_train: false")
    for test_net in solver.test_nets:
        test_net.set_input_arrays(np.array([1.0, 2, 6]).reshape(3, 1, 1, 1), np.zeros(3))
    assert diary_of(solver) == [("test", 0, 0, 1.5), ("test", 0, 1, 30)]


@pytest.mark.spec("SOLVER-1")
def test_the_first_test_can_be_left_out():
    settings = "max_iter: 1 test_iter: 1 test_interval: 1 snapshot_after_train: false"
    solver = make_solver(SLOPE, settings + " test_initialization: false")
    assert diary_of(solver) == [("test", 1, 0, -0.2)]


@pytest.mark.spec("SOLVER-1", "CAFFE-4")
def test_a_random_seed_repeats_a_run():
    net = ONES + dense("x", "h", 30) + layer("Dropout", "h", "h", "loss_weight: 1")
    weights = []
    for seed in (1, 1, 2):
        solver = make_solver(net, f"random_seed: {seed}")
        solver.step(3)
        weights.append(solver.net.params["h"][0].data.tolist())
    assert weights[0] == weights[1] != weights[2]


@pytest.mark.spec("CAFFE-7", "CAFFE-8")
def test_step_trains_on_inputs_that_a_script_writes(work):
    net = inputs(x=[1, 1]) + dense("x", "y", 1, "loss_weight: 1", filler="value: 0")
    (work / "s.prototxt").write_text(
        f'net_param {{ {net} }} base_lr: 1 lr_policy: "fixed" type: "Adam"'
    )
    solver = caffe.SGDSolver("s.prototxt")
    weight = solver.net.params["y"][0].data
    for value in (2, 5):
        solver.net.blobs["x"].data[...] = value
        solver.step(1)
    assert (solver.iter, weight.item(), solver.loss) == (2, -7, -11)
    assert solver.snapshot() == "s_iter_2.solverstate"


@pytest.mark.spec("SOLVER-1")
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('type: "adam"', 'mean "Adam"'),
        ('lr_policy: ""', "lr_policy"),
        ('lr_policy: "step" gamma: 0.1', "stepsize"),
        ('lr_policy: "step" gamma: 0.1 stepsize: 0', "stepsize"),
        ('lr_policy: "step" stepsize: 5', "gamma"),
        ('lr_policy: "exp"', "gamma"),
        ('lr_policy: "inv" gamma: 0.1', "power"),
        ('lr_policy: "multistep" gamma: 0.1 stepsize: 5', "stepvalue"),
        ('lr_policy: "poly" power: 1', "max_iter"),
        ("base_lr: -0.1", "base_lr"),
        ("clip_gradients: 0", "clip_gradients"),
        ('regularization_type: "L3"', "L3"),
        ('type: "AdaGrad" momentum: 0.9', "momentum"),
        ('type: "RMSProp" rms_decay: 1', "rms_decay"),
        ("iter_size: 0", "iter_size"),
        ("average_loss: 0", "average_loss"),
        ('net: "other.prototxt"', "exactly one"),
        ("test_iter: 1", "test_interval"),
        ('test_net: "t.prototxt"', "test_iter"),
        ("test_iter: 1 test_state {} test_state {}", "test_state"),
        ('snapshot: 5 snapshot_prefix: "absent/s"', "absent"),
    ],
)
def test_a_bad_solver_is_refused(settings, cause):
    with pytest.raises(MinicaffeError, match=cause):
        make_solver(SLOPE, settings)


@pytest.mark.spec("SOLVER-2")
def test_solve_checks_its_folder_before_it_trains():
    solver = make_solver(SLOPE, 'max_iter: 5 snapshot_prefix: "absent/s"')
    with pytest.raises(FileError, match="absent"):
        solver.solve()
    assert solver.iter == 0


def second_half():
    """What the unbroken run left at its end. A test net's place in the data is another matter."""
    expected = {name: a for name, a in ANSWERS[RESUMED].items() if not name.startswith("test")}
    return {**expected, "curve": expected["curve"][STEPS // 2 :]}


def first_half(work, kind):
    solver = caffe_cases.make_solver(
        caffe, RESUMED, work, f'snapshot_prefix: "half" snapshot_format: {kind}'
    )
    solver.step(STEPS // 2)
    return solver.snapshot()


@pytest.mark.spec("SOLVER-2")
@pytest.mark.parametrize(("kind", "suffix"), FORMATS)
@pytest.mark.parametrize("writer", ["caffe", "minicaffe"])
@pytest.mark.usefixtures("digits")
def test_a_resumed_run_ends_where_caffes_unbroken_one_did(writer, kind, suffix, work):
    state = RECORDED / f"half_iter_6.solverstate{suffix}"
    if writer == "minicaffe":
        state = first_half(work, kind)
    solver = caffe_cases.make_solver(caffe, RESUMED, work)
    solver.restore(state)
    assert solver.iter == STEPS // 2
    found = caffe_cases.run_solver(solver, STEPS // 2)
    assert_close({name: found[name] for name in second_half()}, second_half())


@pytest.mark.spec("SOLVER-2")
@pytest.mark.usefixtures("digits")
def test_our_snapshot_holds_what_caffes_does(work):
    ours = read_state(first_half(work, "BINARYPROTO"))
    theirs = read_state(RECORDED / "half_iter_6.solverstate")
    assert (ours.iteration, ours.current_step) == (theirs.iteration, theirs.current_step) == (6, 2)
    assert [blob.values.shape for blob in ours.history] == [b.values.shape for b in theirs.history]
    files = [read_weights(path) for path in (ours.weights, RECORDED / "half_iter_6.caffemodel")]
    assert_close(
        *(
            {(one.name, i): b.values for one in file for i, b in enumerate(one.blobs)}
            for file in files
        )
    )


RESUME_IN_CAFFE = """
import sys, pathlib, caffe, caffe_cases as cases
solver = cases.make_solver(caffe, sys.argv[1], pathlib.Path("."))
solver.restore(sys.argv[2])
cases.save_answers("resumed.npz", {"run": cases.run_solver(solver, cases.STEPS // 2)})
"""


@pytest.mark.needs("caffe")
@pytest.mark.spec("SOLVER-2")
@pytest.mark.parametrize(("kind", "suffix"), FORMATS)
@pytest.mark.usefixtures("digits")
def test_real_caffe_scores_and_resumes_our_snapshot(kind, suffix, work):
    state, weights = first_half(work, kind), f"half_iter_6.caffemodel{suffix}"
    shutil.copy(caffe_cases.__file__, work)
    subprocess.run(["caffe-python", "-c", RESUME_IN_CAFFE, RESUMED, state], check=True)
    found = caffe_cases.load_answers(work / "resumed.npz")["run"]
    assert_close({name: found[name] for name in second_half()}, second_half())

    command = ["caffe", "test", "-model", "train.prototxt", "-weights", weights, "-iterations", "3"]
    log = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    ours = caffe.Net("train.prototxt", weights, caffe.TEST).score(3)
    for name in ("accuracy", "loss"):
        theirs = float(log.split(f"] {name} = ")[-1].split()[0])
        assert ours[name] == pytest.approx(theirs, rel=1e-4)


@pytest.mark.spec("SOLVER-2", "FILE-2")
@pytest.mark.parametrize(
    ("net", "settings", "name", "cause"),
    [
        (SLOPE, 'type: "Adam"', "solverstate", "history of SGD.*Adam"),
        (ONES + dense("x", "y", 3, "loss_weight: 1", "value: 0"), "", "solverstate", "another net"),
        (SLOPE, "", "caffemodel", "weights"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(net, settings, name, cause):
    diary_of(make_solver(SLOPE, 'max_iter: 2 snapshot_prefix: "s"'))
    solver = make_solver(net, settings)
    with pytest.raises(FileError, match=cause):
        solver.restore(f"s_iter_2.{name}")
    assert solver.iter == 0 and not solver.net.params["y"][0].data.any()


@pytest.mark.spec("SOLVER-2")
def test_a_state_whose_weights_are_gone_says_so(work):
    solver = make_solver(SLOPE, 'snapshot_prefix: "s"')
    state = solver.snapshot()
    (work / "s_iter_0.caffemodel").unlink()
    with pytest.raises(FileError, match=r"s_iter_0.solverstate.*s_iter_0.caffemodel.*beside"):
        solver.restore(state)


@pytest.mark.spec("SOLVER-2")
def test_snapshot_diff_saves_the_last_update():
    solver = make_solver(SLOPE, 'snapshot_prefix: "s" snapshot_diff: true')
    solver.step(1)
    solver.snapshot()
    with open("s_iter_1.caffemodel", "rb") as file:
        saved = caffe.proto.caffe_pb2.NetParameter.FromString(file.read())
    assert list(saved.layer[1].blobs[0].diff) == pytest.approx([0.1])


@pytest.mark.spec("SOLVER-2", "FILE-4")
def test_stop_ends_solve_with_a_snapshot_that_solve_resumes_from():
    class Impatient(Diary):
        def stepped(self, solver):
            if solver.iter == 3:
                solver.stop()

    settings = 'max_iter: 5 snapshot_prefix: "s" snapshot_after_train: false'
    solver = make_solver(SLOPE, settings)
    solver.reporter = Impatient()
    solver.solve()
    assert solver.stopped and solver.iter == 3
    resumed = make_solver(SLOPE, settings)
    resumed.solve("s_iter_3.solverstate")
    assert resumed.net.params["y"][0].data.item() == pytest.approx(-0.5)


@pytest.mark.spec("SOLVER-2")
def test_resuming_a_finished_run_moves_nothing_aside():
    settings = 'max_iter: 2 snapshot: 2 snapshot_prefix: "s"'
    diary_of(make_solver(SLOPE, settings))
    resumed = make_solver(SLOPE, settings)
    resumed.restore("s_iter_2.solverstate")
    diary_of(resumed)
    assert sorted(path.stem for path in Path().iterdir()) == ["s_iter_2"] * 2


@pytest.mark.spec("SOLVER-2")
def test_the_weights_field_loads_weights_into_every_net():
    diary_of(make_solver(SLOPE, 'max_iter: 2 snapshot_prefix: "s"'))
    solver = make_solver(SLOPE, 'weights: "s_iter_2.caffemodel" test_iter: 1 test_interval: 1')
    assert solver.iter == 0
    assert solver.test_nets[0].forward()["y"].item() == pytest.approx(-0.4)


@pytest.mark.spec("SOLVER-3")
def test_a_solver_that_asks_for_a_missing_gpu_trains_on_the_cpu():
    program = (
        "import sys; sys.modules['pycuda'] = None\n"
        "from spec_tests.caffe.test_solver_training import SLOPE, make_solver\n"
        "solver = make_solver(SLOPE, 'solver_mode: GPU'); solver.step(2); print(solver.loss)"
    )
    root = caffe_cases.__file__.split("spec_tests")[0]
    run = subprocess.run(
        [sys.executable, "-c", program],
        cwd=root,
        env={},
        capture_output=True,
        text=True,
        check=True,
    )
    assert float(run.stdout) == pytest.approx(-0.2)
    assert MinicaffeWarning.__name__ in run.stderr and "trains on the CPU" in run.stderr


@pytest.mark.gpu
@pytest.mark.spec("SOLVER-3")
def test_solver_mode_gpu_uses_the_gpu_unless_the_caller_chose_the_cpu():
    assert make_solver(SLOPE, "solver_mode: GPU").net.runner.context.device_type == "CUDA"
    caffe.set_mode_cpu()
    assert make_solver(SLOPE, "solver_mode: GPU").net.runner.context.device_type == "CPU"
