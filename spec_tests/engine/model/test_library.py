"""DOC-1 and DOC-2: light to import, typed, and with the classes of Caffe2's C++."""

import subprocess
import sys

import numpy as np
import pytest

from minicaffe.gradient import GetGradientForOp, GradientWrapper
from minicaffe.proto.caffe2_pb2 import NetDef, OperatorDef
from minicaffe.tensor import Tensor
from minicaffe.workspace import Workspace
from spec_tests.harness.requirements import ROOT
from spec_tests.harness.running import assert_close, normal
from spec_tests.shared import formulas

LIST_IMPORTS = """
import sys
import numpy, numpy.random, google.protobuf.text_format
before = set(sys.modules)
import minicaffe
from minicaffe import brew, core, gradient_checker, model_helper, optimizer, workspace
packages = {name.partition(".")[0] for name in set(sys.modules) - before}
print(*sorted(packages - set(sys.stdlib_module_names) - {"google", "numpy"}))
print(*(part for part in ("cuda", "caffe", "cli") if f"minicaffe.{part}" in sys.modules))
"""


@pytest.mark.spec("DOC-2")
def test_importing_loads_only_numpy_and_protobuf():
    output = subprocess.check_output([sys.executable, "-c", LIST_IMPORTS], text=True)
    assert output.split() == ["minicaffe"]


@pytest.mark.spec("DOC-2")
@pytest.mark.needs("slow")
def test_a_user_s_programs_pass_mypy_strict():
    programs = [f"docs/examples/{name}.py" for name in ("basics", "first_net", "toy_regression")]
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", *programs]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout


def share(workspace, name, values):
    """Feed a blob as C++ does: its tensor takes another's dims, and then its memory."""
    source = Tensor(values.shape, values.ravel(), None)
    tensor = workspace.CreateBlob(name).GetMutable(Tensor)
    tensor.ResizeLike(source)
    tensor.ShareData(source)


def read(workspace, name):
    return workspace.GetBlob(name).Get(Tensor).data(np.float32)


@pytest.mark.spec("DOC-1", "WS-1")
def test_blobs_and_an_operator_in_the_manner_of_cpp(rng):
    workspace, x = Workspace(), normal(rng, 4, 3, 2)
    assert workspace.Blobs() == []
    share(workspace, "X", x)
    assert (workspace.Blobs(), workspace.HasBlob("X"), workspace.HasBlob("Y")) == (
        ["X"],
        True,
        False,
    )
    assert workspace.RunOperatorOnce(OperatorDef(type="Relu", input=["X"], output=["Y"]))
    assert_close(read(workspace, "Y"), np.maximum(x, 0))


@pytest.mark.spec("DOC-1", "GRAD-1", "WS-1")
def test_a_net_and_its_backward_pass_in_the_manner_of_cpp(rng):
    init, net = NetDef(name="init"), NetDef(name="net")
    init.op.add(type="XavierFill", output=["w"]).arg.add(name="shape", ints=[3, 5])
    init.op.add(type="ConstantFill", output=["b"]).arg.add(name="shape", ints=[3])
    forward = [
        net.op.add(type="FC", input=["data", "w", "b"], output=["fc"]),
        net.op.add(type="Sigmoid", input=["fc"], output=["pred"]),
        net.op.add(type="SoftmaxWithLoss", input=["pred", "label"], output=["softmax", "loss"]),
    ]
    net.op.add(type="ConstantFill", input=["loss"], output=["loss_grad"]).arg.add(name="value", f=1)
    for op in reversed(forward):
        output_gradients = [GradientWrapper(f"{name}_grad") for name in op.output]
        net.op.append(GetGradientForOp(op, output_gradients).ops[0])

    workspace = Workspace()
    share(workspace, "data", normal(rng, 4, 5))
    share(workspace, "label", np.array([0, 2, 1, 2], np.int32))
    assert workspace.RunNetOnce(init)
    assert workspace.CreateNet(net)
    data = normal(rng, 4, 5)
    workspace.GetBlob("data").GetMutable(Tensor).ShareData(Tensor([4, 5], data))
    assert workspace.RunNet("net")

    def loss(w):
        return formulas.softmax_loss(1 / (1 + np.exp(-data @ w.T)), np.array([0, 2, 1, 2]))

    assert_close(read(workspace, "loss"), loss(read(workspace, "w")))
    assert_close(read(workspace, "w_grad"), formulas.numeric_gradient(loss, read(workspace, "w")))
