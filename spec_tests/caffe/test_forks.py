"""Files from forks of Caffe, and the settings of a user's own layers."""

import subprocess
import sys

import numpy as np
import pytest

from minicaffe import caffe
from minicaffe.caffe.files.prototxt import read_net
from minicaffe.cli import main
from minicaffe.errors import MinicaffeError
from minicaffe.formats.stored import encode_blob
from minicaffe.proto import wire
from minicaffe.proto.caffe_pb2 import FillerParameter
from spec_tests.caffe.nets import RECORDED, dense, make_net
from spec_tests.recorded.caffe_cases import inputs, layer

FIELDS = {
    "scale": 2,
    "eps": 1e-5,
    "note": "none",
    "flip": True,
    "limit": int,
    "mode": ("NEAREST", "LINEAR"),
    "fallback": ("NEAREST", "LINEAR"),
    "size": [int],
    "filler": FillerParameter,
    "box": [{"side": 1.0, "corner": {"x": [float]}}],
}


@pytest.fixture
def build(tmp_path):
    """Build a net whose layer reads one block, and return what it read."""
    seen = []

    def run(text, block="mine_param", fields=FIELDS):
        @caffe.layer_type("Mine")
        def mine(layer):
            seen.append(layer.settings(block, **fields))
            layer.emit("Copy", layer.bottoms, layer.tops)

        path = tmp_path / "net.prototxt"
        path.write_text(inputs(x=[2]) + layer("Mine", "x", "y", text), encoding="utf-8")
        caffe.Net(path, caffe.TEST)
        return seen[-1]

    yield run
    caffe.LAYERS.discard("Mine")


@pytest.mark.spec("CAFFE-10")
@pytest.mark.parametrize("block", ["mine_param", "scale_param", "norm_param", "options"])
def test_a_layer_reads_its_own_block_whatever_its_name(build, block):
    found = build(
        f"""{block}: {{  # a comment with a }} and a "
          scale: -3 mode: LINEAR size: 4 size: [5, 6] note: "a }} é\\n" flip: false
          filler {{ type: "xavier" }}
          box <side: 2> box {{ corner {{ x: 0.1 }} }}
        }}""",
        block,
    )
    assert (found.scale, found.eps, found.note, found.flip) == (-3, 1e-5, "a } é\n", False)
    assert (found.mode, found.fallback) == (found.LINEAR, found.NEAREST)
    assert found.size == [4, 5, 6] and not found.HasField("limit")
    assert found.filler == FillerParameter(type="xavier")
    assert [(box.side, box.corner.x) for box in found.box] == [(2, []), (1, [0.1])]


@pytest.mark.spec("CAFFE-10")
def test_a_block_may_be_absent_or_happen_to_fit_caffes_schema(build):
    assert build("").scale == 2
    assert build("power_param { scale: 0.1 }", "power_param", {"scale": 1.0}).scale == 0.1
    assert build("power_param { scale: 3 }", "power_param", {"scale": 1}).scale == 3
    assert build("clip_param { min: 3 }", "clip_param", {"min": 0, "max": 6}).max == 6


@pytest.mark.spec("CAFFE-10", "FILE-2")
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mine_param { scael: 3 }", 'layer "mine_y".*mine_param.*"scael"'),
        ("mine_param { mode: CUBIC }", "CUBIC"),
        ("mine_param { scale: 1.5 }", "1.5"),
        ("mine_param { } mine_param { }", "multiple"),
        ("mien_param { scale: 3 }", "mien_param.*does not read it"),
        ("scale_param { bias_trem: true }", "scale_param.*does not read it"),
        ("mine_param {\n\n} botom: 'x'", 'line 4.*mean "bottom"'),
        ("include { phse: TEST }", 'mean "phase"'),
    ],
)
def test_no_setting_is_dropped_in_silence(build, text, cause):
    with pytest.raises(MinicaffeError, match=cause) as caught:
        build(text)
    assert len(str(caught.value).partition("prototxt")[2]) < 250


@pytest.mark.spec("CAFFE-10")
@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("ReLU", "mine_param { scale: 3 }"),
        ("Convolution", "convolution_param { hole: 2 }"),
        ("Permute", "permute_param { ordre: 0 }"),
        ("LSTM", "recurrent_param { num_outptu: 2 }"),
    ],
)
def test_an_unknown_setting_of_a_stock_layer_is_an_error(kind, text, tmp_path):
    (tmp_path / "net.prototxt").write_text(layer(kind, "x", "y", text))
    with pytest.raises(MinicaffeError, match=r"line 1.*has no field"):
        read_net(tmp_path / "net.prototxt")


@pytest.mark.spec("CAFFE-10", "CAFFE-1")
def test_a_users_layer_wins_over_a_newer_built_in(tmp_path):
    text = inputs(x=[1]) + layer("ELU", "x", "y", "elu_param { alpha: 2 }")
    (tmp_path / "net.prototxt").write_text(
        text + layer("Normalize", "y", "z", "norm_param { k: 5 }")
    )
    program = """
from minicaffe import caffe
@caffe.layer_type("ELU")
def elu(layer):
    layer.emit("Scale", layer.bottoms, layer.tops, scale=layer.proto.elu_param.alpha)
@caffe.layer_type("Normalize")
def normalize(layer):
    layer.emit("Scale", layer.bottoms, layer.tops, scale=layer.settings("norm_param", k=1.0).k)
print(caffe.Net("net.prototxt", caffe.TEST).forward(x=[3])["z"])
"""
    command = [sys.executable, "-c", program]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == "[30.]"


