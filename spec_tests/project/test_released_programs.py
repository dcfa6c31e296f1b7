"""The programs that the documentation of release cc1aed7 showed still run, unchanged.

`stored_programs/printed` has what each printed then. A program has no file there if it prints the
wording of an error, the names of inner functions, or digits that depend on the processor.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.spec("PKG-3")
STORED = Path(__file__).with_name("stored_programs")
NEEDS = {"cuda_kernels": ["g++"], "cuda_net": ["g++"], "data_parallel": ["mpi"]}
ARGUMENTS = {"data_parallel": ["--steps", "2"]}
QUICK = {"builder_fan_out", "prototxt_translate"}


def case(name):
    needs = NEEDS.get(name, []) + ["slow"] * (name not in QUICK)
    return pytest.param(name, marks=pytest.mark.needs(*needs))


@pytest.mark.parametrize("name", [case(path.stem) for path in sorted(STORED.glob("*.py"))])
def test_a_released_program_runs(name, tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "programs")
    done = subprocess.run(
        [sys.executable, f"{name}.py", *ARGUMENTS.get(name, [])],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(STORED.parents[2]), "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert done.returncode == 0 and done.stdout, done.stderr
    recorded = STORED / "printed" / f"{name}.txt"
    if recorded.exists():
        assert done.stdout == recorded.read_text(encoding="utf-8")
