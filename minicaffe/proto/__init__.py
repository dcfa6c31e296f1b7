"""The schemas of every file and graph: `caffe2_pb2` and `caffe_pb2`.

Each is compiled from the `.proto` file beside it by `python tools/generate_protos.py`.
"""

from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from minicaffe.errors import FileError

MessageT = TypeVar("MessageT", bound=Message)


def parse(kind: type[MessageT], data: bytes) -> MessageT:
    """Parse a message from its bytes."""
    try:
        return kind.FromString(data)
    except DecodeError as error:
        raise FileError(f"These {len(data):,} bytes are not a whole {kind.__name__}.") from error
