"""Python layers, NetSpec, Classifier and `caffe.draw`."""

import gc
import json
import sys
import types
import weakref

import numpy as np
import pytest

from minicaffe import caffe, export
from minicaffe.caffe import layers, params
from minicaffe.cli import main
from minicaffe.errors import MinicaffeError
from spec_tests.caffe.nets import RECORDED, assert_close, make_net, make_solver, parse
from spec_tests.recorded import pycaffe_cases as cases
from spec_tests.recorded.caffe_cases import forced, inputs, layer, load_answers

ANSWERS = load_answers(RECORDED / "pycaffe.npz")


@pytest.fixture(autouse=True)
def module(monkeypatch):
    monkeypatch.setitem(sys.modules, cases.MODULE, cases.python_layers(caffe))
    return sys.modules[cases.MODULE]


def python(name, bottoms="x", tops="y", extra="", module=cases.MODULE):
    settings = f'python_param {{ module: "{module}" layer: "{name}" }} {extra}'
    return layer("Python", bottoms, tops, settings, name=tops or "last")


@pytest.mark.spec("CAFFE-9")
@pytest.mark.parametrize("phase", ["train", "test"])
def test_python_layers_give_caffes_values_and_gradients(phase, tmp_path):
    found = cases.run_python_net(caffe, tmp_path, getattr(caffe, phase.upper()))
    assert_close(found, ANSWERS[phase])


@pytest.mark.gpu
@pytest.mark.spec("CAFFE-9")
def test_python_layers_run_in_a_net_on_the_gpu(tmp_path):
    caffe.set_mode_gpu()
    assert_close(cases.run_python_net(caffe, tmp_path, caffe.TRAIN), ANSWERS["train"])


@pytest.mark.spec("CAFFE-9")
def test_python_layers_train_as_in_caffe(tmp_path):
    assert_close(cases.run_python_solver(caffe, tmp_path), ANSWERS["solver"])


@pytest.mark.spec("CAFFE-9")
def test_its_parameters_are_the_nets_and_are_saved(tmp_path, module):
    text = inputs(x=[1, 2]) + python("Gain")
    net, other = make_net(text), make_net(text)
    assert isinstance(net.layer_dict["y"], module.Gain)
    net.layers[1].blobs[0].data[...] = [3, 4]
    net.save(tmp_path / "w.caffemodel")
    other.copy_from(tmp_path / "w.caffemodel")
    assert other.forward(x=[[1, 10]])["y"].tolist() == [[3, 40]]
    other.blobs["x"].reshape(5, 2)
    other.reshape()
    assert other.blobs["y"].shape == (5, 2)


@pytest.mark.spec("CAFFE-9")
def test_shared_parameters_start_as_their_first_layer_says(module):
    class Other(module.Gain):
        def setup(self, bottom, top):
            super().setup(bottom, top)
            self.blobs[0].data[...] = 9

    module.Other, shared = Other, 'param { name: "w" }'
    net = make_net(
        forced(inputs(x=[1, 2]) + python("Gain", extra=shared) + python("Other", "y", "z", shared))
    )
    assert net.forward(x=[[1, 1]])["z"].tolist() == [[0.25, 2.25]]
    net.backward(z=[[1, 1]])
    assert net.params["y"][0].diff.tolist() == [1, 3]


@pytest.mark.spec("CAFFE-9")
def test_a_layer_needs_no_top_and_goes_when_its_net_does(module):
    class Watch(module.Halve):
        def forward(self, bottom, top):
            self.type, self.seen = "watcher", bottom[0].data.tolist()

    module.Watch = Watch
    net = make_net(inputs(x=[2]) + python("Watch", tops=""))
    net.forward(x=[1, 2])
    assert net.layers[1].seen == [1, 2]
    watcher = weakref.ref(net.layers[1])
    del net
    gc.collect()
    assert watcher() is None


@pytest.mark.spec("CAFFE-9")
def test_a_top_may_be_a_scalar(module):
    class Phase(module.Halve):
        def reshape(self, bottom, top):
            top[0].reshape()

        def forward(self, bottom, top):
            top[0].data[()] = self.phase + 5

    module.Phase = Phase
    assert make_net(python("Phase", "")).forward()["y"].tolist() == 6


