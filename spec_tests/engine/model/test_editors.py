"""DOC-1 and DOC-2: what type checkers, completion and `help` see, and names that are left out."""

import inspect
import re
import runpy
import subprocess
import sys

import pytest

from minicaffe import brew, core, optimizer, workspace
from minicaffe.model_helper import ModelHelper
from spec_tests.harness.requirements import ROOT
from spec_tests.harness.running import refused

pytestmark = pytest.mark.spec("DOC-2")

PROGRAM = """\
import numpy as np
from minicaffe import brew, core, model_helper, optimizer, workspace

net, model = core.Net("n"), model_helper.ModelHelper("m")
y = net.Conv(["x", "w"], "y", kernel=3, pads=(1, 1, 1, 1), order="NCHW", name="first")
z, old_shape = y.Relu().Reshape([], ["z", "old"], shape=np.array([1, -1]))
left, right = model.Split(z, 2, axis=np.int64(1))
model.Scale(left, "s", scale=2, device_option=core.DeviceOption(0))
brew.conv(model, y, "c", 1, 2, 3, stride=2, weight_init=("XavierFill", {}))
optimizer.build_sgd(model, 0.1, policy="step", stepsize=10, gamma=0.5, max_gradient_norm=1)
net.MyOwn([y], "mine", anything=[1.5]).MyOther(model.MyThird("x", "third", k="v"))
workspace.FetchBlob(model.Iter("counter"))
net.Conv(["x", "w"], "y", kernal=3)  # wrong
net.Conv(["x", "w"], "y", kernel="two")  # wrong
y.MaxPool([], "p", kernal=3)  # wrong
model.MaxPool(y, "p", kernel=2.5)  # wrong
net.Relu(y, "r").Conv(["w"], "c", strides=2)  # wrong
brew.conv(model, y, "c", 1, 2, 3, strid=2)  # wrong
brew.max_pool(model, y, "p", kernel="two")  # wrong
brew.fc(model, y, "f", "two", 3)  # wrong
brew.convv(model)  # wrong
optimizer.build_sgd(model, 0.1, polcy="step")  # wrong
optimizer.build_adam(model, 0.1, policy="step", stepsize=0.5)  # wrong
"""


def test_the_stubs_are_current():
    tool = runpy.run_path(str(ROOT / "tools" / "generate_stubs.py"))
    current = tool["STUB"].read_text(encoding="utf-8") == tool["stub"]()
    assert current, "Run python tools/generate_stubs.py."


@pytest.mark.parametrize(
    "checker",
    [
        pytest.param(
            ["mypy", "--strict", "--follow-imports=silent"], marks=pytest.mark.needs("slow")
        ),
        pytest.param(
            ["pyright", "--pythonpath", sys.executable], marks=pytest.mark.needs("pyright")
        ),
    ],
    ids=["mypy", "pyright"],
)
def test_a_type_checker_reports_the_mistakes_and_nothing_else(checker, tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM, encoding="utf-8")
    command = [sys.executable, "-m", *checker, str(tmp_path / "program.py")]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False).stdout
    wrong = {n for n, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"program\.py:(\d+).* error", said))) == wrong, said


def test_completion_and_help_know_the_operators_and_the_user_s_own(
    net, model, create, own_operators
):
    create(lambda self: None, args={"beta": 1.5, "lambda": int})
    for owner in (net, model, net.AddExternalInput("x"), core.BlobReference("loose")):
        assert {"Conv", "MyOp"} <= dict(inspect.getmembers(owner)).keys()
        assert owner.Conv.__name__ == "Conv"
        assert re.search(
            r"(?s)Conv\(X, W, \[b\]\).*Slide.*`stride` \(1\): How far", owner.Conv.__doc__
        )
        assert inspect.signature(owner.MyOp).parameters["beta"].default == 1.5
    assert "Proto" in dir(net)


@pytest.mark.spec("DOC-1")
@pytest.mark.parametrize(
    ("owner", "left_out", "misspelt", "meant"),
    [
        (core.Net("names"), "Softsign", "Softmaxx", "Softmax"),
        (core.Net("names"), "ClonePartial", "Clon", "Clone"),
        (core.BlobReference("x"), "Pow", "Rellu", "Relu"),
        (ModelHelper("names"), "Validate", "GetParam", "GetParams"),
        (core, "Plan", "Nett", "Net"),
        (brew, "prelu", "max_pol", "max_pool"),
        (optimizer, "build_adadelta", "build_adm", "build_adam"),
    ],
)
def test_a_name_that_only_caffe2_has_is_not_called_a_typo(owner, left_out, misspelt, meant):
    with refused(left_out, "Caffe2 has", "leaves it out", error=AttributeError) as caught:
        getattr(owner, left_out)
    assert "Did you mean" not in str(caught.value)
    with refused(misspelt, f'Did you mean "{meant}"', error=AttributeError):
        getattr(owner, misspelt)


@pytest.mark.spec("DOC-1")
def test_nor_is_such_an_operator_in_a_graph(net):
    net.Proto().op.append(core.CreateOperator("Softsign", "x", "y"))
    with refused('Caffe2 has "Softsign"'):
        net.AddGradientOperators(["y"])
    workspace.FeedBlob("x", "anything")
    with refused('Caffe2 has "Softsign"'):
        workspace.RunNetOnce(net)
    with pytest.raises(AttributeError, match='Caffe2 has "RunPlan"'):
        workspace.RunPlan  # noqa: B018
    with pytest.raises(ImportError, match='Caffe2 has "visualize"'):
        from minicaffe import visualize  # noqa: F401
