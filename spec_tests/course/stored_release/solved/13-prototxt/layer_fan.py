"""Find out why the first loss is enormous

An output is a sum over many inputs, so the more there are, the smaller each first weight must be.
The "xavier" and "msra" fillers make the spread proportional to 1 / √fan, with the fan from here.
The fan-in is how many weights lead into one output, and the fan-out how many lead out of one input.

With this version, nets of InnerProduct layers train well. Nets with convolutions start with huge
outputs and often blow up. `shape` is the weights': (outputs, inputs) for an InnerProduct, and
(outputs, channels, height, width) for a convolution. Check both fans.

Check:  python -m exercises check layer-fan
Stuck:  python -m exercises hint layer-fan
"""

import math
from minicaffe.proto.caffe_pb2 import FillerParameter


def _fan(shape: tuple[int, ...], filler: FillerParameter) -> float:
    """Count the weights that lead into one output, or out of one input, or take their mean."""
    fan_in = math.prod(shape[1:])
    fan_out = math.prod(shape[:1] + shape[2:])
    fans = {filler.FAN_IN: fan_in, filler.FAN_OUT: fan_out, filler.AVERAGE: (fan_in + fan_out) / 2}
    return max(fans[filler.variance_norm], 1)