@pytest.mark.spec("CAFFE-9")
def test_the_running_script_may_hold_the_class(monkeypatch, module):
    script = types.SimpleNamespace(__file__="folder/my_training.py", Halve=module.Halve)
    monkeypatch.setitem(sys.modules, "__main__", script)
    net = make_net(inputs(x=[1]) + python("Halve", "x", "x", module="my_training"))
    assert net.forward(x=[3])["x"] == 1.5


@pytest.mark.spec("CAFFE-9", "FILE-2")
@pytest.mark.parametrize("kind", [StopIteration, KeyError, OSError])
@pytest.mark.parametrize("method", ["setup", "reshape", "forward", "backward"])
def test_its_exception_comes_out_as_it_is(module, method, kind):
    error = kind("mine")

    def fail(*arguments):
        raise error

    setattr(module.Gain, method, fail)
    with pytest.raises(kind) as caught:
        make_solver(inputs(x=[1, 2]) + python("Gain", extra="loss_weight: 1")).step(1)
    assert caught.value is error
    assert method in ("setup", "reshape") or 'layer "y"' in error.__notes__[0]


@pytest.mark.spec("CAFFE-9")
@pytest.mark.parametrize("method", ["reshape", "forward"])
def test_its_exception_comes_out_of_a_predictor_too(module, method):
    predictor = make_net(inputs(x=[1, 2]) + python("Gain")).predictor()
    setattr(module.Gain, method, lambda *arguments: {}["mine"])
    with pytest.raises(KeyError, match="mine"):
        predictor.run([np.ones((3, 2))])


@pytest.mark.spec("CAFFE-9")
@pytest.mark.parametrize("on_gpu", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_its_tops_are_the_nets_blobs(module, on_gpu):
    class Holder(caffe.Layer):
        def setup(self, bottom, top):
            self.out = top[0]
            top[0].reshape(3)
            top[0].data[...] = [4, 5, 6]

        def reshape(self, bottom, top): ...

        forward = reshape

    module.Holder = Holder
    if on_gpu:
        caffe.set_mode_gpu()
    net = make_net(python("Holder", "", "a") + layer("Power", "a", "b", "power_param { scale: 2 }"))
    assert net.blobs["a"].data.tolist() == [4, 5, 6]
    net.blobs["a"].data[...] = [1, 2, 3]
    assert net.forward()["b"].tolist() == [2, 4, 6]
    net.layers[0].out.data[1] = 10
    assert net.forward()["b"].tolist() == [2, 20, 6]
    net.blobs["a"].reshape(2)
    net.blobs["a"].data[...] = [7, 8]
    assert net.forward()["b"].tolist() == [14, 16]


@pytest.mark.spec("CAFFE-9", "CAFFE-3")
@pytest.mark.parametrize("on_gpu", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_backward_finds_the_top_that_a_later_layer_overwrote(module, on_gpu):
    class Exponential(module.Halve):
        def reshape(self, bottom, top):
            top[0].reshape(*bottom[0].shape)

        def forward(self, bottom, top):
            top[0].data[...] = np.exp(bottom[0].data)

        def backward(self, top, propagate_down, bottom):
            bottom[0].diff[...] = top[0].diff * top[0].data

    module.Exponential, x = Exponential, np.array([0.3, -1.0])
    if on_gpu:
        caffe.set_mode_gpu()
    triple = layer("Power", "y", "y", "power_param { scale: 3 }")
    net = make_net(forced(inputs(x=[2]) + python("Exponential") + triple))
    for _ in range(2):
        np.testing.assert_allclose(net.forward(x=x)["y"], 3 * np.exp(x), 1e-5)
        np.testing.assert_allclose(net.backward(y=[1, 1])["x"], 3 * np.exp(x), 1e-5)
        np.testing.assert_allclose(net.blobs["y"].data, 3 * np.exp(x), 1e-5)


@pytest.mark.spec("CAFFE-9", "FILE-3")
@pytest.mark.parametrize(("home", "name"), [("builtins", "print"), (cases.MODULE, "Gian")])
def test_only_a_subclass_of_layer_is_called(home, name):
    with pytest.raises(MinicaffeError, match=f'no subclass of caffe.Layer named "{name}"'):
        make_net(inputs(x=[1]) + python(name, module=home))


@pytest.mark.spec("CAFFE-9", "FILE-3")
def test_only_the_flag_imports_a_module(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_seven.py").write_text(
        "from minicaffe import caffe\n"
        "class Seven(caffe.Layer):\n"
        "    def setup(self, bottom, top): print('set up')\n"
        "    def reshape(self, bottom, top): top[0].reshape(1)\n"
        "    def forward(self, bottom, top): top[0].data[0] = 7\n"
    )
    (tmp_path / "net.prototxt").write_text(python("Seven", "", module="my_seven"))
    looks = [["show", "net.prototxt"], ["draw", "net.prototxt", "net.dot", "--operators"]]
    timing = ["time", "--model", "net.prototxt", "--iterations", "1"]
    assert [main(words) for words in [*looks, timing]] == [0, 0, 1]
    assert "--layers" in capsys.readouterr().err and "my_seven" not in sys.modules
    try:
        assert main([*timing, "--layers", "my_seven.py"]) == 0
        assert "set up" in capsys.readouterr().out
        assert [main(words) for words in looks] == [0, 0]
        assert "set up" not in capsys.readouterr().out
    finally:
        sys.modules.pop("my_seven", None)
    assert main([*timing, "--layers", "my_eight.py"]) == 2
    assert "my_eight" in capsys.readouterr().err


@pytest.mark.spec("CAFFE-11")
def test_net_spec_writes_pycaffes_text():
    theirs = json.loads((RECORDED / "net_specs.json").read_text(encoding="utf-8"))
    ours = cases.specs(caffe)
    # The two protobufs print floats differently, as 1 or 1.0, so their text is printed again.
    assert list(map(str, ours)) == [str(parse(text)) for text in theirs]


@pytest.mark.spec("CAFFE-11")
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda x: layers.Convolution(x, num_outputs=3), 'layer "y".*mean "num_output"'),
        (lambda x: layers.Pooling(x, kernel_size="3"), 'layer "y", kernel_size'),
        (lambda x: layers.Slice(x, ntop=2), '"y" must be one top'),
    ],
)
def test_a_mistake_in_a_net_spec_names_the_layer(make, cause):
    n = caffe.NetSpec()
    n.y = make(layers.Input())
    with pytest.raises(MinicaffeError, match=cause):
        n.to_proto()
    del n.y
    assert not hasattr(n, "y") and params.Pooling.AVE == 1


