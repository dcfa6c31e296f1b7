"""CTX-1 and CTX-3: one device's memory, copies, math functions and random numbers."""

import dataclasses
import warnings

import numpy as np
import pytest

import minicaffe
from minicaffe import core, math_functions, workspace
from minicaffe.context import Context, CPUContext, create_context
from minicaffe.errors import DeviceError, RegistryError
from minicaffe.proto import caffe2_pb2
from minicaffe.proto.caffe2_pb2 import DeviceOption
from minicaffe.typemeta import TypeMeta
from spec_tests.harness.running import floats, refused


def draws(context):
    return context.rng.random(3).tolist()


@pytest.mark.spec("CTX-1", "CTX-2")
@pytest.mark.parametrize("option", [None, DeviceOption()], ids=["none", "empty"])
def test_the_default_context_is_the_cpu(option):
    context = create_context(option)
    assert isinstance(context, CPUContext)
    assert isinstance(context, Context)
    assert (context.device_type, context.device) == ("CPU", "CPU")


@pytest.mark.spec("CTX-1", "REG-2")
@pytest.mark.parametrize(("number", "name"), [(caffe2_pb2.PROTO_OPENCL, "OPENCL"), (77, "77")])
def test_a_device_without_a_context_is_refused_by_name(number, name):
    with refused("device", f'"{name}"', error=RegistryError):
        create_context(DeviceOption(device_type=number))


@pytest.mark.spec("CTX-1")
def test_new_allocates_a_flat_buffer(context):
    buffer = context.New(TypeMeta.Make(np.int16), 6)
    assert (buffer.shape, buffer.dtype) == ((6,), np.int16)


@pytest.mark.spec("CTX-1")
def test_running_out_of_memory_is_our_error_and_says_how_much():
    with refused("memory", f"{2**62:,} bytes", error=DeviceError):
        CPUContext().New(TypeMeta.Make(np.float32), 2**60)


@pytest.mark.spec("CTX-1")
def test_copy_moves_the_first_elements_to_the_device_and_back(context):
    there, back = context.New(TypeMeta.Make(np.float32), 3), floats(0, 0, 0)
    context.Copy(3, floats(1, 2, 3), there)
    context.Copy(2, there, back)
    assert back.tolist() == [1, 2, 0]


@pytest.mark.spec("CTX-1")
def test_the_cpu_copies_only_its_own_memory():
    with refused("device", error=DeviceError):
        CPUContext().Copy(1, object(), floats(0))
    with refused("device", error=DeviceError):
        CPUContext().Copy(1, floats(0), object())


@pytest.mark.spec("CTX-1")
def test_a_context_computes_on_its_own_memory(context):
    buffer, result = context.New(TypeMeta.Make(np.float32), 2), floats(0, 0)
    with context.SwitchToDevice():
        context.math.set(2, 3, buffer)
        context.math.sqr(2, buffer, buffer)
    context.FinishDeviceComputation()
    context.Copy(2, buffer, result)
    assert result.tolist() == [9, 9]


@pytest.mark.spec("CTX-1")
def test_each_of_the_cpu_s_math_functions_is_the_one_of_that_name():
    for name, function in dataclasses.asdict(CPUContext.math).items():
        assert function.__name__ in (name, f"caffe_{name}", f"caffe_cpu_{name}")
    assert CPUContext.math.gemm is math_functions.caffe_cpu_gemm


@pytest.mark.spec("CTX-1")
def test_dividing_by_zero_on_a_device_is_silent():
    with warnings.catch_warnings(action="error"), CPUContext().SwitchToDevice():
        assert floats(1) / floats(0) == np.inf


@pytest.mark.spec("CTX-3")
def test_a_context_s_generator_moves_on():
    context = CPUContext(DeviceOption(random_seed=1))
    assert draws(context) != draws(context)


@pytest.mark.spec("CTX-3")
@pytest.mark.parametrize("seed", [0, 5])
def test_one_seed_and_stream_give_the_same_numbers(seed):
    option = DeviceOption(random_seed=seed)
    assert (
        draws(create_context(option)) == draws(CPUContext(option)) == draws(CPUContext(option, 0))
    )
    assert draws(create_context(option, 1)) != draws(create_context(option, 0))
    assert draws(CPUContext(option)) != draws(CPUContext(DeviceOption(random_seed=seed + 1)))


@pytest.mark.spec("CTX-3")
def test_the_global_seed_repeats_what_follows_while_contexts_still_differ():
    def two_contexts(seed):
        minicaffe.seed(seed)
        return draws(CPUContext()), draws(CPUContext())

    first, second = two_contexts(0)
    assert first != second
    assert two_contexts(0) == (first, second)
    assert two_contexts(1) != (first, second)
    assert two_contexts(None) != two_contexts(None)


@pytest.mark.spec("CTX-3")
def test_the_global_seed_restarts_a_context_that_exists():
    context = CPUContext()
    minicaffe.seed(3)
    first = draws(context)
    assert draws(context) != first
    minicaffe.seed(3)
    assert draws(context) == first


@pytest.mark.spec("CTX-3")
def test_the_global_seed_leaves_a_context_with_its_own_alone():
    context = CPUContext(DeviceOption(random_seed=1))
    first = draws(context)
    minicaffe.seed(3)
    assert first + draws(context) == CPUContext(context.option).rng.random(6).tolist()


@pytest.mark.spec("CTX-3")
@pytest.mark.usefixtures("on_both_paths")
def test_two_fills_under_one_net_seed_differ():
    net = core.Net("seeded")
    net.Proto().device_option.random_seed = 1
    blobs = [net.GaussianFill([], name, shape=[3]) for name in "ab"]
    workspace.RunNetOnce(net)
    assert not np.array_equal(*workspace.FetchBlobs(blobs))


@pytest.mark.spec("CTX-3")
@pytest.mark.parametrize("old_draws_first", [False, True])
def test_after_a_seed_no_two_contexts_draw_alike_however_old_they_are(old_draws_first):
    def after_seeding():
        old = []
        for earlier_seed in (None, 7):
            minicaffe.seed(earlier_seed)
            old += [CPUContext(), CPUContext()]
        minicaffe.seed(7)
        early = [draws(context) for context in old] if old_draws_first else []
        return early + [draws(context) for context in [CPUContext(), CPUContext(), *old]]

    drawn = after_seeding()
    assert len(set(map(tuple, drawn))) == len(drawn)
    assert after_seeding() == drawn


@pytest.mark.spec("CTX-3")
def test_an_older_context_starts_again_as_it_did_and_then_goes_on():
    minicaffe.seed(3)
    contexts = [CPUContext(), CPUContext()]
    first = [context.rng.random(2).tolist() for context in contexts]
    minicaffe.seed(3)
    assert [[context.rng.random(), context.rng.random()] for context in contexts] == first


@pytest.mark.spec("CTX-3")
def test_contexts_from_before_several_seeds_all_draw_differently():
    contexts = []
    for _ in range(4):
        minicaffe.seed(3)
        contexts.append(CPUContext())
    assert len({context.rng.random() for context in contexts}) == 4
