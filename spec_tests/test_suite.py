"""The suite checks itself: the specification and the tests must name the same requirements."""

import os
import re
import subprocess
import sys
from collections import Counter

import pytest

from spec_tests.harness.requirements import ROOT, ids_in_source, matches, read_requirements
from spec_tests.harness.selection import COLLECTED, TOOLS, marker_values

SAMPLE = """
import pytest

@pytest.mark.spec("SUITE-1")
def test_passes(): pass

@pytest.mark.spec("SUITE-2")
def test_fails(): raise ValueError

@pytest.mark.spec("SUITE-2")
@pytest.mark.needs("mpi")
def test_needs_mpi(): pass

@pytest.mark.spec("SUITE-2")
@pytest.mark.gpu
def test_needs_a_gpu(): pass

@pytest.mark.spec("SUITE-1")
@pytest.mark.posix
def test_needs_posix(): pass
"""


@pytest.fixture
def collected(pytestconfig):
    return [item for item in pytestconfig.stash[COLLECTED] if "spec_tests" in item.path.parts]


@pytest.fixture
def named(collected):
    """Each ID that a test names, and a file in which it does."""
    marked = {id: item.path.name for item in collected for id in marker_values(item, "spec")}
    return {**ids_in_source(), **marked}


@pytest.mark.spec("SUITE-1")
def test_every_requirement_has_a_test(named):
    assert [r.id for r in read_requirements() if r.id not in named] == []


@pytest.mark.spec("SUITE-1")
def test_every_id_that_a_test_names_is_a_requirement(named):
    stated = {requirement.id for requirement in read_requirements()}
    assert {id: file for id, file in named.items() if id not in stated} == {}


@pytest.mark.spec("SUITE-1")
def test_every_test_names_a_requirement(collected):
    assert [item.nodeid for item in collected if not marker_values(item, "spec")] == []


@pytest.mark.spec("SUITE-1")
def test_no_id_is_stated_twice():
    counts = Counter(requirement.id for requirement in read_requirements())
    assert [id for id, count in counts.items() if count > 1] == []


@pytest.mark.spec("SUITE-1")
def test_every_requirement_has_an_anchor_and_says_what_confirmed_it():
    confirmed = re.compile(r"^\*\*Confirmed by:\*\* (Caffe|PyTorch|none: \S)", re.MULTILINE)
    requirements = read_requirements()
    assert [r.id for r in requirements if not r.title.endswith(f"{{#{r.id}}}")] == []
    assert [r.id for r in requirements if not confirmed.search(r.text)] == []


@pytest.mark.spec("SUITE-3")
def test_each_test_of_the_engine_is_filed_under_the_page_of_its_requirement(collected):
    engine = ROOT / "spec_tests" / "engine"
    pages = {r.id: r.page.removesuffix(".md").replace("-", "_") for r in read_requirements()}
    misplaced = {}
    for item in collected:
        if engine in item.path.parents:
            own = {pages.get(id) for id in marker_values(item, "spec")}
            places = [place for page in own for place in (f"test_{page}.py", page)]
            if item.path.relative_to(engine).parts[0] not in places:
                misplaced[item.nodeid.partition("[")[0]] = f"belongs in one of {places}"
    assert misplaced == {}


@pytest.mark.spec("SUITE-3")
def test_no_page_has_both_a_file_and_a_folder():
    engine = ROOT / "spec_tests" / "engine"
    folders = {path.parent.name for path in engine.glob("*/test_*.py")}
    assert [name for name in folders if (engine / f"test_{name}.py").exists()] == []


@pytest.mark.spec("SUITE-2")
def test_every_tool_that_a_test_needs_can_be_asked_for(collected):
    assert {tool for item in collected for tool in marker_values(item, "needs")} <= set(TOOLS)


@pytest.mark.spec("SUITE-2")
def test_an_id_selects_its_parts_and_an_area_all_of_its_ids():
    ids = ["WS-1", "WS-1a", "WS-10", "WSX-1", "OP-1"]
    assert [id for id in ids if matches(id, "WS-1")] == ["WS-1", "WS-1a"]
    assert [id for id in ids if matches(id, "WS")] == ["WS-1", "WS-1a", "WS-10"]


def run_sample(folder, *options):
    (folder / "test_sample.py").write_text(SAMPLE)
    plugins = ["-p", "spec_tests.harness.selection", "-p", "spec_tests.harness.report"]
    command = [sys.executable, "-m", "pytest", "-q", *plugins, *options, str(folder)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


@pytest.mark.spec("SUITE-2")
def test_a_run_ends_with_a_table_that_names_what_is_broken(tmp_path):
    output = run_sample(tmp_path, "--spec", "SUITE-2", "--with", "mpi").stdout
    assert re.search(r"^SUITE +1 of \d +1 +1  SUITE-2$", output, re.MULTILINE)
    assert output.splitlines()[-1].startswith("1 failed, 1 passed, 3 deselected")


@pytest.mark.spec("SUITE-2")
def test_a_misspelt_requirement_is_refused(tmp_path):
    result = run_sample(tmp_path, "--spec", "SUITE-99")
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert "SUITE-99" in result.stderr


@pytest.mark.spec("SUITE-2")
def test_a_run_says_which_option_each_test_that_it_left_out_needs(tmp_path):
    lines = run_sample(tmp_path, "--spec", "SUITE-2").stdout.splitlines()
    left_out = [line for line in lines if "did not run" in line]
    assert [line.split(" without ")[1] for line in left_out] == ["--with mpi", "--device emulated"]
    assert all(line.startswith("1 of the 3 tests") for line in left_out)


@pytest.mark.spec("SUITE-2")
def test_a_posix_test_runs_everywhere_but_on_windows(tmp_path):
    lines = run_sample(tmp_path, "--spec", "SUITE-1").stdout.splitlines()
    assert lines[-1].startswith("1 passed" if os.name == "nt" else "2 passed")
