"""What the checker adds for a learner who is stuck: notes on slips, prints, and the debugger."""

import io
import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from exercises import ROOT
from exercises.checking import failure
from exercises.content.chapters import find_exercise
from exercises.folder import starters

SIZE = "return math.prod(self._dims)"
MAKE = 'make_op("ReluGradient", [op.output(0), op.output_grad(0)], {})'
FC = "x, w, b = self.inputs()\n"
# An exercise, a body whose last line has a slip, and what the failure must say.
SLIPS = [
    ("op-relu", "return np.maximum(self.input(0), 0)", "write into the output"),
    ("op-relu", "y = self.output(0)\ny = np.maximum(self.input(0), 0)", "write into the output"),
    ("math-axpy", "Y = Y + alpha * X", "`Y = ...` gives the name to a new array"),
    ("tensor-size", "math.prod(self._dims)", "Is a `return` missing?"),
    ("builder-relu", "return " + MAKE.format("[op.input_grad(0)]"), "goes in a list"),
    ("builder-relu", f"return [{MAKE.format('op.input_grad(0)')}]", "must be a list"),
    ("builder-relu", "return ['ReluGradient']", "after your relu_gradient had returned"),
    ("op-fc", FC + "self.math.gemm(x, w)", "(TransA, TransB, M, N, K, alpha, A, B, beta, C)"),
]
RIGHT_FC = (
    FC + "y, M, K = self.output(0), self.rows, self.row_length\n"
    "self.math.gemm(False, True, M, b.size, K, 1, x, w, 0, y)\n"
    "self.math.add_bias(M, b.size, 1, b, y)\n"
)
SLIPS += [
    ("op-fc", RIGHT_FC + "x.reshape(M, K)", "On a GPU, reshape takes one tuple"),
    ("op-fc", RIGHT_FC + "x.flatten()", "through self.math"),
    ("op-fc", RIGHT_FC + "x / 2", "through self.math"),
]


@pytest.mark.spec("COURSE-3")
@pytest.mark.parametrize(
    ("name", "body", "words"),
    [
        pytest.param(*one, marks=[pytest.mark.needs("slow")] * (i % 4 > 0))
        for i, one in enumerate(SLIPS)
    ],
)
def test_a_common_slip_is_named_at_its_line(course, name, body, words):
    course.answer(name, body)
    status, output = course("check", name)
    last = len(course.file(name).read_text(encoding="utf-8").splitlines())
    assert status == 1 and words in " ".join(output.split()), output
    assert f"{course.file(name).name}:{last}\n" in output


