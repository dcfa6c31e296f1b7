"""From a NetParameter to a plan. Nothing is allocated, and the message is not changed.

A prototxt reuses a blob's name for each layer that works in place. The translation first gives
every value a name of its own, so that nothing is lost. Then `work_in_place` merges names again
wherever that is safe. The only file that is read is a data layer's first example, for its shape.
"""

from collections import Counter
from collections.abc import Iterable

from minicaffe.caffe.compile.in_place import work_in_place
from minicaffe.caffe.compile.layer import (
    LAYERS,
    Count,
    LayerBuilder,
    LayerError,
    LayerType,
    Scope,
    layer_error,
    no_such_layer,
)
from minicaffe.caffe.compile.plan import Plan
from minicaffe.caffe.compile.settings import block_name
from minicaffe.caffe.files.prototxt import STOCK_TYPES
from minicaffe.errors import MinicaffeError, NetError, printable, quote, suggest
from minicaffe.proto.caffe_pb2 import TEST, TRAIN, LayerParameter, NetParameter, NetStateRule, Phase
from minicaffe.scope import UniqueNames

AUTOMATIC_TOP = "(automatic)"
# A stock layer may have the block that is named after it, and these. Published files often keep a
# loss_param in the Softmax that took a loss's place, and a transform_param for showing detections.
OTHER_BLOCKS = {
    "convolution_param": ["Deconvolution"],
    "softmax_param": ["SoftmaxWithLoss"],
    "loss_param": ["SoftmaxWithLoss", "SigmoidCrossEntropyLoss", "Softmax"],
    "transform_param": ["Data", "ImageData", "DetectionOutput"],
}


def translate(
    net: NetParameter, phase: Phase.ValueType = TEST, level: int = 0, stages: Iterable[str] = ()
) -> Plan:
    """Compile the layers of an upgraded net that belong to a phase, a level and some stages."""
    return Translator(net, phase, level, stages).plan()


def choose_layers(
    net: NetParameter, phase: Phase.ValueType = TEST, level: int = 0, stages: Iterable[str] = ()
) -> list[LayerParameter]:
    """Return the layers whose rules accept this state. The net's own `state` adds to it."""
    level, all_stages = level or net.state.level, {*net.state.stage, *stages}

    def holds(rule: NetStateRule) -> bool:
        return (
            (not rule.HasField("phase") or rule.phase == phase)
            and (not rule.HasField("min_level") or rule.min_level <= level)
            and (not rule.HasField("max_level") or level <= rule.max_level)
            and all_stages.issuperset(rule.stage)
            and all_stages.isdisjoint(rule.not_stage)
        )

    def is_chosen(proto: LayerParameter) -> bool:
        if proto.include and proto.exclude:
            raise layer_error(proto, "It may have include or exclude rules, but not both.")
        if proto.include:
            return any(map(holds, proto.include))
        return not any(map(holds, proto.exclude))

    return [proto for proto in net.layer if is_chosen(proto)]


def layers_in_state(
    net: NetParameter, phase: Phase.ValueType, level: int = 0, stages: Iterable[str] = ()
) -> list[LayerParameter]:
    """Choose layers, but refuse a stage that no rule has, and a state that leaves no layer."""
    rules = [rule for layer in net.layer for rule in (*layer.include, *layer.exclude)]
    known = {stage for rule in rules for stage in (*rule.stage, *rule.not_stage)}
    stages = {*net.state.stage, *stages}
    for stage in sorted(stages - known):
        raise NetError(f"No layer mentions the stage {quote(stage)}.{suggest(stage, known)}")
    if not (chosen := choose_layers(net, phase, level, stages)):
        why = _left_out(net.layer[0]) if net.layer else ""
        raise NetError(f"The net has no layers in this state.{why}")
    return chosen


