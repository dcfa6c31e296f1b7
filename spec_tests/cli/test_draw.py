"""draw, and net_drawer behind it."""

import itertools
import re
import shutil
import struct
import sys
from xml.etree import ElementTree

import pytest

from minicaffe import core, net_drawer

pytestmark = pytest.mark.spec("CLI-5")

NASTY = ['say "hi"', "back\\slash\\", "<b>x</b>", "&lt; \\N \\n", '"]; evil -> n0; //', "卷积 a:b"]


def nodes_and_edges(dot):
    labels = dict(re.findall(r'(n\d+) \[label="(.*?)",', dot))
    edges = [(labels[a], labels[b]) for a, b in re.findall(r"(n\d+) -> (n\d+)", dot)]
    return list(labels.values()), edges


def residual_net():
    net = core.Net("residual")
    hidden = net.Sigmoid("x", "h")
    net.Sum([hidden.Scale([], "t").Relu([], "t"), hidden], "y")
    return net


def test_each_write_to_a_blob_is_a_node():
    nodes, edges = nodes_and_edges(net_drawer.to_dot(residual_net()))
    assert nodes == ["x", "Sigmoid", "h", "Scale", "t", "Relu", "t", "Sum", "y"]
    assert sorted(edges) == sorted([*itertools.pairwise(nodes), ("h", "Sum")])


def test_pydot_graphs_from_a_net_its_proto_or_its_operators():
    net = residual_net()
    for drawable in (net, net.Proto(), net.Proto().op):
        graph = net_drawer.GetPydotGraph(drawable, "mine", rankdir="TB")
        assert (len(graph.get_nodes()), len(graph.get_edges())) == (9, 9)
        assert graph.get_rankdir() == "TB" and "mine" in graph.get_name()

    chain = [("Sigmoid", "Scale"), ("Scale", "Relu"), ("Relu", "Sum")]
    for prune, expected in [(False, [*chain, ("Sigmoid", "Sum")]), (True, chain)]:
        graph = net_drawer.GetPydotGraphMinimal(net, minimal_dependency=prune)
        assert sorted(nodes_and_edges(graph.to_string())[1]) == sorted(expected)


def backward_nodes(dot):
    members = re.search(r"cluster_backward \{.*\] (.*) \}", dot)[1].split()
    return {re.search(rf'{member} \[label="(.*?)",', dot)[1] for member in members}


def test_a_caffe_net_is_drawn_as_layers_or_operators_and_needs_no_data(run, folder):
    shutil.rmtree("raw_lmdb")
    drawn = {}
    for flag in ("", "--operators", "--backward"):
        run(f"draw small.prototxt out.dot --minimal {flag}")
        drawn[flag] = (folder / "out.dot").read_text()
    assert (r"ReLU\nrelu", r"InnerProduct\nfc") in nodes_and_edges(drawn[""])[1]
    assert ("Relu", "FC") in nodes_and_edges(drawn["--operators"])[1]
    assert "Gradient" not in drawn["--operators"]
    assert {"FCGradient", "ConvGradient"} <= backward_nodes(drawn["--backward"])
    assert "FC" not in backward_nodes(drawn["--backward"])


def test_a_net_without_a_loss_gets_a_backward_pass_from_its_output(run, folder):
    (folder / "net.pb").write_bytes(residual_net().Proto().SerializeToString())
    (folder / "deploy.prototxt").write_text(
        'input: "x" input_dim: [1, 2, 3, 4] layer { type: "Sigmoid" bottom: "x" top: "y" }'
    )
    for name in ("net.pb", "deploy.prototxt"):
        run(f"draw {name} out.dot --backward")
        assert "SigmoidGradient" in backward_nodes((folder / "out.dot").read_text())


def test_without_graphviz_a_picture_is_refused_and_a_notebook_gets_text(run, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert '"plot" extra' in run("draw net.prototxt out.svg", status=1).err
    assert not (folder / "out.svg").exists()
    assert residual_net()._repr_svg_() is None


def nasty_net():
    net = core.Net('<script>"\x1b')
    net.Sum([*NASTY, "\x1b[2J"], "y")
    return net


@pytest.mark.spec("CLI-7")
def test_names_cannot_break_out_of_their_quotes():
    dot = net_drawer.to_dot(nasty_net())
    outside = re.sub(r'"(\\.|[^"\\])*"', "", dot)
    assert outside.count("->") == 8 and not re.search('["<\\\\]|evil', outside)
    assert "\x1b" not in dot


@pytest.mark.spec("CLI-7")
def test_graphviz_shows_each_name_as_it_is():
    for svg in (nasty_net()._repr_svg_(), net_drawer.GetPydotGraph(nasty_net()).create_svg()):
        texts = [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]
        assert sorted(texts) == sorted([*NASTY, r"\x1b[2J", "Sum", "y"])
        assert "<script" not in str(svg)


@pytest.mark.parametrize(("name", "mark"), [("out.png", b"\x89PNG"), ("out.SVG", b"<svg")])
def test_pictures_are_written(run, folder, name, mark):
    run(f"draw small.prototxt {name} --backward")
    assert mark in (folder / name).read_bytes()[:1000]


def test_a_long_picture_keeps_its_size_and_one_too_large_is_refused(run, folder, monkeypatch):
    def size(count):
        chain = 'layer { type: "TanH" bottom: "x" top: "x" }\n' * count
        (folder / "long.prototxt").write_text(chain)
        run("draw long.prototxt out.png")
        return struct.unpack(">II", (folder / "out.png").read_bytes()[16:24])

    short, long = size(3), size(500)
    assert long[0] >= 0.9 * short[0] and long[1] > 2**15
    monkeypatch.setattr(net_drawer, "MOST_PIXELS", 1_000_000)
    assert ".svg" in run("draw long.prototxt out.png", status=1).err
    monkeypatch.setattr(net_drawer, "MOST_NODES", 1000)
    assert "1,001" in run("draw long.prototxt out.svg", status=1).err


@pytest.mark.parametrize(("depth", "copies"), [(10, False), (50, True)])
def test_in_a_large_net_the_backward_pass_reads_copies(depth, copies):
    net = core.Net("deep")
    for index in range(depth):
        last = net.Sigmoid(f"x{index}", f"x{index + 1}")
    net.AddGradientOperators([last])
    dot = net_drawer.to_dot(net)
    nodes, edges = nodes_and_edges(dot)
    assert ("x5", "SigmoidGradient") in edges
    assert nodes.count("x5") == 1 + copies and ("x5" in backward_nodes(dot)) == copies
