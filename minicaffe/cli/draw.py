"""`minicaffe draw`: a net as a graph."""

import argparse
from dataclasses import replace
from pathlib import Path

from minicaffe import net_drawer
from minicaffe.caffe.compile.backward import differentiate
from minicaffe.caffe.compile.in_place import work_in_place
from minicaffe.caffe.compile.sketch import Sketcher, is_known
from minicaffe.caffe.compile.translate import layers_in_state
from minicaffe.caffe.draw import as_operators
from minicaffe.cli import options
from minicaffe.cli.summaries import read_caffe2_net, refuse_net_flags
from minicaffe.errors import NetError, quote
from minicaffe.formats.files import atomic_write, check_output
from minicaffe.formats.kinds import Kind, expect, prefixed_with_path
from minicaffe.gradient import backward_pass
from minicaffe.proto.caffe2_pb2 import NetDef, OperatorDef


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the two files and the flags."""
    parser.add_argument("file", help="a Caffe or Caffe2 net")
    parser.add_argument("output", help="a name that ends in .dot, .svg or .png")
    parser.add_argument("--operators", action="store_true", help="draw operators, not layers")
    parser.add_argument("--backward", action="store_true", help="draw the backward pass's too")
    parser.add_argument("--minimal", action="store_true", help="leave out the blobs")
    parser.add_argument(
        "--rankdir", choices=["TB", "BT", "LR", "RL"], default="TB", help="the direction of flow"
    )
    options.add_looking(parser)


def run(args: argparse.Namespace) -> None:
    """Write the picture."""
    file_format = Path(args.output).suffix.lower().removeprefix(".")
    if file_format not in ("dot", "svg", "png"):
        args.wrong_call(f"the output {quote(args.output)} must end in .dot, .svg or .png")
    check_output(args.output, [args.file])
    kind = expect(args.file, Kind.NET, Kind.TEXT, Kind.CAFFE2_TEXT, Kind.CAFFE2_BINARY)
    with prefixed_with_path(args.file, "", NetError):
        net = caffe_graph(args) if kind in (Kind.NET, Kind.TEXT) else caffe2_graph(args)
    dot = net_drawer.to_dot(net, minimal=args.minimal, rankdir=args.rankdir)
    picture = net_drawer.render(dot, file_format)
    with atomic_write(args.output) as temporary:
        temporary.write_bytes(picture)
    print(f"Wrote {quote(args.output)}.")


def caffe_graph(args: argparse.Namespace) -> NetDef:
    """Return a Caffe net's operators; or its layers, written as if they were operators."""
    net, phase = options.net_to_look_at(args)
    if not (args.operators or args.backward):
        return NetDef(name=net.name, op=as_operators(layers_in_state(net, phase)))

    sketcher = Sketcher(net, phase, dict(args.input))
    plan, graph = sketcher.plan(), NetDef(name=net.name)
    if not args.backward:
        for layer in plan.layers:
            graph.op.extend(layer.operators)
            if not is_known(layer):
                kind = f"{layer.type} ?"
                graph.op.add(type=kind, name=layer.name, input=layer.bottoms, output=layer.tops)
        return graph
    for reason in sketcher.reasons:
        raise NetError(f"The backward pass depends on the {reason}")
    if not plan.loss_weights:  # Without a loss, there would be few gradients to draw.
        plan = replace(plan, force_backward=True)
    plan = work_in_place(plan, keep_values=True)
    backward = differentiate(plan, len(plan.layers), bool(plan.loss_weights), accumulate=False)
    return with_backward(plan.forward_net(), [op for ops in backward.operators[::-1] for op in ops])


def caffe2_graph(args: argparse.Namespace) -> NetDef:
    """Return a Caffe2 net. If it needs a backward pass, that starts from its last output."""
    refuse_net_flags(args, "input", "phase", "level", "stage")
    net = read_caffe2_net(args.file)
    outputs = [name for op in net.op for name in op.output]
    if not (args.backward and outputs) or any(op.is_gradient_op for op in net.op):
        return net
    return with_backward(net, backward_pass(net.op, {outputs[-1]: f"{outputs[-1]}_grad"})[0])


def with_backward(net: NetDef, operators: list[OperatorDef]) -> NetDef:
    """Append operators to a net, marked so that they are drawn apart."""
    for op in operators:
        net.op.append(op)
        net.op[-1].is_gradient_op = True
    return net
