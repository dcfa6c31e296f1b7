"""MODEL-5: a Save that cannot finish leaves the earlier file whole, and the next one works."""

import os
import signal
import subprocess
import sys

import pytest

from minicaffe import workspace
from minicaffe.errors import FileError
from spec_tests.harness.running import feed, floats, refused
from spec_tests.shared.scenarios import load, save

pytestmark = pytest.mark.spec("MODEL-5", "FILE-4")


# A limit on a file's size stops the write partway: with an error, as a full disk does, or else
# with a signal that kills the process on the spot.
SAVE_PAST_A_LIMIT = """
import resource, signal, sys
import numpy as np
from minicaffe import core, errors, workspace

workspace.FeedBlob("x", np.ones(100_000, np.float32))
save = core.CreateOperator("Save", ["x"], [], db=sys.argv[1], db_type="minidb", absolute_path=1)
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
try:
    workspace.RunOperatorOnce(save)
except errors.FileError as error:
    print(error)
"""


@pytest.fixture
def checkpoint(impl, tmp_path):
    """A good file. After the test it must still be good, and saving over it must work."""
    path = tmp_path / "a checkpoint 检查点"
    workspace.FeedBlob("x", floats(1, 2))
    save(impl, path, ["x"])
    before = path.read_bytes()
    yield path
    assert path.read_bytes() == before
    workspace.FeedBlob("x", floats(3))
    save(impl, path, ["x"])
    workspace.ResetWorkspace()
    load(impl, path, ["x"])
    assert workspace.FetchBlob("x") == 3


def save_past_a_limit(path, handler):
    command = [sys.executable, "-B", "-c", SAVE_PAST_A_LIMIT, str(path), handler]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.posix
def test_a_full_disk_is_reported_and_leaves_nothing_behind(checkpoint):
    result = save_past_a_limit(checkpoint, "SIG_IGN")
    assert "Cannot write" in result.stdout, result.stderr
    assert checkpoint.name in result.stdout
    assert list(checkpoint.parent.iterdir()) == [checkpoint]


@pytest.mark.posix
def test_a_kill_in_the_middle_of_writing(checkpoint):
    assert save_past_a_limit(checkpoint, "SIG_DFL").returncode == -signal.SIGXFSZ


def test_a_blob_that_cannot_be_saved(impl, checkpoint):
    workspace.FeedBlob("x", floats(5))
    workspace.CreateBlob("unwritten")
    with refused('"unwritten"'):
        save(impl, checkpoint, ["x", "unwritten"])
    assert list(checkpoint.parent.iterdir()) == [checkpoint]


def test_a_folder_that_does_not_exist(impl, checkpoint):
    with refused("nowhere", error=FileError):
        save(impl, checkpoint.parent / "nowhere" / "db", ["x"])


@pytest.mark.posix
def test_a_pipe_or_a_device_is_not_replaced_by_a_file(impl, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    feed(impl, x=floats(1))
    with refused("pipe", "not an ordinary file"):
        save(impl, tmp_path / "pipe", ["x"])
    assert (tmp_path / "pipe").is_fifo()
