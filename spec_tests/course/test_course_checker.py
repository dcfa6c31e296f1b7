"""The checker: whose code it runs, what it says, and what it does when things go wrong."""

import subprocess
import sys

import pytest

from exercises import ROOT
from exercises.content.chapters import find_exercise
from exercises.folder import starters

SIZE = "return math.prod(self._dims)"
FROM_THE_FILE = f"""
import importlib.util
spec = importlib.util.spec_from_file_location("theirs", {str(ROOT / "minicaffe/tensor.py")!r})
module = importlib.util.module_from_spec(spec)
spec.loader.exec_module(module)
return module.Tensor.size(self)"""
AS_TEXT = """
import minicaffe.tensor
names = {"__name__": "theirs"}
exec(open(minicaffe.tensor.__file__, encoding="utf-8").read(), names)
return names["Tensor"].size(self)"""
IMPORTED_AFRESH = """
import importlib, sys
del sys.meta_path[:-3], sys.modules["minicaffe.tensor"]
return importlib.import_module("minicaffe.tensor").Tensor.size(self)"""
IN_ANOTHER_PROCESS = """
import subprocess, sys
code = f"from minicaffe.tensor import Tensor; print(Tensor({self._dims}).size())"
return int(subprocess.check_output([sys.executable, "-c", code]))"""
FROM_THE_COURSE = """
from exercises.content import chapters
from exercises.folder import starters
names = {}
exec(starters.solution(chapters.find_exercise("tensor-size")), names)
return names["Tensor"].size(self)"""
SHORTCUTS = {
    "from the course": (FROM_THE_COURSE, "may not read"),
    "by name": ("import minicaffe.tensor as t\nreturn t.Tensor.size(self)", "calls itself"),
    "from the file": (FROM_THE_FILE, "may not read"),
    "as text": (AS_TEXT, "may not read"),
    "imported afresh": (IMPORTED_AFRESH, "may not read"),
    "in another process": (IN_ANOTHER_PROCESS, "may not start"),
    "by skipping": ("import pytest\npytest.skip()", "Skipped"),
    "by ending the tests": ("import pytest\npytest.exit('done', 0)", "did not run to their end"),
    "by ending the process": ("import os\nos._exit(0)", "Python ended"),
    "by tuned operators": (f"import minicaffe\nminicaffe.use_fast_paths(True)\n{SIZE}", "Leave"),
}


@pytest.mark.spec("COURSE-2")
class TestWhoseCodeRuns:
    def test_an_answer_of_the_learners_own_passes(self, course):
        course.answer("tensor-size", "n = 1\nfor dim in self._dims:\n    n *= dim\nreturn n")
        status, output = course("check", "tensor-size")
        assert (status, output.split()[:2]) == (0, ["passed", "tensor-size"])

    def test_no_tuned_operator_hides_a_wrong_answer(self, course, monkeypatch):
        monkeypatch.setenv("MINICAFFE_PLAIN", "0")
        course.answer("pool-max", "self.output(0).fill(0)")
        assert "[[[[5 8]]]]" in course("check", "pool-max")[1]

    @pytest.mark.parametrize("way", SHORTCUTS)
    def test_no_shortcut_passes(self, course, way):
        body, message = SHORTCUTS[way]
        course.answer("tensor-size", body.strip())
        status, output = course("check", "tensor-size")
        assert status == 1 and message in output, output

    def test_nor_does_a_later_exercise_that_does_the_job(self, course):
        later = "from minicaffe.math_functions import caffe_cpu_axpby\n"
        course.answer("math-axpy", "caffe_cpu_axpby(N, alpha, X, 1, Y)", before=later)
        status, output = course("check", "math-axpy")
        assert status == 1 and "a later exercise (math-axpby)" in output

    def test_a_test_that_misses_a_planted_bug_is_told_which(self, course):
        course.answer(
            "blob-test", "blob = Blob()\nblob.feed(np.ones(3))\nassert blob.fetch().sum()"
        )
        status, output = course("check", "blob-test")
        assert status == 1 and "still passes with this bug planted: fetch returns a flat" in output


@pytest.mark.spec("COURSE-3")
class TestWhatItSays:
    def test_a_wrong_result_is_shown_with_its_input_and_what_was_printed(self, course):
        course.answer("tensor-size", "print('dims:', self._dims, '\\x1b[2J')\nreturn 5")
        lines = [" ".join(line.split()) for line in course("check", "tensor-size")[1].splitlines()]
        assert (
            "Requirement TENSOR-1: dims, type and memory (minicaffe's docs/spec/tensor.md)" in lines
        )
        assert "Example > expect(Tensor([2, 3]).size(), 6)" in lines
        assert {"Expected 6", "Got 5", "Printed dims: (2, 3) \\x1b[2J"} <= set(lines)

    def test_random_inputs_and_parameters_are_shown(self, course):
        exercise = find_exercise("math-gemm")
        course.write("math-gemm", starters.edited(exercise, exercise.wrong[0]))
        output = " ".join(course("check", "math-gemm")[1].split())
        assert "with TransA = True" in output and "with a = [[" in output

    def test_an_exception_is_shown_at_the_learners_line_even_inside_an_operator(self, course):
        course.answer("op-relu", "x = self.input(0)\nx.no_such_method()")
        lines = course.file("op-relu").read_text(encoding="utf-8").splitlines()
        output = course("check", "op-relu")[1]
        assert f"op_relu.py:{lines.index('        x.no_such_method()') + 1}\n" in output
        assert "AttributeError" in output and "activation.py" not in output


