"""Run an operator or a net, once

Each creates something, runs it, and returns True. Neither keeps it. The workspace, `self`, is the
store in which the blobs are found.

    create_operator(op, store)       returns an operator, which has .Run()
    create_net(definition, store)    returns a net, which has .Run(); it takes only a NetDef
    net_definition(net)              returns the NetDef, given one, its bytes or a core.Net
    check_inputs_exist(op, names)    raises a helpful error if op reads a blob not among the names.
                                     Call it before creating a lone operator; a net checks its own.
    self.blobs                       the dict from name to Blob

Check:  python -m exercises check workspace-run-once
Stuck:  python -m exercises hint workspace-run-once
"""

from minicaffe.names import NetLike, net_definition
from minicaffe.net import create_net
from minicaffe.op import check_inputs_exist, create_operator
from minicaffe.proto.caffe2_pb2 import OperatorDef


class Workspace:  # Your methods go into the real class, which has the rest.

    def RunOperatorOnce(self, op: OperatorDef) -> bool:
        """Create an operator, run it, and let it go."""
        check_inputs_exist(op, self.blobs)
        return create_operator(op, self).Run()

    def RunNetOnce(self, net: NetLike) -> bool:
        """Create a net, run it, and let it go. Only the blobs that it wrote stay."""
        return create_net(net_definition(net), self).Run()
