"""The schemas, the wire format, and the conversions between messages and arrays."""

import json
import runpy

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool
from hypothesis import given, settings
from hypothesis import strategies as st

from minicaffe.caffe import io
from minicaffe.errors import FileError
from minicaffe.proto import caffe2_pb2, caffe_pb2, wire
from minicaffe.proto.student_pb2 import student
from minicaffe.proto.wire import WireType
from spec_tests.caffe.recorded_files import ANSWERS, FILES, MEAN, ROOT
from spec_tests.recorded.schema_table import schema_table


@pytest.mark.spec("PROTO-1")
@pytest.mark.parametrize(("field", "size"), [("desk", 1), ("room", 2), ("locker", 2), ("bus", 3)])
def test_a_tag_grows_after_15_and_after_2047(field, size):
    tag = wire.encode_tag(student.DESCRIPTOR.fields_by_name[field].number, WireType.VARINT)
    assert len(tag) == size
    assert student(**{field: 1}).SerializePartialToString() == tag + b"\x01"


@pytest.mark.spec("PROTO-1")
@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.integers(-(2**63), 2**63 - 1))
def test_varints_are_protobufs(value):
    theirs = caffe_pb2.SolverParameter(random_seed=value).SerializeToString()
    assert theirs[2:] == wire.encode_varint(value)
    assert wire.decode_varint(theirs, 2) == (value % 2**64, len(theirs))


@pytest.mark.spec("PROTO-1")
def test_walking_a_message_finds_each_wire_type():
    message = student(age=300, name="Mei", marks=[1, 2]).SerializeToString()
    message += b"\x35" + b"four" + b"\x39" + b"eight..."
    assert [(number, kind, bytes(value)) for number, kind, value in wire.fields(message)] == [
        (1, WireType.VARINT, b"\xac\x02"),
        (2, WireType.SIZED, b"Mei"),
        (4, WireType.VARINT, b"\x01"),
        (4, WireType.VARINT, b"\x02"),
        (6, WireType.FIXED32, b"four"),
        (7, WireType.FIXED64, b"eight..."),
    ]
    assert student.FromString(b"\x08\x01" + wire.encode_field(2, b"x" * 200)).name == "x" * 200


@pytest.mark.spec("PROTO-1", "FILE-2")
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\x12\x05abc", "needs 5 bytes, but only 3"),
        (b"\x08\x80", "no end"),
        (b"\x08" + b"\x80" * 10 + b"\x01", "no end"),
        (b"\x08\x01\x00", "byte 2 is not the start"),
        (b"\x0f", "byte 0 is not the start"),
    ],
)
def test_bytes_that_are_no_message_are_refused(data, cause):
    with pytest.raises(FileError, match=cause):
        list(wire.fields(data))


@pytest.mark.spec("PROTO-1")
def test_the_lesson_sends_a_student_through_a_socket(capsys):
    names = runpy.run_path(str(ROOT / "docs" / "examples" / "wire_format.py"))
    assert names["received"] == student(age=18, name="Mei", grade=146)
    printed = capsys.readouterr().out
    assert "146 is 10010010 00000001" in printed
    assert "name is required" in printed


@pytest.mark.spec("PROTO-2")
def test_blobs_are_byte_for_byte_pycaffes():
    array, recorded = ANSWERS["array"], ANSWERS["blob"].tobytes()
    assert io.array_to_blobproto(array, 2 * array).SerializeToString() == recorded
    blob = caffe_pb2.BlobProto.FromString(recorded)
    np.testing.assert_array_equal(io.blobproto_to_array(blob), array)
    np.testing.assert_array_equal(io.blobproto_to_array(blob, return_diff=True), 2 * array)


