"""What a reader copies from a page gives what the page shows."""

import importlib.util
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from sitegen import needs, symbols

from spec_tests.harness.requirements import ROOT
from spec_tests.site.building import pages
from spec_tests.site.copying import lines_missing, programs, run_copied

pytestmark = pytest.mark.spec("SITE-8")


def run_in(tmp_path, name, steps):
    folders = [tmp_path / name / "work", tmp_path / name / "absent"]
    for folder in folders:
        folder.mkdir(parents=True)
    return run_copied(steps, *folders)


def test_a_different_number_is_noticed_and_a_different_time_is_not():
    assert lines_missing("loss 2.45 in 3.1 s", "loss 2.45 in 12.0 s\n") == []
    assert lines_missing("loss 2.45", "loss 2.39\n") == ["loss 2.45"]
    assert lines_missing("a\nb", "b\na\n") == ["b"]


@pytest.mark.needs("slow", "g++")
def test_every_program_gives_what_its_page_shows(site, tmp_path):
    found = {
        f"{page} {number}": steps
        for page in pages(site)
        for number, steps in enumerate(programs(site / page))
    }
    assert len(found) > 40

    def faults(name):
        try:
            printed = run_in(tmp_path, re.sub(r"\W", "-", name), found[name])
        except AssertionError as error:
            return [f"{name}: {error}"]
        pairs = zip(found[name], printed, strict=True)
        return [
            f"{name}: {step['id']} shows {missing[0]!r}, and gives:\n{text}"
            for step, text in pairs
            if (missing := lines_missing(step["output"], text, step["timed"]))
        ]

    with ThreadPoolExecutor(2) as threads:
        problems = [fault for some in threads.map(faults, found) for fault in some]
    assert not problems, "\n\n".join(problems)


@pytest.mark.needs("slow")
def test_a_block_that_continues_others_says_so(site):
    page = (site / "quick-start" / "index.html").read_text(encoding="utf-8")
    section = page[page.index('<h2 id="build-a-net"') :].partition("<code>net")[0]
    start = re.search(r'continues the blocks above, from <a href="#([\w-]+)"', section)[1]
    (first,) = [s for p in programs(site / "quick-start/index.html") for s in p if s["id"] == start]
    assert 'FeedBlob("x"' in first["text"]


@pytest.mark.needs("slow")
def test_own_images_may_be_in_colour_and_of_any_kind(site, tmp_path):
    (steps,) = programs(site / "how-to" / "own-images" / "index.html")
    for step in steps:
        step["text"] = step["text"].replace(" --gray", "").replace('"jpg"', '"JPEG"')
    strays = {"coat/notes.pdf": "%PDF-1.4", ".ipynb_checkpoints/a.txt": "", "bag/cut.png": "PNG"}
    steps[1:1] = [{"kind": "file", "file": f"pictures/{n}", "text": t} for n, t in strays.items()]
    printed = "".join(run_in(tmp_path, "colour", steps))
    assert (
        "class 1, coat: 100 of its 101 files" in printed and "left out pictures/bag/cut" in printed
    )
    assert re.search(r"pictures/(\w+)/\d+\.\w+ is a \1", printed)


def test_the_schema_that_the_book_quotes_compiles(tmp_path):
    quoted = symbols.quote("minicaffe/proto/student.proto", "", "syntax", "packed_marks")
    (tmp_path / "student.proto").write_text(quoted.text, encoding="utf-8")
    command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--python_out=.", "student.proto"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "student_pb2.py").exists()


def unrun_commands():
    """Each command in a `sh` block. The builder runs none: they install, serve or take long."""
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]:
        text = path.read_text(encoding="utf-8").replace("\\\n", " ")
        for block in re.findall(r"^ *```(?:sh|bash)\n(.*?)^ *```", text, re.MULTILINE | re.DOTALL):
            for command in re.split(r"\n|&&", re.sub(r" #.*", "", block)):
                words = shlex.split(command.partition(" >")[0], comments=True)
                while words and re.match(r"[A-Z_]+=", words[0]):
                    words.pop(0)
                if words:
                    yield path.name, words


def check_flags(program, words):
    """The program's own help must know each flag."""
    result = subprocess.run([*program, "--help"], cwd=ROOT, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    flags = [word.partition("=")[0] for word in words if word.startswith("--")]
    assert [flag for flag in flags if flag not in result.stdout] == []


@pytest.mark.needs("slow")
@pytest.mark.parametrize(
    "words",
    [pytest.param(words, id=f"{page}: {' '.join(words)}") for page, words in unrun_commands()],
)
def test_a_shell_command_names_only_what_exists(words):
    python = [sys.executable]
    match words:
        case ["pip", "install", *rest]:
            extras = ",".join(re.findall(r"\[(.*?)\]", " ".join(rest)))
            assert set(filter(None, extras.split(","))) <= set(needs.extras())
        case ["pytest", *rest] if not any("--zoo" in word or word == "cuda" for word in rest):
            if "-k" in rest:  # which names a test that the reader has just written
                del rest[rest.index("-k") : rest.index("-k") + 2]
            command = [*python, "-m", "pytest", "--collect-only", "-q", *rest]
            result = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
            assert result.returncode == 0, result.stdout + result.stderr  # 5 if none is selected
        case ["python", "-m", "exercises" | "minicaffe" as module, command, *rest]:
            check_flags([*python, "-m", module, command], rest)
        case ["minicaffe" | "mkdocs" | "ruff" as module, command, *rest]:
            check_flags([*python, "-m", module, *([] if command[0] == "-" else [command])], rest)
        case ["python", "-m", module, *rest] | ["pytest" | "mypy" as module, *rest]:
            assert importlib.util.find_spec(module)
            if any(word.startswith("--") for word in rest):
                check_flags([*python, "-m", module], rest)
        case ["python", script, *rest] if script.startswith("tools/"):
            check_flags([*python, script], rest)
        case _:
            ours = [word for word in words if re.match(r"(tools|docs|spec_tests|\.ci)/", word)]
            assert [word for word in ours if not (ROOT / word).exists()] == []
            is_known = words[0] in ("source", "cd", "python") or shutil.which(words[0])
            assert ours or is_known or words[0].startswith("~/")
