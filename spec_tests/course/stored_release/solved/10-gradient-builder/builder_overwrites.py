"""Refuse a gradient that would be wrong

`gradient_ops` is the backward step of operator `index`. Some of its inputs are blobs that the
forward operator read or wrote. Each of those must still be at the version that the forward operator
saw, or else raise a GradientError that mentions the blob. Its other inputs are gradients: ignore
them. If the operator both read and wrote a blob, the step means the version that it wrote.

    self.reads[index], self.writes[index]    lists of values; each has .name and .version
    self.latest(name)                        the value that a blob has at the end of the net
    gradient_op.input                        a list of names

For a better message, if you like: quote(name); describe(op), which writes an operator on one line;
self.ops, the forward operators; and self.writers[name][version], the position of the operator that
overwrote that version.

Check:  python -m exercises check builder-overwrites
Stuck:  python -m exercises hint builder-overwrites
"""

from minicaffe.errors import GradientError, quote
from minicaffe.op import describe
from minicaffe.proto.caffe2_pb2 import OperatorDef


class _Builder:  # Your methods go into the real class, which has the rest.

    def check_nothing_lost(self, index: int, gradient_ops: list[OperatorDef]) -> None:
        """The backward pass runs last, so it sees only the final version of each blob."""
        seen = {value.name: value for value in self.reads[index] + self.writes[index]}
        for name in (name for gradient_op in gradient_ops for name in gradient_op.input):
            if name in seen and seen[name] != self.latest(name):
                overwriter = self.ops[self.writers[name][seen[name].version]]
                raise GradientError(
                    f"The gradient of {describe(self.ops[index])} needs {quote(name)}, but "
                    f"{describe(overwriter)} overwrites that version of it. "
                    "Give the second operator's output its own name."
                )
