"""Record every answer afresh from real Caffe and Caffe2, and compare with the committed ones.

Each spec_tests/recorded/record_*.py runs on its original and writes to a temporary folder. The
exit status is 1 if a script fails or records nothing, or if an answer differs.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[1]
RECORDED = ROOT / "spec_tests" / "recorded"
# Where a script's answers are committed, if not beside it.
KEPT_IN = {"record_caffe2_names.py": ROOT / "minicaffe"}
IMPORTS_CAFFE2 = re.compile(r"^(from|import) caffe2\b", re.MULTILINE)


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """Return what a file holds. Archives carry dates, so they are compared by their arrays."""
    if path.suffix == ".npy":
        return {"": np.load(path)}
    if path.suffix == ".npz":
        with np.load(path) as archive:
            return dict(archive)
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            names: list[str] = []
            file.visit(names.append)
            return {n: np.array(file[n]) for n in names if isinstance(file[n], h5py.Dataset)}
    return {"": np.frombuffer(path.read_bytes(), np.uint8)}


def same_array(old: NDArray[Any], new: NDArray[Any]) -> bool:
    """Floats may differ in their last digits, as BLAS picks its kernels by processor."""
    if (old.shape, old.dtype) != (new.shape, new.dtype):
        return False
    if old.dtype.kind == "f":
        return np.allclose(old, new, rtol=1e-5, atol=1e-6, equal_nan=True)
    return np.array_equal(old, new)


def same_file(committed: Path, fresh: Path) -> bool:
    if not committed.is_file():
        return False
    old, new = read_arrays(committed), read_arrays(fresh)
    return old.keys() == new.keys() and all(same_array(old[key], new[key]) for key in old)


def check(script: Path, programs: Path, zoo: Path | None) -> bool:
    """Run one recording script, print what came of it, and return whether all is unchanged."""
    python = "caffe2-python" if IMPORTS_CAFFE2.search(script.read_text("utf-8")) else "caffe-python"
    environment = {**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    # Snapshots are compared byte for byte, so BLAS must round alike on every processor with AVX2.
    environment.setdefault("OPENBLAS_CORETYPE", "Haswell")
    if zoo is not None:
        environment["ZOO"] = str(zoo.resolve())
    with tempfile.TemporaryDirectory() as folder:
        command = [str(programs / python), str(script), folder]
        result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True)
        if result.returncode != 0:
            print(f"{script.name} failed:\n{result.stderr.decode(errors='replace')[-2000:]}")
            return False
        files = sorted(p.relative_to(folder) for p in Path(folder).rglob("*") if p.is_file())
        kept_in = KEPT_IN.get(script.name, RECORDED)
        changed = [name for name in files if not same_file(kept_in / name, Path(folder) / name)]
    print(f"{script.name}: {len(files)} files recorded, {len(changed)} changed")
    for name in changed:
        print(f"  {name}")
    return bool(files) and not changed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("originals", type=Path, help="the folder that install-originals filled")
    parser.add_argument("--zoo", type=Path, help="published models, to record their answers too")
    args = parser.parse_args()
    programs = args.originals.resolve() / "bin"
    if not (programs / "caffe2-python").is_file():
        parser.error(f"run tools/install-originals {args.originals} first")
    results = [check(script, programs, args.zoo) for script in sorted(RECORDED.glob("record_*.py"))]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