@pytest.mark.spec("CAFFE-10")
def test_a_forks_weights_load_whatever_numbers_its_settings_have(tmp_path):
    values = np.arange(6, dtype=np.float32).reshape(2, 3)
    fields = {1: b"y", 7: encode_blob(values), 139: b"\xff", 202: b"\x0a\x09", 500001: b"\xff"}
    stored = b"".join(wire.encode_field(number, data) for number, data in fields.items())
    stored += wire.encode_field(7, encode_blob(values[:, 0]))
    (tmp_path / "fork.caffemodel").write_bytes(wire.encode_field(100, stored))
    net = make_net(inputs(x=[1, 3]) + dense("x", "y"))
    net.copy_from(tmp_path / "fork.caffemodel")
    np.testing.assert_array_equal(net.params["y"][0].data, values)


@pytest.mark.spec("CAFFE-10")
@pytest.mark.filterwarnings("default")
def test_show_and_draw_go_past_an_unknown_layer(tmp_path, capsys):
    path, picture = str(tmp_path / "net.prototxt"), tmp_path / "net.dot"
    (tmp_path / "net.prototxt").write_text(
        inputs(x=[4, 3])
        + layer("Upsample", "x", "up", "upsample_param { scale: 2 } param { lr_mult: 1 }", "up")
        + dense("up", "after")
        + dense("x", "beside")
        + layer("EuclideanLoss", "after beside", "", "loss_weight: 2", "loss")
    )
    assert main(["show", path]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "up Upsample ? ? ? after InnerProduct ? ? ? beside InnerProduct 4 x 2 8 24" in printed
    assert "8 + ? parameters; 24 + ? multiply-adds" in printed and 'type "Upsample"' in printed
    for flags, marked in [([], False), (["--operators"], True)]:
        assert main(["draw", path, str(picture), *flags]) == 0
        text = picture.read_text(encoding="utf-8")
        assert "Upsample" in text and ("Upsample ?" in text and "FC" in text) == marked
    assert main(["draw", path, str(picture), "--backward"]) == 1
    assert 'type "Upsample"' in capsys.readouterr().err


@pytest.mark.spec("CAFFE-10", "FILE-2")
def test_show_checks_the_wiring_of_layers_that_it_cannot_look_into(tmp_path, capsys):
    source = 'data_param { source: "absent" backend: LMDB batch_size: 2 }'
    text = layer("Data", "", "x", source) + layer("ReLU", "missing", "y")
    (tmp_path / "net.prototxt").write_text(text)
    assert main(["show", str(tmp_path / "net.prototxt")]) == 1
    assert '"missing"' in capsys.readouterr().err


@pytest.mark.spec("CLI-1")
@pytest.mark.filterwarnings("default")
def test_a_flag_for_caffe_nets_is_not_ignored_in_silence(tmp_path, capsys):
    path = str(RECORDED.parent / "caffe2" / "predict_net.pb")
    for words in (["show", path], ["draw", path, str(tmp_path / "net.dot")]):
        assert main([*words, "--stage", "deploy"]) == 2
        assert "--stage" in capsys.readouterr().err


@pytest.mark.spec("FILE-4")
def test_draw_does_not_overwrite_the_net(tmp_path):
    path, text = tmp_path / "net.dot", inputs(x=[1])
    path.write_text(text)
    assert main(["draw", str(path), str(path)]) == 1
    assert path.read_text() == text


@pytest.mark.spec("CAFFE-10", "CLI-4")
def test_show_takes_the_shape_of_a_python_layers_data_from_the_user(tmp_path, capsys):
    path = tmp_path / "net.prototxt"
    path.write_text(layer("Python", "", "x") + dense("x", "y"))
    assert main(["show", str(path)]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "y InnerProduct ? ? ?" in printed and "--input x=SHAPE" in printed
    assert main(["show", str(path), "--input", "x=5,7"]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "y InnerProduct 5 x 2 16 70" in printed and "?" not in printed
    assert main(["show", str(path), "--input", "y=5,7"]) == 1


@pytest.mark.spec("CLI-4")
def test_show_goes_past_a_pooling_mask_which_a_net_refuses(tmp_path, capsys):
    text = inputs(x=[1, 2, 4, 6]) + layer("Pooling", "x", "y m", "pooling_param { kernel_size: 2 }")
    text += layer("Upsample", "y m", "z", name="up")
    (tmp_path / "net.prototxt").write_text(text, encoding="utf-8")
    assert main(["show", str(tmp_path / "net.prototxt")]) == 0
    assert "the mask" in capsys.readouterr().out
    with pytest.raises(MinicaffeError, match="1 top"):
        make_net(text)
