r"""Read it back

decode_varint(b"\xff\xac\x02\x07", start=1) is (300, 3). The position counts from the beginning of
`data`, so that the caller can go on from there.

Files get damaged. Raise a FileError if the data ends before the number does, or if the number has
not ended after _LONGEST_VARINT (10) bytes.

Check:  python -m exercises check varint-decode
Stuck:  python -m exercises hint varint-decode
"""

from minicaffe.errors import FileError
from minicaffe.proto.wire import Bytes, _LONGEST_VARINT


def decode_varint(data: Bytes, start: int = 0) -> tuple[int, int]:
    """Return the unsigned number that begins at `start`, and the position after it."""
    value = 0
    for count, byte in enumerate(data[start : start + _LONGEST_VARINT]):
        value |= (byte & 0x7F) << (7 * count)
        if byte < 0x80:
            return value, start + count + 1
    raise FileError(f"the number at byte {start:,} has no end")
