"""The two files that the last stages give a learner, and the solved ones on nvcc and on MPI."""

import os
import subprocess
import sys

import numpy as np
import pytest

from exercises.checking import stage_runner
from exercises.content.stages import MODERN, find_stage
from minicaffe.cuda import compiler
from minicaffe.errors import DeviceError
from spec_tests.devices.measuring import counted

RACE = """
__global__ void total(float* y) {
  y[0] += y[threadIdx.x];
}"""


@pytest.mark.gpu
@pytest.mark.spec("DEV-6")
@counted
@pytest.mark.parametrize(
    ("source", "message"),
    [
        (RACE, r"total at line 3: race on global memory.*\n   3 \| y\[0\] \+= y\[threadIdx.x\];"),
        (RACE.replace("+= y", "+= x"), r"(?s)line 3:\d+: error: .*\n   3 \| y\[0\] \+= x\["),
    ],
)
def test_a_fault_is_shown_with_its_line(driver, source, message):
    with pytest.raises(DeviceError, match=message):
        kernel = driver.SourceModule(source).get_function("total").prepare("P")
        kernel.prepared_call((1, 1), (2, 1, 1), driver.mem_alloc(8))


@pytest.mark.gpu
@pytest.mark.spec("DEV-6")
@counted
def test_a_copy_that_would_spoil_memory_is_refused(driver):
    memory, x = driver.mem_alloc(24), np.ones((2, 3), np.float32)
    with pytest.raises(TypeError, match="destination comes first"):
        driver.memcpy_dtoh(memory, x)
    with pytest.raises(ValueError, match="no gaps"):
        driver.memcpy_htod(memory, x.T)
    with pytest.raises(DeviceError, match="memcpy_htod was handed memory that is not the device's"):
        driver.memcpy_htod(8, x)
    with pytest.raises(DeviceError, match="out of bounds"):
        driver.memcpy_htod(memory, x.astype(np.float64))


@pytest.mark.needs("g++")
@pytest.mark.spec("DEV-6")
def test_on_a_card_a_stage_that_is_graded_by_bytes_is_not_checked(solved_folder, monkeypatch):
    stage = find_stage("modern-flash")
    with stage_runner.importing_from(solved_folder, stage):
        monkeypatch.setattr("driver.is_emulated", lambda: False)
    with pytest.raises(stage_runner.NotChecked, match="results are right on this card"):
        stage_runner.check(stage, solved_folder)


@pytest.mark.needs("nvcc")
@pytest.mark.spec("DEV-6")
def test_nvcc_compiles_the_solved_kernels_and_a_generated_one(gpu):
    formulas = ["fmax(v0, 0.0) * v1", "tanh(v2) + exp(v0) / sqrt(v1) - log(v1) + 1e-05"]
    source = gpu.KERNELS.read_text(encoding="utf-8") + gpu.cuda_source(2, formulas)
    cubin = compiler.compile_cubin(source, {}, "sm_90").read_bytes()
    assert all(name in cubin for name in [b"elementwise", b"reduce", b"attention", b"fused"])


@pytest.mark.spec("DEV-7")
def test_a_deadlock_names_each_rank_and_its_line(ranks):
    def wait_for(source):
        yield ranks.Receive(source)

    def program(rank, size):
        if rank == 0:
            yield ranks.Send(1, np.ones(2))
        if rank == 1:
            yield from wait_for(2)

    with pytest.raises(ranks.Deadlock) as caught:
        ranks.run(program, 3)
    sends, receives = program.__code__.co_firstlineno + 2, wait_for.__code__.co_firstlineno + 1
    assert str(caught.value).splitlines()[1:] == [
        f"  rank 0 waits at test_given.py:{sends} to send to rank 1",
        f"  rank 1 waits at test_given.py:{receives} to receive from rank 2",
        "  rank 2 has finished",
    ]


@pytest.mark.spec("DEV-7")
def test_ranks_share_neither_blobs_nor_arrays(fw, ranks):
    def program(rank, size):
        mine = np.full(3, rank, np.int16)
        fw.FeedBlob("x", mine)
        if rank:
            (yield ranks.Receive(0))[:] = 7
        else:
            yield ranks.Send(1, mine)
        return [*mine, *fw.FetchBlob("x")]

    outcomes = ranks.run(program, 2)
    assert outcomes == [ranks.Outcome([0] * 6, 6), ranks.Outcome([1] * 6, 0)]
    assert not fw.HasBlob("x")


@pytest.mark.spec("DEV-7")
@pytest.mark.parametrize("other", [0, -1, 2])
def test_a_message_must_go_to_another_rank(ranks, other):
    with pytest.raises(ValueError, match=f"Rank 0 of 2 cannot talk to rank {other}"):
        ranks.run(lambda rank, size: (yield ranks.Receive(other)), 2)


@pytest.mark.needs("mpi")
@pytest.mark.spec("DEV-7")
def test_the_same_file_trains_to_the_same_numbers_under_mpiexec(solved_folder):
    demo = [sys.executable, MODERN.solved / find_stage("modern-parallel").demo_file]
    settings = {"PYTHONPATH": str(solved_folder), "OMP_NUM_THREADS": "1"}
    settings |= dict.fromkeys(["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"], "1")
    simulated, real = (
        subprocess.check_output([*start, *demo], env=os.environ | settings, text=True, timeout=300)
        for start in ([], ["mpiexec", "--oversubscribe", "-n", "4"])
    )
    assert real.partition("After")[2] == simulated.partition("After")[2]
    # Only the simulation can try other numbers of ranks. 2 x 3 pieces of 30,000 bytes are due.
    assert real.partition("After")[0].split()[-4:] == ["ring", "4", "360,000", "180,000"]
