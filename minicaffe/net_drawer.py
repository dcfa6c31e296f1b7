"""Drawing a net as a graph.

`to_dot` writes Graphviz's DOT language and needs nothing installed. A picture needs the `plot`
extra. `GetPydotGraph` and `GetPydotGraphMinimal` return pydot objects, as Caffe2's do. Operators
are boxes and blobs are ellipses; the backward pass has a colour and a frame of its own.
"""

from collections.abc import Iterable
from typing import Any

from minicaffe.errors import FileError, MissingExtraError, printable, require
from minicaffe.net import NetLike, net_definition
from minicaffe.proto.caffe2_pb2 import OperatorDef

__all__ = ["GetPydotGraph", "GetPydotGraphMinimal", "to_dot", "to_svg"]


Drawable = NetLike | Iterable[OperatorDef]

LONGEST_LABEL = 80
MOST_EDGES_ACROSS = 20
MOST_NODES = 20_000
MOST_PIXELS = 250_000_000
LONGEST_SMOOTH_SIDE = 32_000  # in pixels. Graphviz's smooth PNG writer shrinks a longer picture.
FONT = {"fontname": "Helvetica", "fontsize": "11"}
NODE = {**FONT, "height": "0.3", "color": '"#57606a"'}
BLOB = {"shape": "ellipse", "style": "filled", "fillcolor": "white"}
FORWARD = {"shape": "box", "style": '"rounded,filled"', "fillcolor": '"#cfe3fb"'}
BACKWARD = {**FORWARD, "fillcolor": '"#fcdcb8"'}
DASHED = {"color": '"#b35900"', "style": "dashed"}
FRAME = {"label": "backward", "labeljust": "l", "labelloc": "b", **FONT, **DASHED}
EDGE = {"color": '"#57606a"', "arrowsize": "0.7"}
# An edge by which the backward pass reads a value that the forward pass made.
EDGE_ACROSS = {**EDGE, **DASHED, "weight": "0"}
LAYOUT = {"nodesep": "0.2", "ranksep": "0.3", "newrank": "true"}


class Graph:
    """Nodes and edges, with Graphviz's attributes. A node's name is its place in `nodes`."""

    def __init__(
        self, net: Drawable, name: str | None, rankdir: str, minimal: bool, prune: bool = False
    ) -> None:
        """Make a node of each operator and, unless `minimal`, of each version of each blob.

        With `prune`, drop each edge that a longer path implies.
        """
        if isinstance(net, bytes) or not isinstance(net, Iterable):
            proto = net_definition(net)
            net, name = proto.op, name or str(proto.name)
        self.name, self.rankdir = as_text(name or "net"), rankdir
        self.nodes: list[dict[str, str]] = []
        self.edges: list[tuple[int, int]] = []
        self.backward: set[int] = set()
        source: dict[str, int] = {}  # the node that each blob's latest version is read from
        ancestors: dict[int, set[int]] = {}

        def add(style: dict[str, str], *lines: str | bytes) -> int:
            return self.add({"label": as_text(*map(str, lines)), **NODE, **style}, backward)

        for op in net:
            backward = op.is_gradient_op
            for blob in (blob for blob in op.input if blob not in source and not minimal):
                source[blob] = add(BLOB, blob)
            node = add(BACKWARD if backward else FORWARD, op.type, op.name)
            parents = {source[blob] for blob in op.input if blob in source}
            implied = {far for parent in parents for far in ancestors[parent]} if prune else set()
            ancestors[node] = parents | implied
            self.edges += [(parent, node) for parent in sorted(parents - implied)]
            for blob in op.output:
                source[blob] = node if minimal else add(BLOB, blob)
                self.edges += [] if minimal else [(node, source[blob])]
        self.shorten_edges()

    def add(self, attributes: dict[str, str], backward: bool) -> int:
        """Add a node, and return its number."""
        if backward:
            self.backward.add(len(self.nodes))
        self.nodes.append(attributes)
        return len(self.nodes) - 1

    def shorten_edges(self) -> None:
        """In a large net, end each edge across at a dashed copy of its source, inside the frame.

        Hundreds of edges from one end of a graph to the other take Graphviz minutes to lay out,
        and nobody can follow them.
        """
        across = [i for i, edge in enumerate(self.edges) if self.edge_style(*edge) is EDGE_ACROSS]
        for index in across if len(across) > MOST_EDGES_ACROSS else ():
            source, target = self.edges[index]
            self.edges[index] = self.add({**self.nodes[source], "style": "dashed"}, True), target

    def edge_style(self, source: int, target: int) -> dict[str, str]:
        """Return the attributes of an edge."""
        return EDGE_ACROSS if target in self.backward and source not in self.backward else EDGE

    def dot(self) -> str:
        """Return the graph in the DOT language."""

        def listed(attributes: dict[str, str]) -> str:
            return "[" + ", ".join(f"{key}={value}" for key, value in attributes.items()) + "]"

        lines = [f"rankdir={as_text(self.rankdir)}", f"graph {listed(LAYOUT)}"]
        lines += [f"n{number} {listed(node)}" for number, node in enumerate(self.nodes)]
        if self.backward:
            members = " ".join(f"n{number}" for number in sorted(self.backward))
            lines.append(f"subgraph cluster_backward {{ graph {listed(FRAME)} {members} }}")
        lines += [f"n{a} -> n{b} {listed(self.edge_style(a, b))}" for a, b in self.edges]
        return f"digraph {self.name} {{\n" + "".join(f"  {x};\n" for x in lines) + "}\n"

    def pydot(self) -> Any:
        """Return the graph as a `pydot.Dot`."""
        pydot = require("pydot", extra="plot")
        graph = pydot.Dot(self.name, rankdir=self.rankdir, **LAYOUT)
        for number, node in enumerate(self.nodes):
            graph.add_node(pydot.Node(f"n{number}", **node))
        if self.backward:
            frame = pydot.Cluster("backward", **FRAME)
            for number in sorted(self.backward):
                frame.add_node(pydot.Node(f"n{number}"))
            graph.add_subgraph(frame)
        for a, b in self.edges:
            graph.add_edge(pydot.Edge(f"n{a}", f"n{b}", **self.edge_style(a, b)))

        def create(prog: str | None = None, format: str = "ps", encoding: object = None) -> bytes:
            return render(graph.to_string(), format, prog or graph.prog)

        graph.create = create  # create_png, write_svg and so on call this. pydot's needs `dot`.
        return graph


