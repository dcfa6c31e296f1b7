"""`@backward_of`: a gradient maker and its operator, declared in one line.

It is shorthand for `@gradient_of` and `@operator`, for the usual case in which the backward step
is one operator that is always wired in the same way. Relu, in `activation.py`, has both in full.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

from minicaffe.gradient import ForwardOp, gradient_of
from minicaffe.op import Arguments, OperatorClass, Port, make_op, operator
from minicaffe.operators.shapes import Infos, expect_dims, expect_size
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.schema import SCHEMAS, ShapeFunction, port_at


def backward_of(
    forward: str,
    call: str,
    shape: ShapeFunction | None = None,
    in_place: Collection[tuple[int, int]] = (),
    is_loss: bool = False,
) -> Callable[[OperatorClass], OperatorClass]:
    """Register a class as the operator `forward` + "Gradient", wired as in "X Y dY -> dX".

    The words of `call` name the forward operator's ports, and a d in front means that port's
    gradient. "X.shape" is an input whose values are not needed. The arguments are the forward ones.

    Without a `shape` function, the gradient must read every forward input, and the forward
    operator's own does the checking. The gradient of a loss needs only the right size, not shape.
    """
    name, schema = f"{forward}Gradient", SCHEMAS.Get(forward)
    reads, writes = (side.split() for side in call.split("->"))

    @gradient_of(forward)
    def maker(op: ForwardOp) -> list[OperatorDef]:
        # How to get each word's blobs. A repeated port has several, and an absent one has none.
        asks: dict[str, list[Callable[[], str]]] = defaultdict(list)
        for index in range(op.num_inputs):
            word = port_at(schema.inputs, index).name
            asks[word].append(partial(op.input, index))
            asks[f"{word}.shape"].append(partial(op.input_for_shape, index))
            asks[f"d{word}"].append(partial(op.input_grad, index))
        for index, port in enumerate(schema.outputs):
            asks[port.name].append(partial(op.output, index))
            asks[f"d{port.name}"].append(partial(op.output_grad, index))
        inputs = [ask() for word in reads for ask in asks[word]]
        return [make_op(name, inputs, [ask() for word in writes for ask in asks[word]])]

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
    return operator(
        name,
        inputs=inputs,
        outputs=outputs,
        args=schema.about,
        fixed=schema.fixed,
        in_place=in_place,
        shape=shape or like_forward,
    )
