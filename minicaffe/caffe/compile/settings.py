"""The settings of a user's layer, which caffe.proto does not know.

Adding a layer to Caffe meant adding a message to caffe.proto. Here the layer's function describes
its fields by their defaults, a message is made from those, and protobuf reads the text as usual.
"""

import hashlib
import re
from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pool, message_factory, text_format
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.message import Message

from minicaffe.errors import NetError, printable, quote
from minicaffe.proto import caffe_pb2

TYPES = {bool: "TYPE_BOOL", int: "TYPE_INT64", float: "TYPE_DOUBLE", str: "TYPE_STRING"}


def block_name(text: str) -> str:
    """Return the name at the start of a block, such as "upsample_param { scale: 2 }"."""
    return re.split(r"\W", text, maxsplit=1)[0]


def read_block(text: str, name: str, fields: Mapping[str, object]) -> Any:
    """Read a block, given the fields that it may have."""
    file = FileDescriptorProto(dependency=[caffe_pb2.DESCRIPTOR.name])
    describe(file.message_type.add(name="Layer"), {name: dict(fields)})
    # protobuf keeps a schema for good, so equal schemas get one name and others never share one.
    file.name = file.package = "own" + hashlib.sha256(file.SerializeToString()).hexdigest()
    try:
        schema = descriptor_pool.Default().FindFileByName(file.name)
    except KeyError:
        schema = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    layer = message_factory.GetMessageClass(schema.message_types_by_name["Layer"])()
    try:
        return getattr(text_format.Parse(text, layer), name)
    except text_format.ParseError as error:
        complaint = re.sub(rf"^\d+:\d+ : |{file.package}\.Layer\.?(Of_)?", "", str(error))
        raise NetError(f"In its {name}: {printable(complaint[-300:])}") from error


def describe(message: DescriptorProto, fields: Mapping[str, object]) -> None:
    """Add fields to a message's schema, as `LayerBuilder.settings` explains them."""
    for number, (name, default) in enumerate(fields.items(), 1):
        field = message.field.add(name=name, number=number, label=Field.LABEL_OPTIONAL)
        if isinstance(default, list) and len(default) == 1:
            field.label, default = Field.LABEL_REPEATED, default[0]
        kind = default if isinstance(default, type) else type(default)
        if isinstance(default, dict):
            field.type_name = f"Of_{name}"
            describe(message.nested_type.add(name=field.type_name), default)
        elif isinstance(default, tuple):
            field.type_name = "Of_" + "_".join(default)
            if all(enum.name != field.type_name for enum in message.enum_type):
                values = message.enum_type.add(name=field.type_name).value
                for index, word in enumerate(default):
                    values.add(name=word, number=index)
        elif issubclass(kind, Message):
            field.type_name = f".{kind.DESCRIPTOR.full_name}"
        elif kind in TYPES:
            field.type = Field.Type.Value(TYPES[kind])
            if default is not kind and field.label == Field.LABEL_OPTIONAL:
                field.default_value = str(default).lower() if kind is bool else str(default)
        else:
            raise NetError(f"{default!r} does not describe a setting, such as {quote(name)}.")