@pytest.mark.spec("COURSE-10")
class TestLookingInside:
    def test_a_pass_shows_what_the_answer_printed_and_not_the_tests_trace(self, course):
        solved = starters.solution(find_exercise("builder-sum"))
        course.write("builder-sum", solved + "        print('passed operator', index)\n")
        status, output = course("check", "builder-sum")
        assert status == 0 and "passed operator 0" in output and "backward pass" not in output

    def test_a_failure_shows_what_was_printed_on_loading_too(self, course):
        course.answer("tensor-size", "return 5", before="print('at the top')\n")
        assert "at the top" in course("check", "tensor-size")[1]

    @pytest.mark.needs("g++")
    def test_a_kernel_may_print(self, course, monkeypatch):
        monkeypatch.setenv("MINICAFFE_CUDA", "emulate")
        head, _, tail = starters.solution(find_exercise("cuda-axpy")).rpartition("}")
        line = 'if (threadIdx.x + blockIdx.x == 0) printf("n is %d\\n", n);'
        course.write("cuda-axpy", head + line + "}" + tail)
        status, output = course("check", "cuda-axpy")
        assert status == 0 and "n is 3" in output, output

    @pytest.mark.parametrize(
        "call",
        [
            "breakpoint()",
            pytest.param("import pdb; pdb.set_trace()", marks=pytest.mark.needs("slow")),
        ],
    )
    def test_a_breakpoint_opens_the_debugger(self, course, call):
        course.answer("tensor-size", f"{call}\n{SIZE}")
        command = [sys.executable, "-m", "exercises", "check", "tensor-size", "--dir", course.path]
        done = subprocess.run(
            command, cwd=ROOT, input=b"p self._dims * 2\nc\n", capture_output=True, check=False
        )
        assert done.returncode == 0 and b"(Pdb) (2, 3, 2, 3)" in done.stdout, done

    def test_a_breakpoint_does_nothing_in_a_check_that_prints_json(self, course, monkeypatch):
        monkeypatch.setattr(sys, "stdin", io.StringIO("q\n"))
        course.answer("tensor-size", f"breakpoint()\n{SIZE}")
        assert json.loads(course("check", "tensor-size", "--json")[1])["ok"]

    @pytest.mark.needs("slow")
    @pytest.mark.parametrize("name", ["build", "tensor"])
    def test_a_breakpoint_works_in_a_check_of_part_one_or_of_a_chapter(self, course, name):
        course.answer("tensor-size", f"breakpoint()\n{SIZE}")
        feed = "def FeedBlob(name, array):\n    breakpoint()\n    return 1\n"
        (course.path / "build" / "mycaffe.py").write_text(feed)
        command = [sys.executable, "-m", "exercises", "check", name, "--dir", course.path]
        done = subprocess.run(
            command, cwd=ROOT, input=b"p 6 * 7\nq\n", capture_output=True, check=False
        )
        assert b"(Pdb) 42" in done.stdout and b"You left the debugger" in done.stdout, done


@pytest.mark.spec("COURSE-11")
def test_the_checker_runs_in_one_interpreter_and_leaves_it_as_it_was(course):
    """As in a browser, where the modules for processes cannot even be imported."""
    course.solve("blob-test")
    course.solve("cuda-axpy")
    course.answer("tensor-size", "return 5")
    program = """
import os, sys
sys.modules["multiprocessing"] = sys.modules["_multiprocessing"] = None
os.environ["MINICAFFE_COURSE_IN_PROCESS"] = "1"
from exercises.cli import main
names = ["tensor-size", "blob-test", "cuda-axpy", "build-workspace"]
statuses = [main(["check", name, "--dir", sys.argv[1]]) for name in names]
from minicaffe.tensor import Tensor
print(statuses, Tensor([2, 3]).size())
"""
    command = [sys.executable, "-X", "utf8", "-c", program, course.path]
    output = subprocess.check_output(command, cwd=ROOT, encoding="utf-8")
    assert output.splitlines()[-1] == "[1, 0, 1, 1] 6"
    assert "Got          5" in output and "not checked" in output and "FeedBlob" in output


@pytest.mark.spec("COURSE-3")
@pytest.mark.parametrize("file", ["01-tensor/tensor_size.py", "build/classifier.py"])
def test_a_misspelt_import_gets_its_line_and_the_right_name(course, file):
    (course.path / file).write_text("import math\nimport nunpy as np\n")
    output = course("check", file)[1]
    assert "no module named 'nunpy'. Did you mean numpy?" in output and ".py:2\n" in output


@pytest.mark.spec("COURSE-3")
def test_a_getattr_that_calls_itself_is_named(course):
    text = "class Net:\n    def __getattr__(self, name):\n        return self.ops\nNet().x\n"
    (course.path / "build" / "mycaffe.py").write_text(text)
    output = course("check", "build-net")[1]
    assert "`__getattr__` calls itself without end" in output and "return self.ops" in output


@pytest.mark.spec("COURSE-11")
def test_in_a_browser_the_advice_names_buttons_and_no_commands(course, monkeypatch):
    course.write("tensor-size", "class Tensor: pass")
    monkeypatch.setenv("MINICAFFE_COURSE_IN_PROCESS", "1")
    monkeypatch.setattr(failure, "sys", SimpleNamespace(platform="emscripten"))
    output = "".join(course(word, "tensor-size")[1] for word in ("check", "run", "skip"))
    assert "Start again button" in output and "Skip button" in output and "`" not in output
