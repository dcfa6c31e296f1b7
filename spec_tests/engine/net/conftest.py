"""Fixtures for the tests of this page."""

import pytest

from minicaffe.blob import BlobStore
from minicaffe.net import create_net
from minicaffe.op import Operator, Port, make_op, operator
from minicaffe.proto.caffe2_pb2 import NetDef


@pytest.fixture
def calling(own_operators):
    """Make a net whose operators call functions. A step is (inputs, outputs, function)."""
    functions = []
    anything = [Port("blobs", "object", optional=True, repeated=True)]

    @operator("MyCall", inputs=anything, outputs=anything, args={"index": int})
    class MyCall(Operator):
        def run(self):
            functions[self.args.get_int("index")]()
            for blob in self.output_blobs:
                blob.Reset("written")

    def calling(*steps, **fields):
        functions[:] = [function for _, _, function in steps]
        ops = [make_op("MyCall", *step[:2], index=i) for i, step in enumerate(steps)]
        return create_net(NetDef(op=ops, **fields), BlobStore())

    return calling
