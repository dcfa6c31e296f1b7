"""How the engine keeps two devices apart. The second is a stand-in that uses the host's memory."""

from types import SimpleNamespace

import pytest

from minicaffe import workspace
from minicaffe.context import CONTEXTS, CPUContext, create_context
from minicaffe.op import create_operator, make_op
from minicaffe.proto.caffe2_pb2 import PROTO_CUDA, DeviceOption
from minicaffe.tensor import Tensor
from spec_tests.harness.running import floats, refused

pytestmark = pytest.mark.spec("CTX-2")

GPU = DeviceOption(device_type=PROTO_CUDA)


class StandIn(CPUContext):
    device_type = "CUDA"


@pytest.fixture(autouse=True)
def imports(monkeypatch):
    """Put the stand-in where the CUDA context would be, and list what is imported to find it."""
    imported = []
    monkeypatch.setitem(CONTEXTS._entries, "CUDA", StandIn)
    monkeypatch.setattr(
        "minicaffe.context.importlib", SimpleNamespace(import_module=imported.append)
    )
    return imported


def on(option, type, inputs, outputs, **args):
    definition = make_op(type, inputs, outputs, **args)
    definition.device_option.CopyFrom(option)
    return create_operator(definition, workspace.current())


def device_of(name):
    return workspace.current().GetBlob(name).Get(Tensor).context.device


@pytest.mark.spec("GPU-4")
def test_the_cuda_package_is_imported_only_for_a_cuda_context(imports):
    assert create_context(DeviceOption()).device == "CPU"
    assert imports == []
    assert create_context(GPU).device == "CUDA"
    assert imports == ["minicaffe.cuda"]


def test_working_space_is_on_the_operator_s_device():
    workspace.FeedBlob("x", floats(1), GPU)
    assert device_of("x") == "CUDA"
    on(GPU, "SquaredL2Distance", ["x", "x"], ["y"]).Run()
    (space,) = vars(workspace.current().scratch).values()
    assert space.context.device == "CUDA"


@pytest.mark.spec("OP-8")
@pytest.mark.parametrize(
    ("fed", "needed", "says"),
    [
        (GPU, DeviceOption(), "on CUDA, but is needed on CPU. Bring it over with CopyGPUToCPU, or"),
        (DeviceOption(), GPU, "on CPU, but is needed on CUDA. Bring it over with CopyCPUToGPU, or"),
    ],
    ids=["from the GPU", "from the CPU"],
)
def test_an_input_on_the_other_device_names_the_copy_that_fetches_it(fed, needed, says):
    workspace.FeedBlob("x", floats(1), fed)
    with refused(says):
        on(needed, "Scale", ["x"], ["y"]).Run()


@pytest.mark.spec("TENSOR-3")
def test_two_devices_share_no_memory():
    with pytest.raises(RuntimeError, match=r"^Tensors on different devices cannot share data"):
        Tensor([1]).ShareData(Tensor([1], [0.5], StandIn()))


@pytest.mark.spec("MODEL-5")
def test_where_a_loaded_tensor_goes(tmp_path):
    db, cpu = str(tmp_path / "saved"), DeviceOption()
    workspace.FeedBlob("x", floats(1), GPU)
    on(GPU, "Save", ["x"], [], db=db).Run()

    def load(option, name, **args):
        on(option, "Load", [], [name], db=db, source_blob_names=["x"], **args).Run()
        return device_of(name)

    assert load(cpu, "x") == "CUDA"  # where its blob is
    assert (load(cpu, "a"), load(GPU, "b")) == ("CPU", "CUDA")  # or else where the operator is
    assert load(cpu, "c", keep_device=1) == "CUDA"
