"""The generated pages leave nothing out."""

import re

import pytest
from sitegen import requirements
from sitegen.expand import Expansion
from sitegen.reference import api, commands, layers, operators, settings, specification

from minicaffe.caffe.compile.layer import ABSENT
from minicaffe.cli import main
from minicaffe.proto.caffe_pb2 import SolverParameter
from spec_tests.harness.requirements import ROOT, read_requirements

pytestmark = pytest.mark.spec("SITE-6")


def registered(decorator):
    """The names that the package's source registers with a decorator."""
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "minicaffe").rglob("*.py"))
    return set(re.findall(rf'^@{decorator}\(\s*"(\w+)"', "".join(sources), re.MULTILINE))


def sections(page):
    return dict(
        re.findall(r"^### (?:`[\w.]*?)?(\w+)`? (.*?)(?=^##|\Z)", page, re.MULTILINE | re.DOTALL)
    )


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


def test_a_signature_is_what_a_caller_writes():
    page = "".join(map(api.page, api.PAGES))
    assert "field(" not in "".join(re.findall(r"^`class .*", page, re.MULTILINE))
    net = sections(api.page("caffe"))["Net"].partition("{ .signature }")[0]
    assert net.count("class Net(") == 2 and "= ..." not in net
    assert "`stride`" in sections(page)["conv"] and "`pad`" in sections(page)["conv"]
    assert "`bottom_shapes: " in sections(page)["Layer"]


def test_a_requirement_shows_the_command_that_selects_its_tests():
    shown = Expansion("page.md").expand("{% tests GPU-2 %}")
    assert "`pytest --spec GPU-2 --device emulated`" in shown


def test_every_command_is_there(capsys):
    main(["--help"])
    names = re.findall(r"^    (\w+) ", capsys.readouterr().out, re.MULTILINE)
    page = commands.page()
    assert len(names) >= 7 and all(f"usage: minicaffe {name} " in page for name in names)
    assert "minicaffe convert mean" in page


def test_every_public_name_is_there():
    found = sections("".join(map(api.page, api.PAGES)))
    public = {name for _, module in api.modules() for name in getattr(module, "__all__", [])}
    modules = {module.__name__.rpartition(".")[2] for _, module in api.modules()}
    assert len(public) > 100 and public - set(found) - modules == set()
    assert "`ShareData(" in found["Tensor"]


def test_every_requirement_is_there_with_its_tests():
    page = specification.requirements_page()
    rows = dict(re.findall(r"^\| \[\[([\w-]+)\]\](.*)", page, re.MULTILINE))
    assert list(rows) == [requirement.id for requirement in read_requirements()]
    assert [id for id, row in rows.items() if "[[spec_tests/" not in row] == []
    names = [test.name for test in requirements.tests()["SITE-6"]]
    assert "test_every_requirement_is_there_with_its_tests" in names


def test_every_difference_is_there():
    page = specification.differences_page()
    stated = "".join(requirement.text for requirement in read_requirements())
    beginnings = re.findall(r"\*\*Difference:\*\* .([^\n\[]*)", stated)
    assert len(beginnings) > 10 and [text for text in beginnings if text not in page] == []
    assert "Confirmed by" not in page
