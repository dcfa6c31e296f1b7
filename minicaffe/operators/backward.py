"""Shorthand for declaring gradient operators. Relu, in `activation.py`, is written out in full."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

from minicaffe.gradient import ForwardOp, gradient_of
from minicaffe.op import Arguments, OperatorClass, Port, make_op, operator
from minicaffe.operators.shapes import Infos, expect_dims, expect_size
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.schema import SCHEMAS, ShapeFunction, port_at


def gradient_operator(
    forward: str,
    inputs: Sequence[str | Port],
    outputs: Sequence[str | Port],
    shape: ShapeFunction,
    in_place: Collection[tuple[int, int]] = (),
    suffix: str = "Gradient",
) -> Callable[[OperatorClass], OperatorClass]:
    """`@operator` for a gradient, which has the name and the arguments of its forward operator."""
    name, args, fixed = forward + suffix, SCHEMAS.Get(forward).about, SCHEMAS.Get(forward).fixed
    return operator(
        name, inputs=inputs, outputs=outputs, args=args, fixed=fixed, shape=shape, in_place=in_place
    )


def gradient_is(forward: str, op_type: str, call: str) -> None:
    """Register a gradient maker that adds one operator, wired as `call` says: "X Y dY -> dX".

    The words name the forward operator's ports, and a d in front means that port's gradient.
    "X.shape" is an input whose values are not needed.
    """
    schema = SCHEMAS.Get(forward)
    reads, writes = (side.split() for side in call.split("->"))

    @gradient_of(forward)
    def maker(op: ForwardOp) -> list[OperatorDef]:
        # How to get each word's blobs. A repeated port has several, and an absent one has none.
        asks: dict[str, list[Callable[[], str]]] = defaultdict(list)
        for index in range(op.num_inputs):
            name = port_at(schema.inputs, index).name
            asks[name].append(partial(op.input, index))
            asks[f"{name}.shape"].append(partial(op.input_for_shape, index))
            asks[f"d{name}"].append(partial(op.input_grad, index))
        for index, port in enumerate(schema.outputs):
            asks[port.name].append(partial(op.output, index))
            asks[f"d{port.name}"].append(partial(op.output_grad, index))
        inputs = [ask() for word in reads for ask in asks[word]]
        return [make_op(op_type, inputs, [ask() for word in writes for ask in asks[word]])]


def backward_of(
    forward: str,
    call: str,
    shape: ShapeFunction | None = None,
    in_place: Collection[tuple[int, int]] = (),
    is_loss: bool = False,
) -> Callable[[OperatorClass], OperatorClass]:
    """`gradient_operator` and `gradient_is` in one, with the ports that `call` names.

    Without a `shape` function, the gradient must read every forward input, and the forward
    operator's own does the checking. The gradient of a loss needs only the right size, not shape.
    """
    gradient_is(forward, f"{forward}Gradient", call)
    schema = SCHEMAS.Get(forward)
    reads, writes = (side.split() for side in call.split("->"))
    ports = {f"d{p.name}": replace(p, name=f"d{p.name}", kind="float") for p in schema.inputs}
    ports |= {f"d{p.name}": Port(f"d{p.name}") for p in schema.outputs}
    for p in (*schema.inputs, *schema.outputs):  # only floats have gradients
        ports[p.name] = ports[f"{p.name}.shape"] = Port(p.name) if p.kind == "number" else p

    def like_forward(args: Arguments, inputs: Infos) -> Infos:
        given = {ports[word].name: info for word, info in zip(reads, inputs, strict=True)}
        results = schema.infer(args, [given[p.name] for p in schema.inputs]) or []
        for p, result in zip(schema.outputs, results, strict=False):
            for name in given.keys() & {p.name, f"d{p.name}"}:
                if is_loss:
                    expect_size(given[name], result.size)
                else:
                    expect_dims(given[name], result.dims)
        return [given[word[1:]] for word in writes]

    inputs, outputs = ([ports[word] for word in side] for side in (reads, writes))
    return gradient_operator(forward, inputs, outputs, shape or like_forward, in_place)
