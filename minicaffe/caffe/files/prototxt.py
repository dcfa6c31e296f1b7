"""Reading nets and solvers from text. protobuf does the parsing; this explains what went wrong."""

import re
from collections.abc import Iterator

from google.protobuf import text_format
from google.protobuf.message import Message

from minicaffe.caffe.files.upgrade import check_layer_count, upgrade_net, upgrade_solver
from minicaffe.errors import FileError, printable, quote, suggest
from minicaffe.formats.files import FilePath
from minicaffe.formats.kinds import Kind, expect, prefixed_with_path, read_text
from minicaffe.proto import caffe_pb2
from minicaffe.proto.caffe_pb2 import LayerParameter, NetParameter, SolverParameter

# A comment, a string, a word, or any other character.
TOKEN = re.compile(r"""#.*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\w+|\S""")
EVERY_LAYERS_FIELDS = ("param", "blobs", "include", "exclude")
# The types of layer whose settings are caffe.proto's alone. Registering a type keeps this true.
STOCK_TYPES: set[str] = set()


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
    text, is_caffes = read_text(path), isinstance(message, NetParameter | SolverParameter)
    with prefixed_with_path(path):  # before the slow work of parsing
        check_layer_count(len(re.findall(r"\blayers?[\s:]*[{<]", re.sub("#.*", "", text))))
    try:
        text_format.Parse(set_aside(text) if is_caffes else text, message)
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


def set_aside(text: str) -> str:
    """Quote each block that caffe.proto cannot hold, unless its layer is of a stock type.

    The block becomes a string in the layer's `own_blocks`. Every line keeps its number.
    """
    pieces, done = [], 0
    for layer_type, start, stop in blocks_of_layers(text):
        is_own = layer_type and layer_type not in STOCK_TYPES
        if is_own and not fits_the_schema(block := text[start:stop]):
            quoted = text_format.MessageToString(LayerParameter(own_blocks=[block])).strip()
            pieces += [text[done:start], quoted, "\n" * block.count("\n")]
            done = stop
    return "".join(pieces) + text[done:]


def blocks_of_layers(text: str) -> Iterator[tuple[str, int, int]]:
    """Yield the start and the end of each block that is directly inside a layer, after its type."""
    opened: list[tuple[str, int]] = []  # the name and the start of each block that we are in
    spans: list[tuple[int, int]] = []
    word, layer_type = ("", 0), ""
    for match in TOKEN.finditer(text):
        token = match[0]
        if token in ("{", "<"):
            opened.append(word)
        elif token in ("}", ">") and opened:
            name, start = opened.pop()
            if name == "layer":
                yield from ((layer_type, *span) for span in spans)
                layer_type, spans = "", []
            elif opened and opened[-1][0] == "layer" and name not in EVERY_LAYERS_FIELDS:
                spans.append((start, match.end()))
            word = (name, start)  # A list of blocks has its name only once.
        elif token[0] in "\"'" and word[0] == "type" and opened and opened[-1][0] == "layer":
            layer_type = token[1:-1]
        elif token.isidentifier():
            word = (token, match.start())


def fits_the_schema(block: str) -> bool:
    """Say whether a block is one of caffe.proto's, with nothing added or missing."""
    try:
        return text_format.Parse(block, LayerParameter()).IsInitialized()
    except text_format.ParseError:
        return False


def reworded(error: text_format.ParseError) -> str:
    """Reword the parser's complaint for someone who has never seen the schema."""
    complaint = re.sub(r"^\d+:\d+ : |minicaffe\.caffe2?\.", "", str(error))
    unknown = re.search(r'Message type "(\w+)" has no field named "(\w+)"', complaint)
    if unknown is None:
        # The parser quotes the whole line, and a file may be one line long.
        return printable(complaint if len(complaint) < 300 else "..." + complaint[-200:])
    owner, field = unknown.groups()
    if field.isdecimal():  # as in "device_id: 0,1" or "base_lr: 0,01"
        return "This setting takes one number. Name only one GPU, and write decimals with a point."
    return f"{owner} has no field {quote(field[:100])}.{advice(owner, field)}"


def advice(owner: str, field: str) -> str:
    """Say where an unknown field may have come from."""
    if field in ("layer", "layers"):
        return ' Is a "}" missing before this line?'
    schema = caffe_pb2.DESCRIPTOR.message_types_by_name.get(owner)
    nearest = suggest(field, schema.fields_by_name if schema else [])
    return nearest + " If it is spelt rightly, it is misplaced or belongs to a fork of Caffe."
