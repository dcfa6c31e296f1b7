import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "data_parallel.py"
# Open MPI: allow a container's root user and a single core, and talk through shared memory only.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_btl": "^tcp,openib",
}


def losses(processes):
    command = ["mpiexec", "-n", str(processes), sys.executable, EXAMPLE, "--steps", "12"]
    output = subprocess.check_output(command, env=os.environ | OPEN_MPI, text=True, timeout=300)
    return [float(line.split()[-1]) for line in output.splitlines()]


@pytest.mark.spec("SPEED-5")
@pytest.mark.needs("mpi")
def test_two_processes_follow_one_with_twice_the_batch():
    one, two = losses(1), losses(2)
    assert len(one) == 12
    assert one[-1] < 0.9 * one[0]
    np.testing.assert_allclose(two, one, rtol=2e-4)
