"""CTX-2: choosing a device, and keeping two apart. The second one is a stand-in on the host."""

from types import SimpleNamespace

import pytest

from minicaffe import core, workspace
from minicaffe.context import CONTEXTS, CPUContext, create_context
from minicaffe.errors import OperatorError
from minicaffe.op import Operator, Port, create_operator, make_op, operator, same_as_input
from minicaffe.proto import caffe2_pb2
from minicaffe.proto.caffe2_pb2 import PROTO_CUDA, DeviceOption, NetDef
from minicaffe.tensor import Tensor
from spec_tests.engine.helpers import Elsewhere, negate
from spec_tests.harness.running import floats, refused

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


@pytest.mark.spec("GPU-4", "CTX-2")
def test_the_cuda_package_is_imported_only_for_a_cuda_context(imports):
    assert create_context(DeviceOption()).device == "CPU"
    assert imports == []
    assert create_context(GPU).device == "CUDA"
    assert imports == ["minicaffe.cuda"]


@pytest.mark.spec("CTX-2")
def test_working_space_is_on_the_operator_s_device():
    workspace.FeedBlob("x", floats(1), GPU)
    assert device_of("x") == "CUDA"
    on(GPU, "SquaredL2Distance", ["x", "x"], ["y"]).Run()
    (space,) = vars(workspace.current().scratch).values()
    assert space.context.device == "CUDA"


@pytest.mark.spec("OP-8", "CTX-2")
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


@pytest.mark.spec("TENSOR-3", "CTX-2")
def test_two_devices_share_no_memory():
    with refused("different devices", "share"):
        Tensor([1]).ShareData(Tensor([1], [0.5], StandIn()))


@pytest.mark.spec("MODEL-5", "CTX-2")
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


@pytest.mark.spec("CTX-2")
def test_run_all_on_gpu_marks_both_nets_and_keeps_their_seeds(model):
    model.Proto().device_option.random_seed = 5
    model.RunAllOnGPU(2)
    assert model.Proto().device_option == core.DeviceOption(caffe2_pb2.CUDA, 2, 5)
    assert model.InitProto().device_option == core.DeviceOption(caffe2_pb2.CUDA, 2)


@pytest.mark.spec("CTX-2")
@pytest.mark.usefixtures("own_operators")
def test_an_input_on_another_device_is_refused_with_the_copy_to_make(store, create):
    on_cpu = create(negate)
    with refused('"x" is on CPU', "needed on ELSEWHERE", "CopyCPUToGPU", error=OperatorError):
        type(on_cpu)(on_cpu.definition, store, Elsewhere()).Run()
    store.GetBlob("x").Reset(Tensor([1], floats(1), Elsewhere()))
    with refused('"x" is on ELSEWHERE', "needed on CPU", "CopyGPUToCPU", error=OperatorError):
        on_cpu.Run()


@pytest.mark.spec("CTX-2")
@pytest.mark.usefixtures("own_operators")
def test_outputs_are_on_the_operator_s_device_unless_their_port_says_host(store):
    ports = {"inputs": [Port("X", host=True)], "outputs": ["Y", Port("Z", host=True)]}

    @operator("MyOp", shape=same_as_input, **ports)
    class MyOp(Operator):
        def run(self):
            self.outputs()

    MyOp(make_op("MyOp", ["x"], ["y", "z"]), store, Elsewhere()).Run()
    assert [store.GetBlob(n).Get(Tensor).context.device for n in "yz"] == ["ELSEWHERE", "CPU"]


@pytest.mark.spec("CTX-2", "CTX-3")
@pytest.mark.usefixtures("own_operators")
def test_an_operator_s_option_overrides_its_net_s_field_by_field(store):
    net, op = NetDef(device_option={"random_seed": 1, "node_name": "n"}), make_op("Relu", "x", "y")

    def draw(index):
        return create_operator(op, store, net, index).context.rng.random()

    assert draw(0) == draw(0) != draw(1)
    op.device_option.random_seed = 2
    option = create_operator(op, store, net).context.option
    assert (option.random_seed, option.node_name) == (2, "n")
    assert draw(0) == draw(1) == CPUContext(op.device_option).rng.random()
