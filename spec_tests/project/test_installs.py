"""Build the package, install it as a user would, and run it outside the checkout."""

import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
VERSIONS = [line.split()[-1] for line in PROJECT["classifiers"] if re.search(r":: 3\.\d+$", line)]
LOWEST = [requirement.replace(">=", "==") for requirement in PROJECT["dependencies"]]

pytestmark = [pytest.mark.spec("PKG-1"), pytest.mark.needs("slow")]


def run(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """The sdist, and the wheel that was built from it."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    return {"sdist": next(folder.glob("*.tar.gz")), "wheel": next(folder.glob("*.whl"))}


def check_install(python, tmp_path, *requirements):
    run(python, "-m", "venv", tmp_path / "venv")
    programs, empty = tmp_path / "venv" / "bin", tmp_path / "empty"
    empty.mkdir()
    run(programs / "pip", "install", *requirements)
    last_line = run(programs / "minicaffe", "demo", cwd=empty).splitlines()[-1]
    assert float(re.fullmatch(r"test accuracy: (0\.\d{3})", last_line)[1]) >= 0.82
    run(programs / "python", "-c", "from minicaffe import caffe, cuda", cwd=empty)
    assert not list(empty.iterdir())


def test_the_wheel_holds_the_package_and_nothing_else(dist):
    names = set(zipfile.ZipFile(dist["wheel"]).namelist())
    files = [path for path in (ROOT / "minicaffe").rglob("*") if path.is_file()]
    source = {path.relative_to(ROOT).as_posix() for path in files if path.suffix != ".pyc"}
    assert {name for name in names if ".dist-info/" not in name} == source
    assert {".cu", ".proto", ".pyi", ".typed", ".npz"} <= {Path(name).suffix for name in names}


def test_from_the_sdist(dist, tmp_path):
    check_install(sys.executable, tmp_path, dist["sdist"])


def test_from_a_git_url(tmp_path):
    check_install(sys.executable, tmp_path, f"git+{ROOT.as_uri()}")


@pytest.mark.needs("micromamba")
@pytest.mark.parametrize(
    ("version", "pins"), [(VERSIONS[0], LOWEST), (VERSIONS[-1], [])], ids=["oldest", "newest"]
)
def test_from_the_wheel(dist, tmp_path, version, pins):
    prefix = tmp_path / "python"
    run("micromamba", "create", "-y", "-q", "-c", "conda-forge", "-p", prefix, f"python={version}")
    check_install(prefix / "bin" / "python", tmp_path, dist["wheel"], *pins)
