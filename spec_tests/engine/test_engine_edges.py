"""The engine at the edges of what it accepts: empty sizes, odd layouts, and reused names."""

import threading

import numpy as np
import pytest

from minicaffe import core, workspace
from minicaffe.blob import BlobStore
from minicaffe.gradient import backward_pass
from minicaffe.math_functions import caffe_cpu_gemm
from minicaffe.op import make_op
from minicaffe.tensor import as_elements
from spec_tests.harness.running import floats, refused


@pytest.mark.spec("MATH-1", "MATH-6")
@pytest.mark.parametrize("sizes", [(-1, 0, 0), (0, -1, 0), (0, 0, -1)])
def test_gemm_refuses_a_negative_size_that_a_0_would_hide(sizes):
    with refused("negative"):
        caffe_cpu_gemm(False, False, *sizes, 1, floats(1), floats(1), 0, floats(1))


@pytest.mark.spec("MATH-1")
def test_a_sum_of_no_products_is_0():
    c = floats(7)
    caffe_cpu_gemm(False, False, 1, 1, 0, 1, floats(), floats(), 0, c)
    assert c.tolist() == [0]


@pytest.mark.spec("TYPE-2")
def test_strings_keep_their_shape():
    array, _ = as_elements([["a"], ["é"]])
    assert array.tolist() == [[b"a"], ["é".encode()]]


@pytest.mark.spec("NET-4")
def test_each_thread_has_its_own_working_space():
    store, seen = BlobStore(), []
    store.scratch.mine = True
    thread = threading.Thread(target=lambda: seen.append(vars(store.scratch)))
    thread.start()
    thread.join()
    assert (seen, store.root_folder) == ([{}], ".")


@pytest.mark.spec("WS-4")
def test_resetting_reports_success():
    assert workspace.ResetWorkspace() is True


@pytest.mark.spec("NET-6")
def test_inference_reads_values_only_from_a_list_of_integers():
    workspace.blobs.update(x=floats(1, 2), dims=np.array([2, 1]), table=np.array([[2, 1]]))
    known = workspace._describe_tensors()
    assert [known[name].values for name in ("x", "dims", "table")] == [None, (2, 1), None]


@pytest.mark.spec("GRAD-2")
def test_a_blob_has_no_gradient_if_its_earliest_version_has_none():
    ops = [make_op("StopGradient", ["x"], ["x"]), make_op("Tanh", ["x"], ["loss"])]
    assert list(backward_pass(ops, {"loss": None})[1]) == ["loss"]


@pytest.mark.spec("NET-4")
def test_a_dag_starts_an_operator_while_an_unrelated_one_is_still_running():
    released, waits = threading.Event(), []
    net = core.Net("overlapping")
    net.Python(lambda inputs, outputs: waits.append(released.wait(10)))([], "slow")
    net.ConstantFill([], "first")
    net.Python(lambda inputs, outputs: released.set())("first", "second")
    net.Proto().type = "dag"
    workspace.RunNetOnce(net)
    assert waits == [True]
