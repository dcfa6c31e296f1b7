"""`@backward_of`: a gradient maker and its operator, declared in one line.

It is shorthand for `@gradient_of` and `@operator`, for the usual case in which the backward step
is one operator that is always wired in the same way. Relu, in `activation.py`, has both in full.

The wiring is written as a call, such as "X Y dY -> dX". Its words name the forward operator's
ports, and a d in front means that port's gradient. "X.shape" is an input whose values are not
needed, and "[b]" is a blob that may be absent.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

from minicaffe.gradient import GRADIENT_MAKERS, ForwardOp, GradientMaker, gradient_of
from minicaffe.op import Arguments, OperatorClass, Port, make_op, operator
from minicaffe.operators.shapes import Infos, expect_dims, expect_size
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.schema import SCHEMAS, ShapeFunction, port_at


def one_operator(op_type: str, call: str) -> GradientMaker:
    """Return the maker of a backward step that is one operator, wired as `call` says."""
    reads, writes = ([word.strip("[]") for word in side.split()] for side in call.split("->"))

    def maker(op: ForwardOp) -> list[OperatorDef]:
        schema = SCHEMAS.Get(op.definition.type)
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
        return [make_op(op_type, inputs, [ask() for word in writes for ask in asks[word]])]

    return maker


def backward_of(
    forward: str,
    call: str,
    shape: ShapeFunction | None = None,
    in_place: Collection[tuple[int, int]] = (),
    is_loss: bool = False,
) -> Callable[[OperatorClass], OperatorClass]:
    """Register a class as the operator `forward` + "Gradient", with the forward one's arguments.

    Where the wiring depends on those arguments, write a maker with `@gradient_of` first. It stays.

    Without a `shape` function, the gradient must read every forward input, and the forward
    operator's own does the checking. The gradient of a loss needs only the right size, not shape.
    """
    name, schema = f"{forward}Gradient", SCHEMAS.Get(forward)
    if forward not in GRADIENT_MAKERS:
        gradient_of(forward)(one_operator(name, call))
    known = {p.name: p for p in (*schema.inputs, *schema.outputs)}

    def port(word: str) -> Port:
        bare = word.strip("[]").removesuffix(".shape")
        like = known.get(bare) or replace(known.get(bare[1:], Port(bare)), kind="float")
        kind = "float" if like.kind == "number" else like.kind  # only floats have gradients
        return replace(like, name=bare, kind=kind, optional=word.startswith("["))

    reads, writes = (list(map(port, side.split())) for side in call.split("->"))

    def like_forward(args: Arguments, inputs: Infos) -> Infos:
        given = {p.name: info for p, info in zip(reads, inputs, strict=True)}
        results = schema.infer(args, [given[p.name] for p in schema.inputs]) or []
        for p, result in zip(schema.outputs, results, strict=False):
            for word in given.keys() & {p.name, f"d{p.name}"}:
                if is_loss:
                    expect_size(given[word], result.size)
                else:
                    expect_dims(given[word], result.dims)
        return [given[p.name[1:]] for p in writes]

    return operator(
        name,
        inputs=reads,
        outputs=writes,
        args=schema.about,
        fixed=schema.fixed,
        in_place=in_place,
        shape=shape or like_forward,
    )
