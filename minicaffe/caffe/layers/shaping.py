"""Layers that join blobs, cut them up or change their shape."""

from minicaffe.caffe.compile.layer import LayerBuilder, LayerError, layer_type
from minicaffe.proto.caffe_pb2 import ConcatParameter, SliceParameter


@layer_type("Eltwise", bottoms=(2, None))
def eltwise(layer: LayerBuilder) -> None:
    """The sum, product or maximum of blobs of one shape. It never broadcasts."""
    settings, (first, *others) = layer.proto.eltwise_param, layer.bottoms
    if len(set(layer.bottom_shapes)) > 1:
        raise LayerError(f"Its bottoms must have one shape, but have {layer.bottom_shapes}.")
    if len(settings.coeff) not in (0, len(layer.bottoms)):
        raise LayerError("It needs one coeff for each bottom, or none.")
    if settings.operation == settings.SUM:
        terms = list(layer.bottoms)
        for index, coeff in enumerate(settings.coeff):
            if coeff != 1:
                terms[index] = layer.compute("Scale", terms[index], scale=coeff)
        layer.emit("Sum", terms, layer.tops)
    elif settings.operation == settings.MAX:
        # The first winner gets the gradient, except that Caffe's second bottom beats its first.
        layer.emit("Max", [others[0], first, *others[1:]], layer.tops, convention="caffe")
    elif settings.coeff:
        raise LayerError("A coeff is for SUM, and not for PROD.")
    else:
        for other in others[:-1]:
            first = layer.emit("Mul", [first, other], [layer.temporary("product")])
        layer.emit("Mul", [first, others[-1]], layer.tops)


def axis_or_dim(
    layer: LayerBuilder, settings: ConcatParameter | SliceParameter, old_name: str
) -> int:
    """Read `axis`, or the older field that it replaced."""
    given = [value for field, value in settings.ListFields() if field.name in ("axis", old_name)]
    if len(given) > 1:
        raise LayerError(f"Give axis or {old_name}, but not both.")
    return layer.axis(given[0] if given else settings.axis)


@layer_type("Concat", bottoms=(1, None))
def concat(layer: LayerBuilder) -> None:
    """Put blobs end to end along one axis."""
    axis = axis_or_dim(layer, layer.proto.concat_param, "concat_dim")
    layer.emit("Concat", layer.bottoms, [*layer.tops, layer.temporary("sizes")], axis=axis)


@layer_type("Slice", tops=(1, None))
def slice_(layer: LayerBuilder) -> None:
    """Cut a blob at each `slice_point`, or into equal parts. Caffe2 calls this Split."""
    settings = layer.proto.slice_param
    if len(settings.slice_point) not in (0, len(layer.tops) - 1):
        raise LayerError("It needs one slice_point fewer than it has tops, or none.")
    axis, points = axis_or_dim(layer, settings, "slice_dim"), list(settings.slice_point) or None
    layer.emit("Split", layer.bottoms, layer.tops, axis=axis, points=points)


@layer_type("Split", tops=(1, None))
def split(layer: LayerBuilder) -> None:
    """Copies of one blob. No net needs this: any number of layers may read a blob."""
    for top in layer.tops:
        layer.emit("Copy", layer.bottoms, [top])


@layer_type("Crop", bottoms=2)
def crop(layer: LayerBuilder) -> None:
    """Cut the first bottom down to the second one's sizes, from `axis` on."""
    settings = layer.proto.crop_param
    axis, offsets = layer.axis(settings.axis), list(settings.offset) or [0]
    layer.emit("Crop", layer.bottoms, layer.tops, axis=axis, offsets=offsets)


@layer_type("Flatten")
def flatten(layer: LayerBuilder) -> None:
    """Merge the axes from `axis` to `end_axis` into one."""
    settings = layer.proto.flatten_param
    first, last = layer.axis(settings.axis), layer.axis(settings.end_axis)
    if last < first:
        raise LayerError("Its end_axis comes before its axis.")
    outputs = [*layer.tops, layer.temporary("old_shape")]
    layer.emit("Reshape", layer.bottoms, outputs, shape=[-1], axis=first, num_axes=last - first + 1)


@layer_type("Reshape")
def reshape(layer: LayerBuilder) -> None:
    """Replace some axes. In the new shape, 0 copies the old size and -1 takes what is left."""
    settings = layer.proto.reshape_param
    arguments = {"shape": settings.shape.dim, "axis": settings.axis, "num_axes": settings.num_axes}
    layer.emit("Reshape", layer.bottoms, [*layer.tops, layer.temporary("old_shape")], **arguments)


def reshaped(layer: LayerBuilder, blob: str, shape: list[int]) -> str:
    """Return a new blob with the same values. In `shape`, 0 keeps a size and -1 takes the rest."""
    outputs = [layer.temporary("reshaped"), layer.temporary("old_shape")]
    return layer.emit("Reshape", [blob], outputs, shape=shape)


@layer_type("Tile")
def tile(layer: LayerBuilder) -> None:
    """Copies of the whole bottom, one after another along an axis."""
    settings = layer.proto.tile_param
    if settings.tiles < 1:
        raise LayerError("It needs tiles of at least 1.")
    axis = layer.axis(settings.axis)
    layer.emit("Tile", layer.bottoms, layer.tops, tiles=settings.tiles, axis=axis)


@layer_type("Reduction")
def reduction(layer: LayerBuilder) -> None:
    """Reduce all the axes from `axis` on to one number."""
    settings, (x,) = layer.proto.reduction_param, layer.bottoms
    axes = list(range(layer.axis(settings.axis), len(layer.shape(x))))
    if settings.operation == settings.ASUM:
        x = layer.compute("Abs", x)
    elif settings.operation == settings.SUMSQ:
        x = layer.compute("Power", x, power=2.0)
    op_type = "ReduceMean" if settings.operation == settings.MEAN else "ReduceSum"
    reduced = layer.compute(op_type, x, axes=axes, keepdims=False)
    layer.emit("Scale", [reduced], layer.tops, scale=settings.coeff)


@layer_type("ArgMax", differentiable=False)
def arg_max(layer: LayerBuilder) -> None:
    """The places of the `top_k` largest values. Among equal values, a later place comes first."""
    settings, (x,), (top,) = layer.proto.argmax_param, layer.bottoms, layer.tops
    found, axis = [layer.temporary("places"), layer.temporary("values")], 2
    if settings.HasField("axis"):
        axis = layer.axis(settings.axis)
    else:  # Each example is searched whole, and the top is (N, 1 or 2, top_k, 1, ...).
        x = reshaped(layer, x, [0, 1, -1] + [1] * (len(layer.shape(x)) - 3))
    both = settings.out_max_val and not settings.HasField("axis")
    if not both:
        found[settings.out_max_val] = top
    layer.emit("Largest", [x], found, k=settings.top_k, axis=axis)
    if both:
        layer.emit("Concat", found, [top, layer.temporary("sizes")], axis=1)


@layer_type("Silence", bottoms=(1, None), tops=0)
def silence(layer: LayerBuilder) -> None:
    """Do nothing, so that the bottoms count as read and are not among the net's outputs."""
