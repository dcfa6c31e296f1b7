"""Reading nets and solvers from text. protobuf does the parsing; this explains what went wrong."""

import re

from google.protobuf import text_format
from google.protobuf.message import Message

from minicaffe._support.files import FilePath
from minicaffe._support.kinds import Kind, expect, prefixed_with_path, read_text
from minicaffe.caffe.files.upgrade import upgrade_net, upgrade_solver
from minicaffe.errors import FileError, printable, quote, suggest
from minicaffe.proto import caffe_pb2
from minicaffe.proto.caffe_pb2 import NetParameter, SolverParameter

__all__: list[str] = []

# Adding a layer to Caffe meant editing caffe.proto, so many papers came with a Caffe of their own.
FORK_FIELDS = {
    "SSD": [
        "annotated_data_param",
        "detection_evaluate_param",
        "detection_output_param",
        "multibox_loss_param",
        "norm_param",
        "permute_param",
        "prior_box_param",
        "resize_param",
    ],
    "Fast R-CNN": ["roi_pooling_param", "smooth_l1_loss_param"],
    "SegNet": ["upsample_param"],
    "DeepLab": ["interp_param"],
}


def read_net(path: FilePath) -> NetParameter:
    """Read a net definition, and upgrade it to today's format."""
    expect(path, Kind.NET, Kind.TEXT)
    net = NetParameter()
    parse(path, net)
    with prefixed_with_path(path):
        net = upgrade_net(net)
        if not net.layer:
            raise FileError("it defines no layers")
    return net


def read_solver(path: FilePath) -> SolverParameter:
    """Read a solver definition, and upgrade it to today's format."""
    expect(path, Kind.SOLVER, Kind.TEXT)
    solver = SolverParameter()
    parse(path, solver)
    with prefixed_with_path(path):
        return upgrade_solver(solver)


def parse(path: FilePath, message: Message) -> None:
    """Fill a message from a file in protobuf's text format."""
    try:
        text_format.Parse(read_text(path), message)
    except text_format.ParseError as error:
        place = f", line {error.GetLine()}, column {error.GetColumn()}" if error.GetLine() else ""
        raise FileError(f"{quote(path)}{place}: {reworded(error)}") from error
    except RecursionError as error:
        raise FileError(f"{quote(path)} is nested more than 100 levels deep.") from error
    except ValueError as error:
        raise FileError(f"{quote(path)}: {printable(error)}.") from error
    if not message.IsInitialized():
        missing = message.FindInitializationErrors()[0]  # type: ignore[attr-defined]
        raise FileError(f"{quote(path)} lacks the required field {missing}.")


def reworded(error: text_format.ParseError) -> str:
    """Reword the parser's complaint for someone who has never seen the schema."""
    complaint = re.sub(r"^\d+:\d+ : |minicaffe\.caffe2?\.", "", str(error))
    unknown = re.search(r'Message type "(\w+)" has no field named "(\w+)"', complaint)
    if unknown is None:
        # The parser quotes the whole line, and a file may be one line long.
        return printable(complaint if len(complaint) < 300 else "..." + complaint[-200:])
    owner, field = unknown.groups()
    return f"{owner} has no field {quote(field[:100])}.{advice(owner, field)}"


def advice(owner: str, field: str) -> str:
    """Say where an unknown field may have come from."""
    if field == "ceil_mode":
        return " It is a fork's: write round_mode: CEIL for true, or round_mode: FLOOR for false."
    for fork, fields in FORK_FIELDS.items():
        if field in fields:
            return f" It belongs to the {fork} fork of Caffe, whose layers minicaffe does not have."
    if field in ("layer", "layers"):
        return ' Is a "}" missing before this line?'
    schema = caffe_pb2.DESCRIPTOR.message_types_by_name.get(owner)
    nearest = suggest(field, schema.fields_by_name if schema else [])
    return nearest + " If it is spelt rightly, it is misplaced or belongs to a fork of Caffe."
