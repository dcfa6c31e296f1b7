"""The programs on a page, or in the README, really run."""

import os
import re
import subprocess
import sys

import pytest
from sitegen import runner
from sitegen.expand import Expansion
from sitegen.paths import PageError

from spec_tests.harness.requirements import ROOT

pytestmark = pytest.mark.spec("SITE-3")


def block(head, code):
    return f"```{head}\n{code}\n```\n\n"


@pytest.fixture
def render(tmp_path, monkeypatch):
    """Expand some Markdown, run its programs, and return it with their results."""
    monkeypatch.setenv("SITE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", os.getenv("PYTHONPATH", ""))  # The runner adds to both.
    monkeypatch.setattr(sys, "path", list(sys.path))
    programs = runner.Runner()

    def render(*blocks):
        programs.reset()
        expansion = Expansion("page.md")
        markdown = expansion.expand("".join(blocks))
        for program in expansion.programs:
            programs.start(program)
        return programs.fill_in(markdown)

    yield render
    programs.reset()


def printed(page):
    return re.findall("<samp>(.*?)</samp>", page, re.DOTALL)


def test_a_program_shares_nothing_with_the_next(render):
    look = "import os\nfrom minicaffe import workspace\nprint(workspace.Blobs(), os.listdir())"
    page = render(
        block("text file=note.txt", "hello"),
        block("python continue", "from minicaffe import workspace\nworkspace.CreateBlob('x')"),
        block("python continue", look),
        block("python", look),
    )
    assert printed(page) == ["[&#x27;x&#x27;] [&#x27;note.txt&#x27;]", "[] []"]


def test_output_stays_text(render):
    page = render(block("python hidden", "print('<b>张量</b>')"))
    assert printed(page) == ["&lt;b&gt;张量&lt;/b&gt;"]


@pytest.mark.parametrize(
    ("head", "code", "message"),
    [
        ("python", "1 / 0", "ZeroDivisionError"),
        ("python hidden quiet", "1 / 0", "ZeroDivisionError"),
        ("python", "raise SystemExit(3)", "SystemExit"),
        ("python", "import os\nos._exit(3)", "process ended"),
        ("python fails", "pass", "should fail"),
        ("python fails", "import minicaffe\nminicaffe.renamed()", "AttributeError"),
        ('python picture "A number"', "3", "must end with a figure"),
        ("console run", "python -c 'raise SystemExit(3)'", "status 3"),
    ],
)
def test_a_program_that_goes_wrong_stops_the_build(render, head, code, message):
    with pytest.raises(PageError, match=f"(?s)page.md.*{message}"):
        render(block(head, code))


def test_an_expected_error_is_shown(render):
    code = "from minicaffe import workspace\nworkspace.FetchBlob('unicorn')"
    (message,) = printed(render(block("python fails", code)))
    assert message.startswith("BlobError:") and "unicorn" in message


def test_a_result_is_reused_until_the_program_or_the_library_changes(render, monkeypatch):
    program = block("python", "import uuid\nprint(uuid.uuid4())")
    first = printed(render(program))
    assert printed(render(program)) == first
    assert printed(render(program.replace("uuid4()", "uuid4( )"))) != first
    monkeypatch.setattr(runner, "library_digest", lambda: "changed")
    assert printed(render(program)) != first


def test_a_program_that_needs_an_absent_tool_says_so(render):
    assert "built without absent-tool" in render(block("python needs=absent-tool", "1 / 0"))


def test_a_picture_takes_its_colours_from_the_theme(render):
    code = "import matplotlib.pyplot as plt\nplt.plot([1, 3], label='rise')\nplt.legend().figure"
    page = render(block('python picture "A line"', code))
    assert ">rise</text>" in page and "stroke: var(--blue)" in page
    assert re.findall(r"(?:fill|stroke): #\w+", page) == []


def test_the_readme_s_programs_run(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)  # this copy, installed or not
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    programs = re.findall(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", readme, re.S | re.M)
    assert programs
    for code, shown in programs:
        command = [sys.executable, "-c", code]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
        assert result.returncode == 0, result.stderr
        assert not shown or result.stdout == shown