def as_text(*lines: str) -> str:
    """Quote lines for DOT, so that nothing in a user's name is read as syntax or as markup."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    short = (x if len(x) <= LONGEST_LABEL else x[:LONGEST_LABEL] + "..." for x in lines if x)
    return '"' + "\\n".join(printable(line).translate(escapes) for line in short) + '"'


def render(dot: str, file_format: str, layout: str = "dot") -> bytes:
    """Draw DOT text as "svg", "png" or another of Graphviz's formats, or leave it as "dot"."""
    if file_format in ("dot", "raw"):
        return dot.encode()
    graph = require("pygraphviz", extra="plot").AGraph(string=dot)
    if len(graph) > MOST_NODES:
        raise FileError(f"A picture may have {MOST_NODES:,} nodes, not {len(graph):,}. Write .dot.")
    graph.layout(layout)
    *_, width, height = (float(points) * 96 / 72 for points in graph.graph_attr["bb"].split(","))
    if file_format == "png" and width * height > MOST_PIXELS:
        raise FileError(f"A PNG of {width:,.0f} x {height:,.0f} pixels is too large. Write .svg.")
    is_long = file_format == "png" and max(width, height) > LONGEST_SMOOTH_SIDE
    return bytes(graph.draw(format="png:gd" if is_long else file_format))


def GetPydotGraph(operators_or_net: Drawable, name: str | None = None, rankdir: str = "LR") -> Any:
    """Return a `pydot.Dot` of a net's operators and blobs. Its `create_png()` draws it."""
    return Graph(operators_or_net, name, rankdir, minimal=False).pydot()


def GetPydotGraphMinimal(
    operators_or_net: Drawable,
    name: str | None = None,
    rankdir: str = "LR",
    minimal_dependency: bool = False,
) -> Any:
    """Return a `pydot.Dot` of the operators alone; `minimal_dependency` drops implied edges."""
    return Graph(operators_or_net, name, rankdir, True, minimal_dependency).pydot()


def to_dot(net: Drawable, *, minimal: bool = False, rankdir: str = "LR") -> str:
    """Return a net as DOT text. A `minimal` graph leaves out the blobs."""
    return Graph(net, None, rankdir, minimal).dot()


def to_svg(net: Drawable, *, minimal: bool = False, rankdir: str = "TB") -> str | None:
    """Return a net as SVG, or None without the `plot` extra: a notebook then shows text."""
    try:
        return render(to_dot(net, minimal=minimal, rankdir=rankdir), "svg").decode()
    except (MissingExtraError, FileError):
        return None
