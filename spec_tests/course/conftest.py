"""A course folder to work in, and the command line to work on it."""

import shutil

import pytest

from exercises.cli import main
from exercises.content.chapters import find_exercise
from exercises.folder import starters
from exercises.folder.files import Folder


class Course:
    """`course("check", "math")` runs a command, and returns its exit status and all it printed."""

    def __init__(self, path, capsys):
        self.path, self._capsys = path, capsys

    def __call__(self, *words):
        status = main([*words, "--dir", str(self.path)])
        return status, "".join(self._capsys.readouterr())

    def file(self, name):
        return Folder(self.path).file(find_exercise(name))

    def write(self, name, text):
        self.file(name).write_text(text, encoding="utf-8")

    def solve(self, name):
        self.write(name, starters.solution(find_exercise(name)))

    def answer(self, name, body, before=""):
        """Put a body in place of the starter's first blank, and some lines above the starter."""
        head, _, tail = starters.starter(find_exercise(name)).partition(starters.BLANK)
        indent = head[head.rindex("\n") :]
        self.write(name, before + head + body.replace("\n", indent) + tail)

    def contents(self):
        files = (path for path in self.path.rglob("*") if path.is_file())
        return {path.relative_to(self.path).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def no_course(tmp_path, capsys):
    return Course(tmp_path / "my 课程", capsys)


@pytest.fixture(scope="session")
def started(tmp_path_factory):
    """A new folder, which is quicker to copy than to make again."""
    folder = Folder(tmp_path_factory.mktemp("started"))
    folder.start(solved=False)
    return folder.path


@pytest.fixture
def course(no_course, started):
    shutil.copytree(started, no_course.path, copy_function=shutil.copyfile)
    return no_course
