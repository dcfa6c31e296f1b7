"""Chapter 4: the wire format."""

import pytest

from minicaffe.errors import FileError
from minicaffe.proto.student_pb2 import student
from minicaffe.proto.wire import (
    WireType,
    decode_tag,
    decode_varint,
    encode_tag,
    encode_varint,
    fields,
)
from spec_tests.course.chapters.expecting import expect, raises, step

pytestmark = pytest.mark.spec("PROTO-1")


def listed(found):
    return [(field.number, field.wire_type.name, bytes(field.value)) for field in found]


class TestVarintEncode:
    @step("numbers from 0 up")
    def test_a_small_number_is_one_byte(self):
        expect(encode_varint(18), b"\x12")
        expect(encode_varint(127), b"\x7f")
        expect(encode_varint(0), b"\x00")
        expect(type(encode_varint(18)), bytes)

    def test_the_lowest_seven_bits_come_first(self):
        expect(encode_varint(300), b"\xac\x02")
        expect(encode_varint(128), b"\x80\x01")
        expect(encode_varint(16384), b"\x80\x80\x01")

    @step("negative numbers")
    def test_a_negative_number_takes_ten_bytes(self):
        expect(encode_varint(-2), b"\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01")

    @pytest.mark.parametrize("grade", [146, 16383, 2_000_000_011, -77_777])
    def test_protobuf_itself_writes_the_same(self, grade):
        expect(encode_varint(grade), student(grade=grade).SerializePartialToString()[1:])


class TestVarintDecode:
    def test_it_returns_the_number_and_the_position_after_it(self):
        expect(decode_varint(b"\x12"), (18, 1))
        expect(decode_varint(b"\xac\x02"), (300, 2))
        expect(decode_varint(b"\x80\x80\x01"), (16384, 3))

    def test_it_begins_at_start_and_stops_at_the_numbers_end(self):
        expect(decode_varint(b"\xff\xff\xac\x02\x07", start=2), (300, 4))
        expect(decode_varint(memoryview(b"\x01\x7f\x01"), start=1), (127, 2))

    def test_ten_bytes_hold_64_bits(self):
        expect(decode_varint(b"\x00" + b"\xff" * 9 + b"\x01", start=1), (2**64 - 1, 11))

    @pytest.mark.parametrize("data", [b"", b"\xac", b"\xff" * 10 + b"\x01"])
    def test_a_number_with_no_end_is_refused(self, data):
        with raises(FileError):
            decode_varint(data)


class TestWireTags:
    @step("writing a tag")
    def test_a_tag_is_the_number_and_then_three_bits_of_wire_type(self):
        expect(encode_tag(1, WireType.VARINT), b"\x08")
        expect(encode_tag(2, WireType.SIZED), b"\x12")
        expect(encode_tag(15, WireType.FIXED32), b"\x7d")

    def test_a_tag_is_a_varint(self):
        expect(encode_tag(16, WireType.VARINT), b"\x80\x01")
        expect(encode_tag(2048, WireType.SIZED), b"\x82\x80\x01")

    @step("reading a tag")
    def test_a_tag_is_read_back(self):
        expect(decode_tag(b"\x12"), (2, WireType.SIZED, 1))
        expect(decode_tag(b"\xff\x85\x01\x07", start=1), (16, WireType.FIXED32, 3))
        expect(type(decode_tag(b"\x12")[1]), WireType)

    @step("refusing a bad tag")
    @pytest.mark.parametrize("data", [b"\x02", b"\x0b", b"\x0c", b"\x0e", b"\x0f"])
    def test_field_0_and_unknown_wire_types_are_refused(self, data):
        with raises(FileError):
            decode_tag(data)


class TestWireFields:
    @step("varints and sized values")
    def test_a_varint_and_a_string(self):
        found = listed(fields(b"\x08\xac\x02" + b"\x12\x03Mei"))
        expect(found, [(1, "VARINT", b"\xac\x02"), (2, "SIZED", b"Mei")])

    def test_a_length_is_a_varint_too(self):
        message = student(age=18, name="x" * 200, room=5).SerializeToString()
        expect([(f.number, len(f.value)) for f in fields(message)], [(1, 1), (2, 200), (16, 1)])

    def test_a_message_or_a_value_may_be_empty(self):
        expect(listed(fields(b"")), [])
        expect(listed(fields(b"\x12\x00")), [(2, "SIZED", b"")])

    def test_a_value_is_a_view_and_not_a_copy(self):
        expect([type(field.value) for field in fields(b"\x12\x03Mei")], [memoryview])

    @step("values of a fixed size")
    def test_a_float_and_a_double(self):
        found = listed(fields(b"\x0dabcd" + b"\x11abcdefgh" + b"\x18\x01"))
        expect(
            found, [(1, "FIXED32", b"abcd"), (2, "FIXED64", b"abcdefgh"), (3, "VARINT", b"\x01")]
        )

    @step("a message that is cut short")
    @pytest.mark.parametrize("message", [b"\x12\x04Mei", b"\x0dabc"])
    def test_a_value_that_is_cut_short_is_refused(self, message):
        with raises(FileError):
            list(fields(message))

    def test_with_partial_it_is_given_as_far_as_it_goes(self):
        expect(listed(fields(b"\x12\x09Mei", partial=True)), [(2, "SIZED", b"Mei")])
