"""Bringing old nets and solvers up to today's format, so that nothing else need know the old."""

from typing import Final

from minicaffe.errors import FileError, quote
from minicaffe.proto.caffe_pb2 import (
    LayerParameter,
    NetParameter,
    SolverParameter,
    V1LayerParameter,
)

# INNER_PRODUCT became InnerProduct, and so on. These types have other capitals.
SPELLINGS = "AbsVal ArgMax BNLL HDF5Data HDF5Output Im2col LRN MVN ReLU TanH"
RENAMED = {name.lower(): name for name in SPELLINGS.split()} | {"softmaxloss": "SoftmaxWithLoss"}
SOLVER_TYPES = ["SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam"]
PARAM_SPEC_FIELDS = {
    "name": "param",
    "share_mode": "blob_share_mode",
    "lr_mult": "blobs_lr",
    "decay_mult": "weight_decay",
}
TRANSFORM_FIELDS: Final = ("scale", "mean_file", "crop_size", "mirror")
MAX_LAYERS = 20_000

V0_REFUSAL = (
    "it is in the V0 format of 2013, which minicaffe does not read. Convert it with Caffe's "
    "upgrade_net_proto_text or upgrade_net_proto_binary"
)


def check_layer_count(count: int) -> None:
    """Refuse a net that is far longer than any published one."""
    if count > MAX_LAYERS:
        raise FileError(f"it has {count:,} layers, and the limit is {MAX_LAYERS:,}")


def upgrade_net(net: NetParameter) -> NetParameter:
    """Return a copy of a net in today's format."""
    check_layer_count(len(net.layer) + len(net.layers))
    if net.layer and net.layers:
        raise FileError('it mixes "layer" with the old "layers". Write them all as "layer"')
    if any(old.HasField("layer") for old in net.layers):
        raise FileError(V0_REFUSAL)

    upgraded = NetParameter()
    upgraded.CopyFrom(net)
    for field in ("layers", "input", "input_dim", "input_shape"):
        upgraded.ClearField(field)
    upgraded.layer.extend(upgrade_layer(old) for old in net.layers)
    if net.input or net.input_dim or net.input_shape:
        upgraded.layer.insert(0, input_layer(net))

    # BatchNorm's three blobs are statistics, and old files had to say "do not train" for each.
    for layer in upgraded.layer:
        if layer.type == "BatchNorm" and len(layer.param) == 3:
            for spec in layer.param:
                spec.lr_mult = spec.decay_mult = 0
    return upgraded


def input_layer(net: NetParameter) -> LayerParameter:
    """Turn the inputs that a net declares at its top into an Input layer."""
    layer = LayerParameter(name="input", type="Input", top=net.input)
    if len(net.input_shape) == len(net.input) and not net.input_dim:
        layer.input_param.shape.extend(net.input_shape)
    elif len(net.input_dim) == 4 * len(net.input) and not net.input_shape:
        for start in range(0, len(net.input_dim), 4):
            layer.input_param.shape.add(dim=net.input_dim[start : start + 4])
    else:
        raise FileError(
            f'each "input" needs one "input_shape" or four "input_dim", but there are '
            f"{len(net.input)} input, {len(net.input_shape)} input_shape "
            f"and {len(net.input_dim)} input_dim"
        )
    return layer


def upgrade_layer(old: V1LayerParameter) -> LayerParameter:
    """Turn one of 2014's `layers` into a `layer`."""
    layer = LayerParameter(name=old.name, type=type_name(old.type))
    for field, value in old.ListFields():
        if field.name in ("bottom", "top", "include", "exclude", "blobs", "loss_weight"):
            getattr(layer, field.name).extend(value)
        elif field.name.endswith("_param"):
            getattr(layer, field.name).CopyFrom(value)

    # Four lists that ran side by side become one ParamSpec for each parameter.
    for name, old_name in PARAM_SPEC_FIELDS.items():
        for index, value in enumerate(getattr(old, old_name)):
            spec = layer.param[index] if index < len(layer.param) else layer.param.add()
            setattr(spec, name, value)

    for settings in (layer.data_param, layer.image_data_param, layer.window_data_param):
        for moved in TRANSFORM_FIELDS:
            if settings.HasField(moved):
                setattr(layer.transform_param, moved, getattr(settings, moved))
                settings.ClearField(moved)
    return layer


def type_name(number: int) -> str:
    """Return today's name for a V1 layer type, or "" for a number that only a fork knows."""
    known: dict[int, str] = {value: name for name, value in V1LayerParameter.LayerType.items()}
    name = known.get(number, "").title().replace("_", "") if number else ""
    return RENAMED.get(name.lower(), name)


def upgrade_solver(solver: SolverParameter) -> SolverParameter:
    """Return a copy of a solver, and of any net written inside it, in today's format."""
    upgraded = SolverParameter()
    upgraded.CopyFrom(solver)
    if solver.HasField("solver_type"):
        if solver.HasField("type"):
            raise FileError(f'it has both type: {quote(solver.type)} and "solver_type". Keep one')
        upgraded.type = SOLVER_TYPES[solver.solver_type]
        upgraded.ClearField("solver_type")
    for net in (upgraded.net_param, upgraded.train_net_param, *upgraded.test_net_param):
        if net.ListFields():
            net.CopyFrom(upgrade_net(net))
    return upgraded
