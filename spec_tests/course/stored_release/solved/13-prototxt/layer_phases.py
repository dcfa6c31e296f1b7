"""Choose the layers of one net

Return the chosen ones of net.layer, in order. First settle the state: the level is `level`, or
net.state.level if that is 0; and the stages are `stages` together with those in net.state.stage.

A rule holds if all that it asks is true. It asks one of the first three only if it has that field,
as rule.HasField("phase") and the like tell you.

    rule.phase        equals the phase
    rule.min_level    is at most the level
    rule.max_level    is at least the level
    rule.stage        a list: all are among the stages
    rule.not_stage    a list: none is among the stages

Each `proto` in net.layer has two lists of rules, proto.include and proto.exclude. With include
rules, it is chosen if any holds. Otherwise it is chosen unless an exclude rule holds. If it has both,
`raise blame(proto, LayerError("..."))`, which puts the layer's name in front of your message.

Check:  python -m exercises check layer-phases
Stuck:  python -m exercises hint layer-phases
"""

from collections.abc import Iterable
from minicaffe.caffe.layer import LayerError
from minicaffe.caffe.translate import blame
from minicaffe.proto.caffe_pb2 import LayerParameter, NetParameter, NetStateRule, Phase, TEST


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
