"""Stage 30: a tensor in the device's memory, and a context that runs operators there."""

import gc

import numpy as np
import pytest

from spec_tests.devices.measuring import (
    RUNNER,
    context_with,
    expect_fetched,
    expect_on_device,
    expect_values,
)
from spec_tests.part_one.driving import listing, make_net
from spec_tests.part_one.expecting import expect, expect_close, expect_equal, expect_error, trying
from spec_tests.part_one.formulas import evaluate, numbers, step

pytestmark = [pytest.mark.gpu, pytest.mark.spec("DEV-1")]

IN_NUMPY = {
    "permute": np.transpose,
    "narrow": lambda x, axis, start, length: x.take(range(start, start + length), axis),
    "expand": np.broadcast_to,
    "view": np.reshape,
}


def test_an_array_goes_to_the_device_and_back(gpu, driver):
    for shape in [(2, 3), (5,), (), (2, 1, 3, 4)]:
        x = numbers(x=shape)["x"]
        with trying("to_host(to_device(x))", {"x": x}):
            given = x.copy()
            with driver.counting() as counts:
                tensor = gpu.to_device(given)
            expect_equal(counts.to_device, x.nbytes, "the bytes copied", blame="to_device")
            given += 1
            expect_values(gpu, tensor, x, "the result", "to_device takes a copy.", "to_host")
            expect_equal(gpu.to_host(tensor).dtype.name, "float32", "its dtype", blame="to_host")


def test_any_array_becomes_float32_row_by_row(gpu, driver):
    x = np.arange(12).reshape(3, 4)
    for given in [x, x / 4, x.astype(np.float32).T, x.astype(np.float32)[::2, 1:]]:
        about = f"x of {given.dtype}, whose strides in numpy are {given.strides} bytes"
        with trying(f"to_device(x), for {about}", {"x": given}):
            tensor, stored = gpu.to_device(given), np.empty(given.size, np.float32)
            strides = (given.shape[1], 1)
            expect_equal(tuple(tensor.strides), strides, "the strides", blame="to_device")
            driver.memcpy_dtoh(stored, tensor.address)
            expect_close(stored, given.ravel(), "the floats at its address", blame="to_device")


def check_views(gpu, driver, x, calls):
    """Each call must give what numpy's does, and show a later change to the first tensor."""
    written = "".join(f".{name}({', '.join(map(str, args))})" for name, *args in calls)
    with trying(f"to_host(to_device(x){written})", {"x": x}):
        tensor = first = gpu.to_device(x)
        expected = x
        with driver.counting() as counts:
            for name, *args in calls:
                tensor, expected = getattr(tensor, name)(*args), IN_NUMPY[name](expected, *args)
        copied = counts.to_host + counts.to_device
        expect(not copied, "that making a view copies nothing", f"{copied} bytes were copied")
        note = (
            f"Yours has the strides {tensor.strides}, and starts {tensor.address - first.address} "
            "bytes after x does. If those are right, the mistake is in to_host."
        )
        blame = f"{type(first).__name__}.{calls[-1][0]}"
        expect_values(gpu, tensor, expected, "the result", note, blame)
        expect_values(gpu, first, x, "x afterwards", "Each method must return a new tensor.")
        driver.memcpy_htod(first.address, np.asarray(2 * x))
        shared = "A view shares the memory of the tensor that it came from."
        expect_values(gpu, tensor, 2 * expected, "the view, once x has been doubled", shared)


def test_each_view_changes_only_the_description(gpu, driver):
    for shape, call in [
        ((2, 3), ("permute", [1, 0])),
        ((2, 3, 4), ("permute", [1, 2, 0])),
        ((4, 3), ("narrow", 0, 1, 2)),
        ((3, 5), ("narrow", 1, 2, 3)),
        ((3,), ("expand", (2, 3))),
        ((3, 1), ("expand", (2, 3, 4))),
        ((), ("expand", (2, 3))),
        ((2, 6), ("view", (3, 2, 2))),
    ]:
        check_views(gpu, driver, numbers(x=shape)["x"], [call])


def test_a_view_of_a_view(gpu, driver):
    x = numbers(x=(4, 3, 2))["x"]
    for calls in [
        [("narrow", 0, 1, 3), ("narrow", 0, 1, 2), ("view", (3, 4))],
        [("permute", [2, 0, 1]), ("narrow", 1, 2, 2), ("permute", [1, 2, 0])],
        [("narrow", 1, 2, 1), ("expand", (2, 4, 5, 2)), ("narrow", 2, 3, 2)],
        [("view", (24, 1)), ("permute", [1, 0]), ("view", (6, 4))],
        [("permute", [1, 0, 2]), ("narrow", 2, 1, 1), ("expand", (3, 4, 3))],
    ]:
        check_views(gpu, driver, x, calls)


def test_a_view_keeps_its_memory_alive(gpu):
    x = numbers(x=(3, 4))["x"]
    advice = "The driver frees memory when nothing holds the object that mem_alloc returned."
    with trying("a view, when the tensor that it came from is gone", {"x": x}, advice):
        view = gpu.to_device(x).view((4, 3)).narrow(0, 1, 2).permute([1, 0]).expand((2, 3, 2))
        gc.collect()
        gpu.to_device(-x)
        expected = np.broadcast_to(x.reshape(4, 3)[1:3].T, (2, 3, 2))
        expect_values(gpu, view, expected, "the view", advice)


