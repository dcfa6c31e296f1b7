"""What the widgets play back is right, and a net shows itself in a notebook."""

import json
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from sitegen import traces

from minicaffe import core, net_drawer
from minicaffe.gradient_checker import finite_differences
from minicaffe.op import describe


@pytest.mark.spec("SITE-5")
def test_the_stepper_shows_the_net_that_the_builder_really_makes():
    net = traces.forward_net()
    net.AddGradientOperators(["loss"])
    trace = traces.stepper()
    assert trace["operators"] == [describe(op) for op in net.Proto().op]
    ran = [frame["at"] for frame in trace["frames"] if "written" in frame]
    assert ran == list(range(len(net.Proto().op)))


@pytest.mark.spec("SITE-5")
@pytest.mark.parametrize("name", ["x", "w", "b", "v", "c"])
def test_the_stepper_ends_with_the_true_gradients(name):
    fed = {key: np.array(value, float) for key, value in traces.FED.items()}

    def loss(value):
        x, w, b, v, c, target = {**fed, name: value}.values()
        h = np.maximum(x @ w.T + b, 0)
        return ((h + h @ v.T + c - target) ** 2).sum() / 2

    shown = json.loads(traces.stepper()["frames"][-1]["blobs"][f"{name}_grad"])
    np.testing.assert_allclose(shown, finite_differences(loss, fed[name], 1e-4), atol=1e-6)


@pytest.mark.spec("SITE-5")
def test_each_column_is_a_window_of_the_padded_image():
    trace = traces.columns()
    assert len(trace["cases"]) == 36
    for settings, case in trace["cases"].items():
        kernel, stride, pad = map(int, settings.split(","))
        padded = np.pad(trace["image"], pad)
        windows = np.lib.stride_tricks.sliding_window_view(padded, (kernel, kernel))
        windows = windows[::stride, ::stride]
        assert (case["down"], case["across"]) == windows.shape[:2]
        assert case["matrix"] == windows.reshape(-1, kernel * kernel).T.tolist()


@pytest.fixture
def no_system_graphviz(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


def texts_in(svg):
    return sorted(text.text for text in ElementTree.fromstring(svg).findall(".//{*}text"))


@pytest.mark.spec("SITE-7")
def test_a_net_is_drawn_with_what_pip_installed(no_system_graphviz, tmp_path):
    net = core.Net("shown")
    net.Relu(["张量"], ["y"])
    assert texts_in(net._repr_svg_()) == ["Relu", "y", "张量"]
    graph = net_drawer.GetPydotGraph(net)
    assert graph.create_png().startswith(b"\x89PNG")
    graph.write_svg(tmp_path / "net.svg")
    assert texts_in((tmp_path / "net.svg").read_bytes()) == ["Relu", "y", "张量"]


@pytest.mark.spec("SITE-7")
def test_without_the_plot_extra_a_notebook_gets_text(no_system_graphviz, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    net = core.Net("shown")
    assert net._repr_svg_() is None
    # A notebook ignores an object that claims to have every method.
    assert not hasattr(net, "_ipython_canary_method_should_not_exist_")
    assert not hasattr(net, "_repr_html_")
