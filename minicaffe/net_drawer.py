"""Drawing a net as a graph.

`to_dot` writes Graphviz's DOT language and needs nothing installed. A picture needs the `plot`
extra. `GetPydotGraph` and `GetPydotGraphMinimal` return pydot objects, as Caffe2's do. Operators
are boxes and blobs are ellipses; the backward pass has a colour and a frame of its own.
"""

import functools
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

from minicaffe.errors import MissingExtraError, printable, require
from minicaffe.proto.caffe2_pb2 import NetDef, OperatorDef

__all__ = ["GetPydotGraph", "GetPydotGraphMinimal", "to_dot", "to_svg"]


class HasProto(Protocol):
    """A `core.Net`, which this module cannot import because it is imported there."""

    def Proto(self) -> NetDef: ...


Drawable = NetDef | HasProto | Iterable[OperatorDef]

LONGEST_LABEL = 80
MOST_EDGES_ACROSS = 20
SECONDS_TO_DRAW = 120
NODE = {"fontname": "Helvetica", "fontsize": "11", "height": "0.3", "color": '"#57606a"'}
BLOB = {"shape": "ellipse", "style": "filled", "fillcolor": "white"}
FORWARD = {"shape": "box", "style": '"rounded,filled"', "fillcolor": '"#cfe3fb"'}
BACKWARD = {**FORWARD, "fillcolor": '"#fcdcb8"'}
FRAME = {
    "label": "backward",
    "labeljust": "l",
    "labelloc": "b",
    "fontsize": "11",
    "fontname": "Helvetica",
    "style": "dashed",
    "color": '"#b35900"',
}
EDGE = {"color": '"#57606a"', "arrowsize": "0.7"}
# An edge by which the backward pass reads a value that the forward pass made.
EDGE_ACROSS = {**EDGE, "color": '"#b35900"', "style": "dashed", "weight": "0"}
LAYOUT = {"nodesep": "0.2", "ranksep": "0.3", "newrank": "true"}


@dataclass
class Graph:
    """Nodes and edges, with Graphviz's attributes. A node's name is its place in `nodes`."""

    name: str
    rankdir: str
    nodes: list[dict[str, str]] = field(default_factory=list)
    edges: list[tuple[int, int]] = field(default_factory=list)
    backward: set[int] = field(default_factory=set)

    def add(self, lines: Iterable[str], style: dict[str, str], backward: bool = False) -> int:
        """Add a node that shows some lines of text, and return its number."""
        self.nodes.append({"label": as_text(*lines), **NODE, **style})
        if backward:
            self.backward.add(len(self.nodes) - 1)
        return len(self.nodes) - 1

    def shorten_edges(self) -> "Graph":
        """In a large net, end each edge across at a dashed copy of its source, inside the frame.

        Hundreds of edges from one end of a graph to the other take Graphviz minutes to lay out,
        and nobody can follow them.
        """
        across = [i for i, edge in enumerate(self.edges) if self.edge_style(*edge) is EDGE_ACROSS]
        if len(across) > MOST_EDGES_ACROSS:
            for index in across:
                source, target = self.edges[index]
                self.edges[index] = (len(self.nodes), target)
                self.backward.add(len(self.nodes))
                self.nodes.append({**self.nodes[source], "style": "dashed"})
        return self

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
        return f"digraph {as_text(self.name)} {{\n" + "".join(f"  {x};\n" for x in lines) + "}\n"

    def pydot(self) -> Any:
        """Return the graph as a `pydot.Dot`."""
        pydot = require("pydot", extra="plot")
        graph = pydot.Dot(as_text(self.name), rankdir=self.rankdir, **LAYOUT)
        for number, node in enumerate(self.nodes):
            graph.add_node(pydot.Node(f"n{number}", **node))
        if self.backward:
            frame = pydot.Cluster("backward", **FRAME)
            for number in sorted(self.backward):
                frame.add_node(pydot.Node(f"n{number}"))
            graph.add_subgraph(frame)
        for a, b in self.edges:
            graph.add_edge(pydot.Edge(f"n{a}", f"n{b}", **self.edge_style(a, b)))
        if shutil.which("dot") is None:  # pydot's create_png, write_svg and so on all call `create`
            graph.create = functools.partial(create_without_dot, graph)
        return graph


