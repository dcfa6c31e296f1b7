r"""Write a number in as few bytes as it needs

Return the bytes of a varint: 300 becomes b"\xac\x02". Zero takes one byte.

A negative number is written as its 64-bit two's complement, which is the number plus 2**64. Deal
with that first, since shifting a negative int in Python never reaches 0.

A bytearray is a list of bytes that you can append to, and bytes(...) freezes one.

Check:  python -m exercises check varint-encode
Stuck:  python -m exercises hint varint-encode
"""

def encode_varint(value: int) -> bytes:
    """Write a number seven bits at a time, lowest first. A byte's top bit says "more follows"."""
    value %= 2**64  # A negative number goes as its two's complement, in all ten bytes.
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)
