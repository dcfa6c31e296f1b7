"""The backward pass of a Caffe net, layer by layer.

The engine's gradient builder differentiates each layer's operators. What is left to do here is
what Caffe adds: to skip the gradients that nobody wants, and to deliver the others to the one
`diff` that each blob has, where they add up.
"""

from minicaffe.caffe.compile.in_place import renamed
from minicaffe.caffe.compile.layer import LAYERS, LayerBuilder, layer_error
from minicaffe.caffe.compile.plan import Plan
from minicaffe.errors import MinicaffeError
from minicaffe.gradient import backward_pass
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.schema import SCHEMAS, make_argument, make_op


def differentiate(plan: Plan, count: int, losses_only: bool, accumulate: bool) -> "Backward":
    """Return the backward pass through the first `count` layers of a plan that keeps its values.

    It starts from the diffs of the tops that none of those layers reads. With `losses_only` it
    leaves out the layers that lead to no loss. With `accumulate` it adds to the parameters' diffs.
    """
    return Backward(plan, plan.layers[:count], losses_only, accumulate)


class Backward:
    """The backward pass of a plan: its `operators`, listed by layer with the first layer first."""

    def __init__(
        self, plan: Plan, layers: tuple[LayerBuilder, ...], losses_only: bool, accumulate: bool
    ) -> None:
        self.plan, self.layers = plan, layers
        # All the values that a blob holds in turn have one diff, as they do in Caffe.
        self.blob_of = {
            value: name
            for layer in layers
            for value, name in zip(layer.tops, layer.proto.top, strict=False)
        }
        self.read = {bottom for layer in layers for bottom in layer.bottoms}
        active = self._under_a_loss() if losses_only else layers
        if losses_only:  # A layer that is left out puts no gradient into its bottoms' diffs.
            self.read &= {*plan.loss_weights, *(x for one in active for x in one.bottoms)}
        starts = [top for layer in active for top in layer.tops if self._is_start(layer, top)]
        if accumulate:
            starts += [parameter.blob for parameter in plan.parameters]
        self.reached = set(starts)  # the values and parameters whose diffs hold a gradient so far

        self.operators: list[list[OperatorDef]] = []
        for layer, wanted in reversed(self._wanted().items()):
            try:
                self.operators.append(self._weigh(layer) + self._step(layer, wanted))
            except MinicaffeError as error:
                raise layer_error(layer.proto, error) from error
        self.operators.reverse()
        used = {name for ops in self.operators for op in ops for name in op.input}
        # The blobs whose diffs must exist before the pass runs.
        self.given = [self.blob_of.get(x, x) for x in starts if self._diff(x) in used]

    def _under_a_loss(self) -> list[LayerBuilder]:
        """List the layers of the pass that a loss depends on."""
        needed, found = set(self.plan.loss_weights), set()
        for layer in reversed(self.plan.layers):
            if needed.intersection(layer.tops):
                needed.update(layer.bottoms)
                found.add(layer)
        return [layer for layer in self.layers if layer in found]

    def _diff(self, value: str) -> str:
        return self.plan.name_for(self.blob_of.get(value, value), "diff")

    def _is_start(self, layer: LayerBuilder, top: str) -> bool:
        """Say whether a top's gradient is in its diff already when the pass begins.

        That is so for a top that no layer reads. A loss weight is stored in the diff, but a layer
        that works in place overwrites it there, so `_weigh` supplies that one in each pass.
        """
        in_place = self.blob_of.get(top) in layer.proto.bottom
        return top not in self.read and not (in_place and top in self.plan.loss_weights)

    def _wanted(self) -> dict[LayerBuilder, list[str]]:
        """List, for each layer, the bottoms and parameters that should get a gradient from it."""
        force = self.plan.force_backward
        above_parameters: set[str] = set()
        wanted: dict[LayerBuilder, list[str]] = {}
        for layer in self.layers:
            default = [bottom in above_parameters for bottom in layer.bottoms]
            flags = zip(layer.bottoms, layer.proto.propagate_down or default, strict=True)
            learned = [p.blob for p in layer.parameters if force or p.spec.lr_mult != 0]
            wanted[layer] = [bottom for bottom, flag in flags if force or flag] + learned
            if learned or any(default):
                above_parameters.update(layer.tops)
        return wanted

    def _weigh(self, layer: LayerBuilder) -> list[OperatorDef]:
        """Add the loss weight to the gradient of each weighted top that is not a start."""
        operators: list[OperatorDef] = []
        for top in layer.tops:
            if top in self.plan.loss_weights and not self._is_start(layer, top):
                weight, part = self.plan.loss_weights[top], self.plan.name_for(top, "part")
                operators.append(make_op("ConstantFill", [top], [part], value=weight))
                operators = self._deliver(operators, part, top, exclusive=True)
        return operators

    def _step(self, layer: LayerBuilder, wanted: list[str]) -> list[OperatorDef]:
        """Differentiate one layer, if a gradient reaches it and something below wants one."""
        if layer.type == "Silence" and self.plan.force_backward:  # Its gradient is zero.
            silent = [value for value in wanted if value not in self.reached]
            return [make_op("ConstantFill", [x], [self._diff(x)], value=0.0) for x in silent]
        seeds = {top: self._diff(top) for top in layer.tops if top in self.reached}
        if not (seeds and wanted and LAYERS.Get(layer.type).differentiable):
            return []
        unwanted = set(layer.bottoms).difference(wanted)
        forward = [_skip_unwanted(op, unwanted) for op in layer.emitted]
        operators, gradients = backward_pass(forward, seeds)

        # These gradients are moved into diffs before the next layer runs, so to save memory all
        # layers write them to the same few blobs: part_0, part_1...
        written = dict.fromkeys(name for op in operators for name in op.output)
        names = {name: self.plan.name_for(name, "part") for name in written}
        parts = [name for name in written if name in gradients.values()]
        names.update({name: self.plan.name_for("part", str(i)) for i, name in enumerate(parts)})
        operators = [renamed(renamed(op, names), self.plan.merged) for op in operators]
        results = {x: names.get(gradients[x], gradients[x]) for x in wanted if x in gradients}
        # A layer in place overwrites its top's diff, so that delivery must come last.
        for value in sorted(results, key=lambda value: self._diff(value) in seeds.values()):
            exclusive = list(results.values()).count(results[value]) == 1
            operators = self._deliver(operators, results[value], value, exclusive)
        return operators

    def _deliver(
        self, operators: list[OperatorDef], gradient: str, value: str, exclusive: bool
    ) -> list[OperatorDef]:
        """Get a gradient into a value's diff: by adding, by writing it there, or by copying."""
        diff = self._diff(value)
        if value in self.reached:
            return [*operators, make_op("Sum", [diff, gradient], [diff])]
        self.reached.add(value)
        if gradient == diff:
            return operators
        if exclusive and _can_write_directly(operators, gradient, diff):
            return [renamed(op, {gradient: diff}) for op in operators]
        return [*operators, make_op("Copy", [gradient], [diff])]


def _can_write_directly(operators: list[OperatorDef], gradient: str, diff: str) -> bool:
    """Say whether the operator that first writes `gradient` may write `diff` instead."""
    for position, op in enumerate(operators):
        if gradient in op.output:
            j = list(op.output).index(gradient)
            pairs = {(i, j) for i, name in enumerate(op.input) if name == diff}
            read_later = any(diff in later.input for later in operators[position + 1 :])
            return pairs.issubset(SCHEMAS.Get(op.type).in_place) and not read_later
    return False


def _skip_unwanted(op: OperatorDef, unwanted: set[str]) -> OperatorDef:
    """Tell a convolution on the data not to compute the data's gradient, which is costly."""
    op, known = renamed(op, {}), SCHEMAS.Get(op.type).args
    if "propagate_down" in known:  # A Python layer is told about each input.
        op.arg.append(make_argument("propagate_down", [name not in unwanted for name in op.input]))
    if "no_gradient_to_input" in known and op.input[0] in unwanted:
        op.arg.append(make_argument("no_gradient_to_input", True))
    return op
