"""The command that checks a card. Its real steps take minutes, so here it is given others."""

import runpy
import subprocess
import sys
from types import SimpleNamespace

import pytest

from spec_tests.harness.requirements import ROOT

pytestmark = pytest.mark.spec("GPU-10")


@pytest.fixture(scope="module")
def tool():
    return SimpleNamespace(**runpy.run_path(str(ROOT / "tools" / "check_gpu.py")))


@pytest.mark.posix
def test_every_step_runs_and_has_a_row_whatever_happens_to_the_others(tool, tmp_path):
    left_out = "not run, since lmdb is not installed: test_a.py"
    good = tool.Step("good", ["sh", "-c", f"echo '{left_out}'; echo '3 passed | more'"])
    steps = [
        [tool.Step("bad", ["sh", "-c", "echo why >&2; exit 3"]), tool.Step("absent", ["./none"])],
        [tool.Step("endless", ["sleep", "600"], seconds=0.05)],
        [good],
    ]
    assert not tool.check("A card", steps, 2, tmp_path / "report.md")
    lines = (tmp_path / "report.md").read_text().splitlines()
    assert lines[0] == "# A card: 4 of 4 steps"
    assert [(row[0], row[1], row[-1]) for row in (x[2:-2].split(" | ") for x in lines[4:8])] == [
        ("bad", "FAILED", "why"),
        ("absent", "FAILED", "./none could not be started: No such file or directory."),
        ("endless", "OUT OF TIME", ""),
        ("good", "passed", r"3 passed \| more"),
    ]
    assert f"- Tests were {left_out}" in lines
    assert tool.check("A card", [[good]], 1, tmp_path / "report.md")


def test_the_sanitizer_can_fail_and_sees_neither_the_pool_nor_a_full_card(tool, tmp_path):
    commands = [step.command for steps in tool.rounds(False, tmp_path) for step in steps]
    sanitized = [command for command in commands if command[0] == "compute-sanitizer"]
    assert {command[2] for command in sanitized} == {"memcheck", "racecheck"}
    for command in sanitized:
        assert {"--error-exitcode", "--no-pool", f"not {tool.FILLS_THE_CARD}"} <= {*command}


@pytest.mark.parametrize(("package", "status"), [("lmdb", 0), ("lmbd", 2)])
def test_only_an_optional_package_may_be_missing(tmp_path, package, status):
    (tmp_path / "folder").mkdir()
    absent = f"raise ModuleNotFoundError(name={package!r})"
    for name in ("test_needy.py", "folder/conftest.py"):
        (tmp_path / name).write_text(absent)
    for name in ("test_fine.py", "folder/test_inside.py"):
        (tmp_path / name).write_text("def test(): pass")
    options = ["-q", "-p", "spec_tests.harness.optional", "-p", "no:hypothesispytest"]
    command = [sys.executable, "-m", "pytest", *options, "--rootdir", tmp_path, tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == status, done.stdout
    if status == 0:
        assert "not run, since lmdb is not installed: folder, test_needy.py" in done.stdout
        assert done.stdout.splitlines()[-1].startswith("1 passed in")
