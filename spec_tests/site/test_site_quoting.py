"""Pages quote source, and link to it, by name."""

import pytest
from sitegen import symbols
from sitegen.expand import Expansion
from sitegen.paths import PageError

pytestmark = pytest.mark.spec("SITE-2")

PYTHON = '''\
LIMIT = 3


class Box:
    """A box."""

    size: int

    # Why it opens.
    @staticmethod
    def open(lid):
        first = 1
        second = 2
        return first + second

    def open_wide(self): ...
'''
CUDA = """\
#define TWICE(x) \\
  (2 * (x))

__global__ void scale_all(int n) { scale(n); }

// Scales.
__global__ void scale(int n,
                      float a) {
  if (n) {  // a stray }
    a = TWICE(a);
  }
}
"""
PROTO = "message NetDefs {}\nmessage NetDef {\n  enum Kind { A = 1; }\n  optional int32 n = 1;\n}\n"


@pytest.fixture
def quote(tmp_path):
    def quote(suffix, source, *arguments, **options):
        (tmp_path / f"file{suffix}").write_text(source)
        return symbols.quote(str(tmp_path / f"file{suffix}"), *arguments, **options)

    return quote


def test_a_method_comes_with_its_comment_and_decorator(quote):
    found = quote(".py", PYTHON, "Box.open")
    assert found.line == 9
    assert found.text.splitlines() == [line[4:] for line in PYTHON.splitlines()[8:14]]


def test_a_variable_an_outline_and_a_part(quote):
    assert quote(".py", PYTHON, "LIMIT").text == "LIMIT = 3"
    assert quote(".py", PYTHON, "Box", outline=True).text.splitlines()[-1] == "    size: int"
    assert quote(".py", PYTHON, "Box.open", "first", "second").text == "first = 1\nsecond = 2"


def test_a_kernel_a_macro_and_a_message(quote):
    assert quote(".cu", CUDA, "scale").text.splitlines() == CUDA.splitlines()[5:]
    assert quote(".cu", CUDA, "TWICE").text.splitlines() == CUDA.splitlines()[:2]
    assert quote(".proto", PROTO, "NetDef").text.splitlines() == PROTO.splitlines()[1:]


@pytest.mark.parametrize(
    ("markdown", "culprit"),
    [
        ("{% source minicaffe/tensor.py Tensor.Reshaped %}", "Tensor.Reshaped"),
        ("{% source minicaffe/tensor.py Resize %}", "Resize"),
        ('{% source minicaffe/tensor.py Tensor.Resize from="no such line" %}', "no such line"),
        ("{% source minicaffe/tensors.py %}", "tensors.py"),
        ("{% source minicaffe/proto/caffe2.proto NetDefinition %}", "NetDefinition"),
        ("{% source minicaffe/cuda/kernels/gemm.cu gemm2 %}", "gemm2"),
        ("{% sauce minicaffe/tensor.py %}", "sauce"),
        ("See [[minicaffe/tensor.py Matrix]].", "Matrix"),
        ("See [[WS-99]].", "WS-99"),
        ("{% exercises cooking %}", "cooking"),
        ("```python contine\nx = 1\n```", "contine"),
    ],
)
def test_what_is_not_there_is_named_with_its_page(markdown, culprit):
    with pytest.raises(PageError, match=f"book/page.md.*{culprit}"):
        Expansion("book/page.md").expand(markdown)


def test_code_that_only_looks_like_a_directive_is_left_alone():
    markdown = "`[[WS-99]]` and [[1, 2]]\n\n```text\n{% source nothing.py %}\n```\n"
    assert Expansion("page.md").expand(markdown) == markdown