class Translator:
    """The state of one translation, which is thrown away once the plan is made."""

    def __init__(
        self, net: NetParameter, phase: Phase.ValueType, level: int = 0, stages: Iterable[str] = ()
    ) -> None:
        self.net, self.phase, self.chosen = net, phase, layers_in_state(net, phase, level, stages)
        self._writes_left = Counter(top for proto in self.chosen for top in proto.top)
        self.scope = Scope(UniqueNames(self._writes_left))
        self.latest: dict[str, str] = {}  # the file's name for a blob, and its latest value
        self._loss_weights: dict[str, float] = {}
        self._read: set[str] = set()

    def plan(self) -> Plan:
        """Translate each layer in turn, and return the plan."""
        layers = [self._translate(proto) for proto in self.chosen]
        plan = Plan(
            self.net.name,
            tuple(layers),
            blobs=tuple(self.latest),
            inputs=tuple(top for one in layers if one.type == "Input" for top in one.proto.top),
            outputs=tuple(sorted(self.latest.keys() - self._read)),
            parameters=tuple(dict.fromkeys(p for layer in layers for p in layer.parameters)),
            loss_weights=self._loss_weights,
            training=self.phase == TRAIN,
            force_backward=self.net.force_backward,
            tensors=self.scope.tensors,
        )
        # A net that is unlikely to run backwards need keep no values, if it can compute them again.
        for_training = plan.training or plan.force_backward
        return work_in_place(plan, for_training or not all(one.repeatable for one in layers))

    def _translate(self, original: LayerParameter) -> LayerBuilder:
        proto = LayerParameter(phase=self.phase)
        proto.MergeFrom(original)
        try:
            kind = self.type_of(proto)
            layer = self._connect(proto, kind)
            self.build(layer, kind)
        except MinicaffeError as error:
            raise layer_error(proto, error) from error
        return layer

    def type_of(self, proto: LayerParameter) -> LayerType:
        """Look a layer's type up in the registry."""
        if proto.type not in LAYERS:
            raise LayerError(no_such_layer(proto.type))
        return LAYERS.Get(proto.type)

    def _connect(self, proto: LayerParameter, kind: LayerType) -> LayerBuilder:
        """Find the values that a layer reads, and name those that it writes."""
        _check_count("bottom", kind.bottoms, len(proto.bottom))
        _check_count("top", kind.tops, len(proto.top) or int(kind.loss))
        if kind.loss and not proto.loss_weight:
            proto.loss_weight.extend([1.0] + [0.0] * (len(proto.top) - 1))

        bottoms = [self._bottom(name) for name in proto.bottom]
        tops = [self._top(proto, index) for index in range(len(proto.top))]
        if kind.loss and not tops:
            tops.append(self.scope.names.new(AUTOMATIC_TOP))
            self.latest[tops[0]] = tops[0]
            self._read.add(tops[0])  # Caffe does not count it among the outputs.
        self._read.update(bottoms)
        weighted = zip(tops, proto.loss_weight, strict=False)
        self._loss_weights.update({top: weight for top, weight in weighted if weight != 0})
        return LayerBuilder(proto, bottoms, tops, self.scope)

    def build(self, layer: LayerBuilder, kind: LayerType) -> None:
        """Call a layer's function, and check that it has left nothing out."""
        self.scope.read_blocks.clear()
        kind.function(layer)
        for name in map(block_name, sorted(set(layer.proto.own_blocks) - self.scope.read_blocks)):
            raise LayerError(
                f"Its {name} is not one of caffe.proto's, or has a field that is not, and its "
                f'layer function does not read it with layer.settings("{name}", ...).'
            )
        if layer.type in STOCK_TYPES and layer.type != "Python" and not self.scope.looking:
            _check_blocks(layer.proto)
        _check_lists(layer)

    def _bottom(self, name: str) -> str:
        if name not in self.latest:
            makers = [x for x in self.net.layer if name in x.top and x not in self.chosen]
            nearest = _left_out(makers[0]) if makers else suggest(name, self.latest)
            raise LayerError(f"No layer before it has the top {quote(name)}.{nearest}")
        return self.latest[name]

    def _top(self, proto: LayerParameter, index: int) -> str:
        name = proto.top[index]
        if name in self.latest:
            if name not in proto.bottom[index : index + 1] or name in proto.top[:index]:
                raise LayerError(f"The top {quote(name)} exists already. Give it another name.")
            if self.latest[name] in self._read or self.latest[name] in self._loss_weights:
                raise LayerError(
                    f"It works in place on {quote(name)}, which an earlier layer or a loss_weight "
                    "also uses. Give its top another name."
                )
        self._writes_left[name] -= 1
        is_last = self._writes_left[name] == 0
        self.latest[name] = name if is_last else self.scope.names.new(f"{name}_old")
        return self.latest[name]


def _left_out(proto: LayerParameter) -> str:
    """Say which rule kept a layer out of the net, and how to choose another state."""
    rule = " ".join(str((proto.include or proto.exclude)[0]).split())
    return (
        f" Layer {quote(proto.name)} was left out by its rule "
        f"{'include' if proto.include else 'exclude'} {{ {printable(rule)} }}. Choose with "
        "--phase, --level and --stage, or with caffe.Net's phase, level and stages."
    )


def _check_count(side: str, allowed: Count, count: int) -> None:
    least, most = (allowed, allowed) if isinstance(allowed, int) else allowed
    if count < least or (most is not None and count > most):
        wanted = least if least == most else f"{least} or {'more' if most is None else most}"
        raise LayerError(f"minicaffe supports it with {wanted} {side}(s), but it has {count}.")


def _check_blocks(proto: LayerParameter) -> None:
    for field, block in proto.ListFields():
        if field.message_type and field.name.endswith("_param") and block.ListFields():
            is_own = field.message_type.name == f"{proto.type}Parameter"
            if not (is_own or proto.type in OTHER_BLOCKS.get(field.name, [])):
                raise LayerError(f"Its {field.name} would be ignored: this type does not read it.")


def _check_lists(layer: LayerBuilder) -> None:
    """Check the settings that come one for each top, bottom or parameter."""
    if len(layer.proto.loss_weight) not in (0, len(layer.tops)):
        raise LayerError("It needs one loss_weight for each top, or none.")
    if len(layer.proto.propagate_down) not in (0, len(layer.bottoms)):
        raise LayerError("It needs one propagate_down for each bottom, or none.")
    flags = set(zip(layer.bottoms, layer.proto.propagate_down, strict=False))
    if len(flags) > len(dict(flags)):
        raise LayerError("propagate_down is both true and false for one bottom. Split it first.")
    given = max(len(layer.proto.param), len(layer.proto.blobs))
    if given > len(layer.parameters):
        raise LayerError(f"It has {len(layer.parameters)} parameter(s), but {given} param blocks.")
    for top in layer.tops:
        if top not in layer.scope.tensors:
            raise LayerError(f"Its layer function does not write the top {quote(top)}.")
