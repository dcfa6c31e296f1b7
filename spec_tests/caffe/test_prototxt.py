"""Reading nets and solvers: clean, old, oddly saved and broken."""

import re

import pytest
from google.protobuf import text_format
from hypothesis import given, settings
from hypothesis import strategies as st

from minicaffe.caffe.files.prototxt import read_net, read_solver
from minicaffe.errors import FileError
from minicaffe.proto import caffe_pb2
from spec_tests.caffe.recorded_files import FILES, NET


@pytest.fixture
def saved(tmp_path):
    def save(contents):
        path = tmp_path / "我的 net.prototxt"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    return save


@pytest.mark.spec("CAFFE-5")
def test_an_old_net_is_upgraded_as_caffe_upgrades_it():
    theirs = text_format.Parse((FILES / "upgraded.prototxt").read_text(), caffe_pb2.NetParameter())
    # Caffe leaves empty messages behind, which mean the same as none.
    expected = re.sub(r"  \w+ {\n  }\n", "", str(theirs))
    assert str(read_net(FILES / "old.prototxt")) == expected


@pytest.mark.spec("CAFFE-5")
def test_input_shapes_and_batch_norms_three_params_are_upgraded(saved):
    net = read_net(
        saved("""input: "x" input_shape { dim: [2, 3] }
        layer { type: "BatchNorm" param { lr_mult: 1 } param {} param {} }""")
    )
    assert list(net.layer[0].input_param.shape[0].dim) == [2, 3]
    assert [(spec.lr_mult, spec.decay_mult) for spec in net.layer[1].param] == [(0, 0)] * 3


@pytest.mark.spec("CAFFE-5")
def test_an_old_solver_is_upgraded(saved):
    solver = read_solver(saved("solver_type: ADADELTA net_param { layers { type: RELU } }"))
    assert (solver.type, solver.net_param.layer[0].type) == ("AdaDelta", "ReLU")
    assert not solver.HasField("train_net_param")
    with pytest.raises(FileError, match='both type: "Adam" and "solver_type"'):
        read_solver(saved('solver_type: SGD type: "Adam"'))


@pytest.mark.spec("FILE-1")
@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: ("# old Mac\n" + text).replace("\n", "\r").encode(),
        lambda text: ("# 卷积层\n" + text).encode("gbk"),
        lambda text: ("# réseau <b>\n" + text).encode("latin-1"),
        lambda text: text.replace(" ", "\t").strip().encode(),
    ],
    ids=["bom", "crlf", "cr", "gbk", "latin-1", "tabs"],
)
def test_however_it_was_saved_it_reads_the_same(saved, resave):
    clean = text_format.Parse(NET.read_text(), caffe_pb2.NetParameter())
    assert read_net(saved(resave(NET.read_text()))) == clean


@pytest.mark.spec("FILE-2", "CAFFE-5")
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('layer {\n  name "a" }', "line 2, column 8"),
        ('layer { type: "Pooling"\n\n pooling_param { ceil: false } }', 'line 3.*"ceil_mode"'),
        (
            'layer { type: "Data"\n transform_param { resize_param {} } }',
            "line 2.*resize_param.*fork",
        ),
        ("layer { convolution_param { num_outputs: 3 } }", 'Did you mean "num_output"'),
        ("layer { shuffle_channel_param {} }", "shuffle_channel_param.*fork"),
        ('layer { name: "a"\nlayer { name: "b" }', 'line 2.*"}" missing'),
        ('layer { name: "a" name: "b" }', "multiple"),
        ("layer { clip_param { min: 1 } }", "required field .*max"),
        ("layer { convolution_param { num_output: 9999999999 } }", "line 1"),
        ("layer { loss_weight: 0,5 }", "This setting takes one number"),
        ("layer {} layers {}", 'mixes "layer" with'),
        ('layers { layer { name: "a" } }', "V0"),
        ('input: "x" input_dim: [1, 2, 3]', "1 input, 0 input_shape and 3 input_dim"),
        ("# nothing here\n", "defines no layers"),
        ("layer " + "{ param " * 5000, "line 1"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_net_gets_its_name_the_place_and_the_cause(saved, text, cause):
    with pytest.raises(FileError) as caught:
        read_net(saved(text))
    assert re.search(f"我的 net.prototxt.*{cause}", str(caught.value))
    assert len(str(caught.value)) < 600 and "minicaffe.caffe" not in str(caught.value)


@pytest.mark.spec("FILE-2")
def test_a_terminal_escape_in_a_file_is_not_echoed(saved):
    with pytest.raises(FileError) as caught:
        read_net(saved("layer { \x1b[2J }"))
    assert "\x1b" not in str(caught.value)


PIECES = [b"{", b"}", b'"', b"\\", b"\\x", b"\\U", b"[", b"<", b"-", b"9" * 30, b"\xff", b"\0", b""]


@pytest.mark.spec("FILE-2", "FILE-3")
@settings(derandomize=True, database=None, deadline=None, max_examples=120)
@given(
    st.lists(
        st.tuples(st.integers(0, 700), st.integers(0, 6), st.sampled_from(PIECES)),
        min_size=1,
        max_size=3,
    )
)
def test_a_damaged_prototxt_is_read_or_gets_our_error(tmp_path_factory, edits):
    data = (FILES / "old.prototxt").read_bytes().split(b'layers { name: "ABSVAL"')[0]
    for start, length, piece in edits:
        data = data[:start] + piece + data[start + length :]
    path = tmp_path_factory.getbasetemp() / "damaged.prototxt"
    path.write_bytes(data)
    try:
        assert read_net(path).layer
    except FileError as error:
        assert "damaged.prototxt" in str(error)
