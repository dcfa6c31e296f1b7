"""The generated pages leave nothing out."""

import importlib
import inspect
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from sitegen import requirements
from sitegen.expand import Expansion
from sitegen.reference import api, commands, layers, operators, settings, specification

from minicaffe.caffe.compile.layer import ABSENT
from minicaffe.cli import main
from minicaffe.proto.caffe_pb2 import SolverParameter
from spec_tests.harness import selection
from spec_tests.harness.requirements import ROOT, read_requirements
from spec_tests.site.copying import as_text

pytestmark = pytest.mark.spec("SITE-6")


def registered(decorator):
    """The names that the package's source registers with a decorator."""
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "minicaffe").rglob("*.py"))
    return set(re.findall(rf'^@{decorator}\(\s*"(\w+)"', "".join(sources), re.MULTILINE))


def sections(page):
    return dict(re.findall(r"^### (\w+) (.*?)(?=^##|\Z)", page, re.MULTILINE | re.DOTALL))


def test_every_operator_is_there_with_its_gradient_and_devices():
    found = sections(operators.page())
    assert len(registered("operator")) > 50 and registered("operator") <= set(found)
    assert "ReluGradient(Y, Y_grad) -> X_grad" in found["Relu"]
    assert "`X` → `Y`" in found["Relu"] and "|CPU]]" in found["Relu"] and "|CUDA]]" in found["Relu"]
    assert "stops here" in found["ConstantFill"]


def test_every_layer_is_there_with_its_settings_and_operators():
    found = sections(layers.page())
    assert len(registered("layer_type")) > 30 and registered("layer_type") <= set(found)
    assert "`dropout_ratio: 0.5`" in found["Dropout"]
    assert "operators.md#LeakyRelu" in found["ReLU"]


def test_a_layer_shows_its_own_default_and_offers_no_value_that_it_refuses():
    page = layers.page()
    found = sections(page)
    assert "`normalization: BATCH_SIZE`" in found["SigmoidCrossEntropyLoss"]
    assert "`normalization: VALID`" in found["SoftmaxWithLoss"]
    assert "STOCHASTIC is refused. Values: `MAX`, `AVE`." in found["Pooling"]
    assert "Values: `LMDB`." in found["Data"]
    assert "LSTM" in ABSENT and all(f"`{name}`{{#{name} " in page for name in ABSENT)


def test_every_setting_and_flag_has_a_meaning():
    solver = settings.solver_page()
    assert [
        f.name for f in SolverParameter.DESCRIPTOR.fields if f"solver.{f.name} " not in solver
    ] == []
    rows = re.findall(r"^\| (`.*) \| (.*) \|$", layers.page() + solver + commands.page(), re.M)
    unexplained = [names for names, meaning in rows if re.match(r"$|Values: |See \[its", meaning)]
    assert len(rows) > 200 and unexplained == []


@pytest.mark.needs("slow")
def test_every_public_name_is_there_as_a_caller_writes_it(site):
    pages = "".join(path.read_text("utf-8") for path in site.glob("reference/api/*/index.html"))
    twins = [name for name in dir(importlib.import_module(api.TWINS)) if "_gpu" in name]
    assert {"caffe_gpu_gemm", "caffe_gpu_add", "im2col_gpu"} < set(twins)
    public = [
        f"{module}.{name}"
        for module in api.modules()
        for name in getattr(importlib.import_module(module), "__all__", twins)
        if not inspect.ismodule(getattr(importlib.import_module(module), name))
    ]
    assert len(public) > 100 and [name for name in public if f'id="{name}"' not in pages] == []
    assert 'id="minicaffe.tensor.Tensor.ShareData"' in pages
    assert re.search(r"conv\(\s*model: ModelHelper,.*?group: int = 1", as_text(pages), re.DOTALL)


def test_a_requirement_shows_first_the_command_that_needs_nothing_more(monkeypatch):
    kinds = [(["zoo"], "--zoo=FOLDER"), (["mpi"], "--with mpi"), ([], ""), ([], "")]
    tests = [requirements.Test(["WS-4a"], "test_it", "conftest.py", 1, *kind) for kind in kinds]
    monkeypatch.setattr(requirements, "collected", lambda: tests)
    shown = Expansion("page.md").expand("{% tests WS-4 %}")
    assert re.findall(r"`(pytest.*?)` runs (\d)", shown) == [
        ("pytest --spec WS-4", "2"),
        ("pytest --spec WS-4 --with mpi", "1"),
    ]
    assert "needs `mpiexec`" in shown and "published models" in shown and "FOLDER" not in shown


@pytest.mark.needs("slow")
def test_each_requirement_s_commands_select_all_its_tests(pytestconfig):
    """Each command that the site shows goes through the suite's own options and selection."""
    items = [item for item in pytestconfig.stash[selection.COLLECTED] if "zoo" not in item.keywords]
    for id in {id for item in items for id in selection.marker_values(item, "spec")}:
        left = {item for item in items if id in selection.marker_values(item, "spec")}
        for command in commands_of(id):
            given = dict(re.findall(r"--(\w+) (\S+)", command))
            options = {"spec": [id], "tools": [given.get("with", "")], "zoo": None}
            options |= {"device": given.get("device", "cpu"), "impl": "minicaffe"}
            config = SimpleNamespace(getoption=options.get)
            left = {item for item in left if not selection.is_selected(item, config)}
        assert [item.nodeid for item in left] == [], id


def commands_of(id):
    return re.findall("`(pytest .*?)`", "".join(requirements.how_to_run(id)))


@pytest.mark.needs("slow", "g++")
def test_a_requirement_s_commands_run_as_many_cases_as_the_page_says():
    files = {test.path for test in requirements.tests("WS-4")}  # so as not to collect all the rest
    for line in requirements.how_to_run("WS-4"):
        if "--with" not in line:  # those need programs that a machine may lack
            command = [sys.executable, "-m", *re.search("`(.*?)`", line)[1].split(), "-q", *files]
            result = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
            assert result.returncode == 0, result.stdout
            stated = int(re.search(r"runs (\d+)", line)[1])
            assert int(re.search(r"(\d+) passed", result.stdout)[1]) >= stated


def test_every_command_is_there(capsys):
    main(["--help"])
    names = re.findall(r"^    (\w+) ", capsys.readouterr().out, re.MULTILINE)
    page = commands.page()
    assert len(names) >= 7 and all(f"usage: minicaffe {name} " in page for name in names)
    assert "minicaffe convert mean" in page


@pytest.mark.needs("slow")
def test_every_requirement_is_there_with_its_tests():
    page = specification.requirements_page()
    rows = dict(re.findall(r"^\| \[\[([\w-]+)\]\](.*)", page, re.MULTILINE))
    assert list(rows) == [requirement.id for requirement in read_requirements()]
    assert [id for id, row in rows.items() if "[[spec_tests/" not in row] == []
    names = [test.name for test in requirements.tests("SITE-6")]
    assert "test_every_requirement_is_there_with_its_tests" in names


def test_every_difference_is_there():
    page = specification.differences_page()
    stated = "".join(requirement.text for requirement in read_requirements())
    beginnings = re.findall(r"\*\*Difference:\*\* .([^\n\[]*)", stated)
    assert len(beginnings) > 10 and [text for text in beginnings if text not in page] == []
    assert "Confirmed by" not in page