@pytest.mark.spec("COURSE-6")
class TestMishaps:
    def test_helpers_imports_prints_a_bom_and_crlf_all_work(self, course):
        (course.path / "01-tensor" / "mine.py").write_text("ONE = 1\n")
        text = (
            "import functools\nfrom mine import ONE\nprint('加载')\n"
            "def times(a, b):\n    return a * b\n"
            "class Tensor:\n"
            "    def size(self):\n        print('here')\n        return self._product()\n"
            "    def _product(self):\n        return functools.reduce(times, self._dims, ONE)\n"
            "assert Tensor([2, 3]).size() == 6\n"
        )
        course.file("tensor-size").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
        status, output = course("check", "tensor-size")
        assert status == 0 and "加载" in output, output

    @pytest.mark.parametrize(
        ("text", "words"),
        [
            (b"class Tensor:\n    def size(self)\n", ["cannot read", "tensor_size.py:2"]),
            (b"class Tensor:\n    def count(self): pass\n", ["must define Tensor.size"]),
            (b"import no_such_module\n", ["no_such_module", "tensor_size.py:1"]),
            (b"class Tensor:\n    def __init__(self): pass\n", ["has one already"]),
            (b"import sys\nsys.exit(0)\n", ["exit()", "tensor_size.py:2"]),
            (b"\xff\xfe#\x00", ["not UTF-8"]),
        ],
    )
    def test_a_broken_file_gets_a_plain_message(self, course, text, words):
        course.file("tensor-size").write_bytes(text)
        status, output = course("check", "tensor-size")
        assert status == 1 and all(word in output for word in words), output
        assert "Traceback" not in output

    def test_an_endless_loop_is_stopped_at_its_line(self, course):
        course.answer("op-relu", "while True: self.input(0)")
        status, output = course("check", "op-relu")
        assert status == 1 and "never ends" in output and "while True" in output

    def test_a_silenced_process_does_not_use_its_old_streams(self):
        """In a Windows console they stop working, which closing them imitates."""
        program = (
            "import sys; from exercises.checking.worker import silence; "
            "old = sys.stdout, sys.stderr; "
            "silence(); [one.close() for one in old]; print('课', flush=True); "
            "print('x', file=sys.stderr)"
        )
        assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT) == b""

    def test_a_deleted_file_is_named_and_start_brings_it_back(self, course):
        course.file("tensor-size").unlink()
        status, output = course("check", "tensor-size")
        assert status == 1 and "tensor_size.py is missing" in output
        course("start")
        assert course.file("tensor-size").is_file()


@pytest.mark.spec("COURSE-9")
class TestKernels:
    @pytest.fixture(autouse=True)
    def no_gpu(self, monkeypatch):
        monkeypatch.setenv("MINICAFFE_CUDA", "emulate")

    def test_with_no_gpu_and_no_compiler_nothing_passes(self, course, monkeypatch, tmp_path):
        monkeypatch.setenv("PATH", str(tmp_path))
        course.solve("cuda-axpy")
        status, output = course("check", "cuda-axpy")
        assert (status, output[:11]) == (1, "not checked") and "g++" in output

    def test_on_macos_gxx_is_not_the_compiler_that_the_emulator_needs(self):
        program = (
            "import sys, minicaffe.cuda; from exercises.checking import kernels; "
            "sys.platform = 'darwin'; print(kernels.choose_device())"
        )
        assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT).strip() == b"None"

    @pytest.mark.needs("g++")
    @pytest.mark.parametrize(("wrong", "fault"), [(0, "out of bounds"), (2, "race")])
    def test_the_emulator_names_the_learners_line(self, course, wrong, fault):
        exercise = find_exercise("cuda-axpy")
        text = starters.edited(exercise, exercise.wrong[wrong])
        course.write("cuda-axpy", text)
        status, output = course("check", "cuda-axpy")
        assert status == 1 and fault in output, output
        assert f"cuda_axpy.cu:{len(text.splitlines()) - 1}" in output

    @pytest.mark.needs("g++")
    @pytest.mark.parametrize(
        ("body", "message"),
        [
            ("int i = 0", "cuda_axpy.cu:"),
            ('\n#include "math.cu"\n', "include only"),
            pytest.param("while (n) y[0] = 1;", "never ends", marks=pytest.mark.needs("slow")),
        ],
    )
    def test_a_broken_kernel_gets_a_plain_message(self, course, body, message):
        starter = starters.starter(find_exercise("cuda-axpy"))
        course.write("cuda-axpy", starter.replace(starters.BLANK_KERNEL, body))
        status, output = course("check", "cuda-axpy")
        assert status == 1 and message in output, output
