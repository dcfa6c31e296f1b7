"""Random layers and nets give the outputs and gradients that real Caffe gave."""

import pytest

from minicaffe import caffe
from spec_tests.caffe.nets import RECORDED, assert_close
from spec_tests.recorded import caffe_cases

ANSWERS = caffe_cases.load_answers(RECORDED / "nets.npz")
WHOLE_NETS = [case for case in ANSWERS if case.startswith("net-")]


@pytest.mark.spec("CAFFE-6", "CAFFE-8")
@pytest.mark.parametrize("case", [case for case in ANSWERS if case not in WHOLE_NETS])
def test_a_layer_agrees_with_caffe(case, tmp_path):
    assert_close(caffe_cases.run_net(caffe, case, tmp_path), ANSWERS[case])


@pytest.mark.spec("CAFFE-3")
@pytest.mark.parametrize("case", WHOLE_NETS)
def test_a_net_agrees_with_caffe(case, tmp_path):
    assert_close(caffe_cases.run_net(caffe, case, tmp_path), ANSWERS[case])


ON_THE_GPU = ("Conv", "Pooling", "Inner", "LRN", "BatchNorm", "Scale", "ReLU", "Softmax", "Concat")
ON_THE_GPU += ("BNLL", "Threshold", "MVN", "Reduction", "ArgMax", "Embed", "HingeLoss")


@pytest.mark.gpu
@pytest.mark.spec("CAFFE-8", "GPU-3")
@pytest.mark.parametrize("case", [case for case in ANSWERS if case.startswith(ON_THE_GPU)][::3])
def test_a_layer_on_the_gpu_agrees_with_caffe(case, tmp_path):
    caffe.set_mode_gpu()
    assert_close(caffe_cases.run_net(caffe, case, tmp_path), ANSWERS[case])
