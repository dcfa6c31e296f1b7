"""The demo and the course on Python for Windows, under Wine: see tools/install-windows-python."""

import importlib
import os
import re
import subprocess
from contextlib import suppress

import pytest

pytestmark = [pytest.mark.spec("PKG-6"), pytest.mark.needs("wine"), pytest.mark.posix]


def in_a_console(*words, cwd):
    """Wine gives a program a real console if it is started on a terminal, and not in a pipe."""
    ours, theirs = importlib.import_module("pty").openpty()
    importlib.import_module("termios").tcsetwinsize(theirs, (50, 200))
    ends = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    process = subprocess.Popen(["windows-python", *words], cwd=cwd, start_new_session=True, **ends)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, suppress(OSError):  # OSError: it was closed
        while chunk := terminal.read(4096):
            shown += chunk
    spaced = re.sub(r"\x1b\[\d*C", " ", shown.decode(errors="replace"))  # a move to the right
    return process.wait(), re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", spaced)


def test_the_console_is_one_of_windows(tmp_path):
    program = "import sys; print(sys.platform, sys.stdout.isatty(), sys.stdout.buffer)"
    shown = in_a_console("-u", "-c", program, cwd=tmp_path)[1]
    assert "win32 True <_io._WindowsConsoleIO" in shown


def test_the_demo_learns(tmp_path):
    status, shown = in_a_console("-m", "minicaffe", "demo", cwd=tmp_path)
    assert status == 0, shown
    assert float(re.search(r"test accuracy: (0\.\d{3})", shown)[1]) >= 0.82


@pytest.mark.parametrize("name", ["build-workspace", "op-relu"])
def test_the_course_passes_a_right_answer_and_fails_a_blank_one(tmp_path, name):
    for flags, passes in [(["--solved"], True), ([], False)]:
        folder = tmp_path / f"我的 course {passes}"
        folder.mkdir()
        assert in_a_console("-m", "exercises", "start", *flags, cwd=folder)[0] == 0
        status, shown = in_a_console("-m", "exercises", "check", name, cwd=folder)
        assert (status == 0) == passes and "WinError" not in shown, shown
