"""What the tests of several pages have in common."""

import re

import numpy as np

from minicaffe import core, workspace
from minicaffe.context import CPUContext
from minicaffe.op import make_op
from minicaffe.proto.caffe2_pb2 import NetDef

DOUBLE = make_op("Scale", ["x"], ["x"], scale=2.0)


DOUBLING = NetDef(name="doubling", op=[DOUBLE])


def once(type, inputs, outputs, **args):
    workspace.RunOperatorOnce(core.CreateOperator(type, inputs, outputs, **args))
    return workspace.FetchBlobs(outputs)


class Elsewhere(CPUContext):
    device_type = "ELSEWHERE"


def negate(self):
    np.negative(self.input(0), out=self.output(0))


def assert_readable(error):
    """Whatever its wording, a message ends as a sentence does."""
    message = str(error)
    assert message.endswith((".", "?")), message
    assert not re.search(r"""\bb['"]""", message.replace('"b"', "")), message