@pytest.mark.spec("PROTO-2")
def test_blob_vectors_go_both_ways():
    arrays, recorded = [ANSWERS["array"], ANSWERS["array"][0]], ANSWERS["vector"].tobytes()
    parse = caffe_pb2.BlobProtoVector.FromString
    assert parse(io.arraylist_to_blobprotovector_str(arrays)) == parse(recorded)
    for ours, theirs in zip(io.blobprotovector_str_to_arraylist(recorded), arrays, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.spec("PROTO-2")
def test_legacy_shapes_doubles_scalars_and_strided_arrays(rng):
    assert io.blobproto_to_array(caffe_pb2.BlobProto.FromString(MEAN.read_bytes())).shape == (
        (1, 3, 7, 9)
    )
    doubles = rng.normal(size=(2, 3))
    blob = caffe_pb2.BlobProto(shape={"dim": [2, 3]}, double_data=doubles.ravel())
    np.testing.assert_array_equal(io.blobproto_to_array(blob), doubles)
    for array in (np.array(2.5), np.arange(6.0).reshape(2, 3).T, np.zeros((0, 3))):
        back = io.blobproto_to_array(io.array_to_blobproto(array))
        np.testing.assert_array_equal(back, array, strict=True)


@pytest.mark.spec("PROTO-2")
def test_datums_hold_bytes_floats_or_an_encoded_image():
    array = ANSWERS["array"]
    datum = io.array_to_datum(array, 7)
    assert datum.SerializeToString() == ANSWERS["float_datum"].tobytes()
    np.testing.assert_array_equal(io.datum_to_array(datum), array)

    pixels = ANSWERS["lmdb/0/data"][0].astype(np.uint8)
    datum = io.array_to_datum(pixels)
    assert datum.data == pixels.tobytes() and not datum.HasField("label")
    np.testing.assert_array_equal(io.datum_to_array(datum), pixels, strict=True)

    encoded = caffe_pb2.Datum(data=(FILES / "images" / "0.png").read_bytes(), encoded=True)
    np.testing.assert_array_equal(io.datum_to_array(encoded), pixels)


@pytest.mark.spec("PROTO-2", "FILE-2")
def test_a_message_that_contradicts_its_shape_is_refused():
    with pytest.raises(FileError, match=r"\(2, 3\) holds 5 values"):
        io.blobproto_to_array(caffe_pb2.BlobProto(shape={"dim": [2, 3]}, data=[0] * 5))
    with pytest.raises(FileError, match=r"\(1, 2, 3\) holds 5 values"):
        io.datum_to_array(caffe_pb2.Datum(channels=1, height=2, width=3, data=b"12345"))
    with pytest.raises(ValueError, match="channels, height, width"):
        io.array_to_datum(np.zeros((2, 3)))


def recorded_schema(name):
    return json.loads((FILES.parent / f"{name}_schema.json").read_text())


@pytest.mark.spec("PROTO-3")
def test_caffes_schema_is_whole():
    ours, theirs = schema_table(caffe_pb2), recorded_schema("caffe")
    assert {name: ours.get(name) for name in theirs} == theirs
    # What Caffe gained after 1.0, the release that was recorded, with the numbers that it got.
    ssd = ("Permute", "Normalize", "PriorBox", "NonMaximum", "SaveOutput", "DetectionOutput")
    added = {name for name in ours.keys() - theirs.keys() if not name.startswith(ssd)}
    assert {name: ours[name].split()[0] for name in added} == {
        "LayerParameter.permute_param": "202",  # these four are the SSD fork's
        "LayerParameter.prior_box_param": "203",
        "LayerParameter.detection_output_param": "204",
        "LayerParameter.norm_param": "206",
        "LayerParameter.clip_param": "148",
        "LayerParameter.swish_param": "147",
        "SolverParameter.weights": "42",
        "PoolingParameter.round_mode": "13",
        "PoolingParameter.RoundMode.CEIL": "0",
        "PoolingParameter.RoundMode.FLOOR": "1",
        "LayerParameter.own_blocks": "500001",  # minicaffe's own, as are the next two
        "SolverState.type": "500001",
        "PoolingParameter.ceil_mode": "500001",
        "ClipParameter.min": "1",
        "ClipParameter.max": "2",
        "SwishParameter.beta": "1",
    }


@pytest.mark.spec("PROTO-3")
def test_caffe2s_schema_agrees_on_every_message_that_we_use():
    ours, theirs = schema_table(caffe2_pb2), recorded_schema("caffe2")
    owners = {name.split(".")[0] for name in ours}
    assert {"NetDef", "OperatorDef", "Argument", "TensorProto", "BlobProto"} <= owners
    assert ours == {name: entry for name, entry in theirs.items() if name.split(".")[0] in owners}


@pytest.mark.spec("PROTO-3")
@pytest.mark.parametrize(
    ("package", "file", "module"),
    [("caffe", "caffe.proto", caffe_pb2), ("caffe2", "caffe2/proto/caffe2.proto", caffe2_pb2)],
)
def test_the_originals_names_are_still_free(package, file, module):
    original = descriptor_pb2.FileDescriptorProto(name=file, package=package)
    original.message_type.add(name="BlobProto")
    pool = descriptor_pool.Default()
    pool.AddSerializedFile(original.SerializeToString())  # what the original's module does
    assert pool.FindMessageTypeByName(f"{package}.BlobProto") != module.BlobProto.DESCRIPTOR


@pytest.mark.spec("PROTO-1", "PROTO-3")
@pytest.mark.parametrize("name", ["caffe", "caffe2", "student"])
def test_the_generated_code_is_not_stale(name):
    tool = runpy.run_path(str(ROOT / "tools" / "generate_protos.py"))
    source = ROOT / "minicaffe" / "proto" / f"{name}.proto"
    assert 'syntax = "proto2";' in source.read_text(encoding="utf-8")
    generated = source.with_name(f"{name}_pb2.py").read_text(encoding="utf-8")
    assert generated == tool["module_text"](source), "Run python tools/generate_protos.py"