def test_a_view_that_cannot_be_is_refused(gpu):
    tensor = gpu.to_device(numbers(x=(2, 3))["x"])
    with trying("x.permute([1, 0]).view((6,)), for x of the shape (2, 3)"):
        expect_error(tensor.permute([1, 0]).view, (6,), naming="contiguous")
    with trying("x.narrow(1, 0, 2).view((4,)), for x of the shape (2, 3)"):
        expect_error(tensor.narrow(1, 0, 2).view, (4,), naming="contiguous")
    for name, *args in [("view", (2, 4)), ("narrow", 1, 2, 2), ("expand", (4, 3))]:
        with trying(f"x.{name}({', '.join(map(str, args))}), for x of the shape (2, 3)"):
            blame = f"{type(tensor).__name__}.{name}"
            expect_error(getattr(tensor, name), *args, naming="", blame=blame)


def test_expand_never_makes_a_tensor_smaller(gpu):
    tensor = gpu.to_device(numbers(x=(2, 3))["x"])
    note = "Only an axis of length 1 may change its length, and no axis may be dropped."
    blame = f"{type(tensor).__name__}.expand"
    for shape in [(1, 3), (3,)]:
        with trying(f"x.expand({shape}), for x of the shape (2, 3)"):
            expect_error(tensor.expand, shape, naming="", blame=blame, note=note)


def test_each_context_has_its_own_blobs(fw, gpu, driver):
    x = numbers(x=(2, 3))["x"]
    for device, on_device in [("CPU", 0), ("CUDA", 24)]:
        with trying(f'FeedBlob("x", ...) and FetchBlob("x") in two Context("{device}")', {"x": x}):
            first, given = gpu.Context(device), x.copy()
            with driver.counting() as counts:
                first.FeedBlob("x", given)
            expect_equal(counts.to_device, on_device, "the bytes copied to the GPU")
            second = context_with(gpu, device, {"x": -x})
            given += 1
            first.FetchBlob("x")[0] += 1
            copies = "Each context has its own blobs, and feeding and fetching both copy."
            expect_fetched(first, {"x": x}, copies, "Context")
            expect_fetched(second, {"x": -x}, copies, "Context")


def test_the_cpu_context_runs_the_operators_of_mycaffe(fw, gpu):
    steps = [step("FC", "x w b", "a"), step("Scale", "a", "a", scale=3.0), step("Relu", "a", "y")]
    inputs = numbers(x=(2, 3), w=(4, 3), b=4)
    with trying(f'Context("CPU").RunNetOnce of\n{listing(steps)}', inputs):
        context = context_with(gpu, "CPU", inputs)
        context.RunNetOnce(make_net(fw, steps))
        expect_fetched(context, evaluate(steps, inputs))


def test_the_registry_chooses_by_device_and_type(fw, gpu, driver):
    fw.RegisterOperator("Halves", lambda x, axis: [x, x])  # so that a net may have this type
    gpu.RegisterOperator(
        "CUDA", "Halves", lambda x, axis: [x.narrow(axis, 0, 1), x.narrow(axis, 1, 1)]
    )
    gpu.RegisterOperator("CPU", "Halves", lambda x, axis: [x + 1, x + 2])
    steps = [step("Halves", "x", "a b", axis=0), step("Halves", "b", "b c", axis=1)]
    x = numbers(x=(2, 2))["x"]
    for device, code, expected in [
        ("CUDA", "x's two halves", {"a": x[:1], "b": x[1:, :1], "c": x[1:, 1:]}),
        ("CPU", "x + 1 and x + 2", {"a": x + 1, "b": x + 3, "c": x + 4}),
    ]:
        example = f'{listing(steps)}\nin Context("{device}"), whose code for Halves gives {code}'
        with trying(example, {"x": x}):
            context = context_with(gpu, device, {"x": x})
            with driver.counting() as counts:
                context.RunNetOnce(make_net(fw, steps))
            expect_on_device(counts)
            expect_fetched(context, expected)


def test_free_deletes_the_blobs_of_the_context(fw, gpu):
    inputs = numbers(x=2, y=3, z=2)
    for device in ("CPU", "CUDA"):
        with trying(f'Free(x, z) in Context("{device}"), and then FetchBlob', inputs):
            context = context_with(gpu, device, inputs)
            fw.FeedBlob("x", inputs["x"])
            context.RunOperatorOnce(fw.CreateOperator("Free", ["x", "z"], []))
            expect(fw.HasBlob("x"), "mycaffe's own x to be left alone", "it is gone", blame=RUNNER)
            for name in ("x", "z"):
                expect_error(context.FetchBlob, name, naming="", blame=RUNNER)
            expect_fetched(context, {"y": inputs["y"]})


def test_the_gpu_does_not_fall_back_on_the_cpu(fw, gpu):
    fw.RegisterOperator("Twice", lambda x: [2 * x])
    with trying('Twice(x) -> y in Context("CUDA"), when only mycaffe has code for Twice'):
        context = context_with(gpu, "CUDA", numbers(x=3))
        op = fw.CreateOperator("Twice", ["x"], ["y"])
        expect_error(context.RunOperatorOnce, op, naming="Twice", blame=RUNNER)
