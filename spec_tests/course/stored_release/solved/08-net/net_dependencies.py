"""Find what each operator must wait for

Return one set of positions for each operator, by exactly the rule in the docstring. For

    0  Relu(x) -> a
    1  Relu(a) -> b
    2  Relu(y) -> a

that is [set(), {0}, {0, 1}]. An operator never waits for itself, even if it works in place. Reads
from before a blob's last write are not listed: that writer has waited for them already.

    reads, writes = reads_and_writes(op)    two lists of names. Use these and not op.input: they
                                            also have a made-up name that stands for the disk, so
                                            that a Load waits for a Save. Treat it like any other.
    defaultdict(set)                        a dict in which a missing key starts as an empty set

Check:  python -m exercises check net-dependencies
Stuck:  python -m exercises hint net-dependencies
"""

from collections import defaultdict
from collections.abc import Sequence
from minicaffe.net import reads_and_writes
from minicaffe.proto.caffe2_pb2 import OperatorDef


def dependencies(ops: Sequence[OperatorDef]) -> list[set[int]]:
    """Return, for each operator, the positions of the earlier ones that it must wait for.

    It waits for the last writer of each blob that it reads or writes, and for those that have
    read, since then, a blob that it is going to overwrite.
    """
    last_writer: dict[str, int] = {}
    readers: dict[str, set[int]] = defaultdict(set)
    parents: list[set[int]] = []
    for index, op in enumerate(ops):
        reads, writes = reads_and_writes(op)
        waits_for = {last_writer[name] for name in reads + writes if name in last_writer}
        for name in reads:
            readers[name].add(index)
        for name in writes:
            waits_for |= readers.pop(name, set())
            last_writer[name] = index
        parents.append(waits_for - {index})
    return parents