def as_text(*lines: str) -> str:
    """Quote lines for DOT, so that nothing in a user's name is read as syntax or as markup."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    short = (x if len(x) <= LONGEST_LABEL else x[:LONGEST_LABEL] + "..." for x in lines if x)
    return '"' + "\\n".join(printable(line).translate(escapes) for line in short) + '"'


def empty_graph(net: Drawable, name: str | None, rankdir: str) -> tuple[Graph, list[OperatorDef]]:
    """Return a graph with no nodes yet, and the operators to draw in it."""
    if isinstance(net, Iterable):
        return Graph(name or "net", rankdir), list(net)
    proto = net if isinstance(net, NetDef) else net.Proto()
    return Graph(name or str(proto.name) or "net", rankdir), list(proto.op)


def full_graph(net: Drawable, name: str | None, rankdir: str) -> Graph:
    """Make a node of each operator, and of each version of each blob."""
    graph, operators = empty_graph(net, name, rankdir)
    latest: dict[str, int] = {}
    for op in operators:
        backward = op.is_gradient_op
        for blob in op.input:
            if blob not in latest:
                latest[blob] = graph.add([str(blob)], BLOB, backward)
        node = graph.add([str(op.type), str(op.name)], BACKWARD if backward else FORWARD, backward)
        graph.edges += [(latest[blob], node) for blob in op.input]
        for blob in op.output:
            latest[blob] = graph.add([str(blob)], BLOB, backward)
            graph.edges.append((node, latest[blob]))
    return graph.shorten_edges()


def minimal_graph(net: Drawable, name: str | None, rankdir: str, prune: bool = False) -> Graph:
    """Make a node of each operator. With `prune`, drop each edge that a longer path implies."""
    graph, operators = empty_graph(net, name, rankdir)
    writer: dict[str, int] = {}
    ancestors: list[set[int]] = []
    for op in operators:
        backward = op.is_gradient_op
        node = graph.add([str(op.type), str(op.name)], BACKWARD if backward else FORWARD, backward)
        parents = {writer[blob] for blob in op.input if blob in writer}
        implied = {far for parent in parents for far in ancestors[parent]} if prune else set()
        ancestors.append(parents | implied)
        graph.edges += [(parent, node) for parent in sorted(parents - implied)]
        writer.update(dict.fromkeys(op.output, node))
    return graph.shorten_edges()


def render(dot: str, file_format: str, layout: str = "dot") -> bytes:
    """Draw DOT text as "svg" or "png", with the system's Graphviz or else the `plot` extra's."""
    if shutil.which(layout) is None:
        graph = require("pygraphviz", extra="plot").AGraph(string=dot)
        return bytes(graph.draw(format=file_format, prog=layout))
    command = [layout, f"-T{file_format}"]
    try:
        return subprocess.run(
            command, input=dot.encode(), capture_output=True, check=True, timeout=SECONDS_TO_DRAW
        ).stdout
    except subprocess.SubprocessError as error:
        raise MissingExtraError(f"Graphviz could not draw this graph: {error}") from error


def create_without_dot(
    graph: Any, prog: str | None = None, format: str = "ps", encoding: str | None = None
) -> bytes:
    """Stand in for `pydot.Dot.create`, which can draw only with the system's Graphviz."""
    return render(graph.to_string(), format, prog or graph.prog)


def GetPydotGraph(operators_or_net: Drawable, name: str | None = None, rankdir: str = "LR") -> Any:
    """Return a `pydot.Dot` of a net's operators and blobs. Its `create_png()` draws it."""
    return full_graph(operators_or_net, name, rankdir).pydot()


def GetPydotGraphMinimal(
    operators_or_net: Drawable,
    name: str | None = None,
    rankdir: str = "LR",
    minimal_dependency: bool = False,
) -> Any:
    """Return a `pydot.Dot` of the operators alone; `minimal_dependency` drops implied edges."""
    return minimal_graph(operators_or_net, name, rankdir, minimal_dependency).pydot()


def to_dot(net: Drawable, *, minimal: bool = False, rankdir: str = "LR") -> str:
    """Return a net as DOT text. A `minimal` graph leaves out the blobs."""
    return (minimal_graph if minimal else full_graph)(net, None, rankdir).dot()


def to_svg(net: Drawable, *, minimal: bool = False, rankdir: str = "TB") -> str | None:
    """Return a net as SVG, or None without the `plot` extra: a notebook then shows text."""
    try:
        return render(to_dot(net, minimal=minimal, rankdir=rankdir), "svg").decode()
    except MissingExtraError:
        return None
