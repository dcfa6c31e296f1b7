"""From a NetParameter to operators, without allocating anything.

A prototxt reuses a blob's name for each layer that works in place. The translation first gives
every value a name of its own, so that nothing is lost. Then it merges names again wherever an
operator may overwrite its input and nothing needs the old value, the backward pass included.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from minicaffe.caffe.blob import Shape
from minicaffe.caffe.compile.layer import LAYERS, Count, Layer, LayerError, Scope
from minicaffe.errors import GradientError, MinicaffeError, quote, suggest
from minicaffe.gradient import backward_pass
from minicaffe.proto.caffe2_pb2 import NetDef, OperatorDef
from minicaffe.proto.caffe_pb2 import TEST, TRAIN, LayerParameter, NetParameter, NetStateRule, Phase
from minicaffe.schema import SCHEMAS

__all__: list[str] = []

AUTOMATIC_TOP = "(automatic)"


def translate(
    net: NetParameter, phase: Phase.ValueType = TEST, level: int = 0, stages: Iterable[str] = ()
) -> "Translation":
    """Translate the layers of an upgraded net that belong to a phase, a level and some stages."""
    return Translation(net, phase, choose_layers(net, phase, level, stages))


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
            raise blame(proto, LayerError("It may have include or exclude rules, but not both."))
        if proto.include:
            return any(map(holds, proto.include))
        return not any(map(holds, proto.exclude))

    return [proto for proto in net.layer if is_chosen(proto)]


def blame(proto: LayerParameter, error: MinicaffeError) -> LayerError:
    """Put a layer's name and type in front of an error."""
    return LayerError(f"layer {quote(proto.name)} ({quote(proto.type)[1:-1]}): {error}")