@pytest.mark.spec("CAFFE-11")
def test_classifier_predicts_as_pycaffes(tmp_path):
    assert_close(cases.run_classifier(caffe, tmp_path), ANSWERS["classifier"])


@pytest.mark.spec("CAFFE-11")
def test_a_net_is_drawn_for_one_phase_or_for_all(tmp_path):
    net = cases.specs(caffe)[0]
    for phase, has_data in [(None, True), (caffe.TRAIN, True), (caffe.TEST, False)]:
        caffe.draw.draw_net_to_file(net, str(tmp_path / "net.raw"), "TB", phase)
        text = (tmp_path / "net.raw").read_text(encoding="utf-8")
        assert "Convolution" in text and ('"Data' in text) == has_data
    caffe.draw.draw_net_to_file(net, tmp_path / "net.png")
    assert (tmp_path / "net.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.spec("CAFFE-7")
def test_what_pycaffe_has_and_we_lack_is_called_that():
    with pytest.raises(AttributeError, match="part of pycaffe that minicaffe does not have"):
        caffe.Detector  # noqa: B018
    assert not hasattr(caffe, "Nett")
    with pytest.raises(MinicaffeError, match="LSTM is a layer of stock Caffe") as caught:
        make_net(inputs(x=np.ones(1, int)) + layer("LSTM", "x", "y"))
    assert "mean" not in str(caught.value)


@pytest.mark.spec("CAFFE-11")
def test_a_notebook_can_complete_the_names_of_layers():
    assert {"Convolution", "ReLU"} <= set(dir(layers)) and "Pooling" in dir(params)


@pytest.mark.needs("onnx")
@pytest.mark.spec("EXPORT-2")
def test_the_export_of_a_python_layer_is_refused_even_after_a_run():
    net = make_net(inputs(x=[1, 2]) + python("Gain") + layer("ReLU", "y", "z"))
    net.forward()
    with pytest.raises(MinicaffeError, match=r'no form in ONNX:\s+layer "y" \(Python\)'):
        export.to_onnx(net)
