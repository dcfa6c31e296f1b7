"""A schema as a table of names, numbers and defaults, for comparing ours with an original's."""

import json
import os
import sys

from google.protobuf.descriptor_pb2 import FileDescriptorProto


def schema_table(module):
    """Return {"Message.field": "number rule type default packed"}, and enum values likewise."""
    schema = FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
    table = {}

    def add(scope, messages, enums):
        for enum in enums:
            for value in enum.value:
                table[f"{scope}{enum.name}.{value.name}"] = str(value.number)
        for message in messages:
            for field in message.field:
                kind = field.type_name.replace(f".{schema.package}.", "") or field.type
                packed = " packed" if field.options.packed else ""
                default = field.default_value
                if default and field.type == field.TYPE_FLOAT:  # Runtimes spell floats differently.
                    default = format(float(default), "g")
                entry = f"{field.number} {field.label} {kind} [{default}]{packed}"
                table[f"{scope}{message.name}.{field.name}"] = entry
            add(f"{scope}{message.name}.", message.nested_type, message.enum_type)

    add("", schema.message_type, schema.enum_type)
    return table


def record(module, name):
    """Write a module's table into the folder that the command line names, or else this one."""
    folder = sys.argv[1] if len(sys.argv) > 1 else os.path.dirname(os.path.abspath(__file__))
    with open(os.path.join(folder, name), "w") as file:
        json.dump(schema_table(module), file, indent=0, sort_keys=True)