class Translation:
    """The layers of one net, each with its operators.

    The last value of each of the file's blobs has the file's name. Earlier ones get a suffix.
    """

    def __init__(
        self, net: NetParameter, phase: Phase.ValueType, chosen: Sequence[LayerParameter]
    ) -> None:
        self.name, self.force_backward = net.name, net.force_backward
        self.scope = Scope(top for proto in chosen for top in proto.top)
        self.layers: list[Layer] = []
        self.loss_weights: dict[str, float] = {}
        self.merged: dict[str, str] = {}  # each value that is overwritten, and the blob it is in
        self.keeps_values = False
        self._writes_left = Counter(top for proto in chosen for top in proto.top)
        self._current: dict[str, str] = {}  # the file's name for a blob, and its latest value
        self._read: set[str] = set()
        for proto in chosen:
            try:
                self._add(proto, phase)
            except MinicaffeError as error:
                raise blame(proto, error) from error

        self.blobs = list(self._current)
        self.outputs = sorted(name for name in self._current if name not in self._read)
        self.inputs = [top for one in self.layers if one.type == "Input" for top in one.proto.top]
        self.parameters = list(dict.fromkeys(p for one in self.layers for p in one.parameters))
        repeatable = all(layer.repeatable for layer in self.layers)
        self.work_in_place(keep_values=phase == TRAIN or self.force_backward or not repeatable)

    @property
    def shapes(self) -> dict[str, Shape]:
        """The shape of every blob that an operator reads or writes."""
        return {name: info.dims for name, info in self.scope.tensors.items()}

    def init_net(self) -> NetDef:
        """Return the operators that run once: fills, and the opening of data."""
        operators = [op for layer in self.layers for op in layer.init_operators]
        return NetDef(name=f"{self.name} init", op=operators)

    def forward_net(self) -> NetDef:
        """Return the forward pass."""
        return NetDef(name=self.name, op=[op for layer in self.layers for op in layer.operators])

    def _add(self, original: LayerParameter, phase: Phase.ValueType) -> None:
        if original.type not in LAYERS:
            advice = suggest(original.type, LAYERS) or " One can be added with @caffe.layer_type."
            raise LayerError(f"minicaffe has no layer of this type.{advice}")
        kind = LAYERS.Get(original.type)
        proto = LayerParameter(phase=phase)
        proto.MergeFrom(original)
        _check_count("bottom", kind.bottoms, len(proto.bottom))
        _check_count("top", kind.tops, len(proto.top) or int(kind.loss))
        if kind.loss and not proto.loss_weight:
            proto.loss_weight.extend([1.0] + [0.0] * (len(proto.top) - 1))

        bottoms = [self._bottom(name) for name in proto.bottom]
        tops = [self._top(proto, index) for index in range(len(proto.top))]
        if kind.loss and not tops:
            tops.append(self.scope.new_name(AUTOMATIC_TOP))
            self._current[tops[0]] = tops[0]
            self._read.add(tops[0])  # Caffe does not count it among the outputs.
        self._read.update(bottoms)
        layer = Layer(proto, bottoms, tops, self.scope)
        kind.function(layer)
        _check_lists(layer)
        weighted = zip(tops, proto.loss_weight, strict=False)
        self.loss_weights.update({top: weight for top, weight in weighted if weight != 0})
        self.layers.append(layer)

    def _bottom(self, name: str) -> str:
        if name not in self._current:
            nearest = suggest(name, self._current)
            raise LayerError(f"No layer before it has the top {quote(name)}.{nearest}")
        return self._current[name]

    def _top(self, proto: LayerParameter, index: int) -> str:
        name = proto.top[index]
        if name in self._current:
            if name not in proto.bottom[index : index + 1] or name in proto.top[:index]:
                raise LayerError(f"The top {quote(name)} exists already. Give it another name.")
            if self._current[name] in self._read or self._current[name] in self.loss_weights:
                raise LayerError(
                    f"It works in place on {quote(name)}, which an earlier layer or a loss_weight "
                    "also uses. Give its top another name."
                )
        self._writes_left[name] -= 1
        is_last = self._writes_left[name] == 0
        self._current[name] = name if is_last else self.scope.new_name(f"{name}_old")
        return self._current[name]

    def work_in_place(self, keep_values: bool) -> None:
        """Set each layer's `operators`. `keep_values` spares what a backward pass would read."""
        self.keeps_values = keep_values
        operators = [op for layer in self.layers for op in layer.emitted]
        reads = Counter(name for op in operators for name in op.input)
        # Parameters and the tops of data layers have no writer here, so they are never overwritten.
        inner = [op for layer in self.layers if layer.bottoms for op in layer.emitted]
        writers = {name: op for op in inner for name in op.output if name not in op.input}

        def can_merge(op: OperatorDef, old: str, new: str) -> bool:
            is_spent = old in writers and old not in self._current and reads[old] == 1
            fits = is_spent and self.scope.tensors[old] == self.scope.tensors[new]
            return fits and not (keep_values and _gradient_needs(old, new, [writers[old], op]))

        # Going backwards, each input takes the name that its output has been given already.
        self.merged = {}
        for op in reversed(inner):
            inputs, outputs = dict(enumerate(op.input)), dict(enumerate(op.output))
            for i, j in sorted(SCHEMAS.Get(op.type).in_place):
                if i in inputs and j in outputs and can_merge(op, inputs[i], outputs[j]):
                    new = outputs.pop(j)
                    self.merged[inputs.pop(i)] = self.merged.get(new, new)
        for layer in self.layers:
            layer.operators = [renamed(op, self.merged) for op in layer.emitted]


def renamed(op: OperatorDef, names: Mapping[str, str]) -> OperatorDef:
    """Return a copy of an operator in which some blobs have other names."""
    copy = OperatorDef()
    copy.CopyFrom(op)
    copy.input[:] = [names.get(name, name) for name in op.input]
    copy.output[:] = [names.get(name, name) for name in op.output]
    return copy


def _gradient_needs(old: str, new: str, writer_and_reader: list[OperatorDef]) -> bool:
    """Ask the gradient builder whether it would object if `new` overwrote `old`."""
    try:
        backward_pass([renamed(op, {old: new}) for op in writer_and_reader], {new: None})
    except GradientError:
        return True
    return False


def _check_count(side: str, allowed: Count, count: int) -> None:
    least, most = (allowed, allowed) if isinstance(allowed, int) else allowed
    if count < least or (most is not None and count > most):
        wanted = least if least == most else f"{least} or {'more' if most is None else most}"
        raise LayerError(f"minicaffe supports it with {wanted} {side}(s), but it has {count}.")


def _check_lists(layer: Layer) -> None:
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
