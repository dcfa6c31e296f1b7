"""Walk the net backwards

This is backpropagation. A _Builder keeps the books, versions and all, and you drive it:

    builder = _Builder(ops)
    builder.names.taken          the set of names that may not be handed out. Before anything else,
                                 add to it the names in losses.values(), except None.
    builder.seed(loss, given)    starts from one loss; `given` is its value in `losses`
    builder.step_back(index)     appends the backward step of ops[index]. The gradients of that
                                 operator's outputs must be complete by then.
    builder.add_up(index)        appends a Sum for each input of ops[index] that now has all its parts
    builder.backward             the operators so far
    builder.gradients            the dict from each blob to its gradient's name

Check:  python -m exercises check builder-walk
Stuck:  python -m exercises hint builder-walk
"""

from collections.abc import Mapping, Sequence
from minicaffe.gradient import _Builder
from minicaffe.proto.caffe2_pb2 import OperatorDef


def backward_pass(
    ops: Sequence[OperatorDef], losses: Mapping[str, str | None]
) -> tuple[list[OperatorDef], dict[str, str]]:
    """Return the operators that differentiate the sum of some losses, and each blob's gradient.

    `losses` maps each loss to the blob that holds its gradient, or to None for a gradient of 1.
    Where a blob is written more than once, the gradient is that of its earliest version.
    """
    builder = _Builder(ops)
    builder.names.taken.update(given for given in losses.values() if given is not None)
    for loss, given in losses.items():
        builder.seed(loss, given)
    for index in reversed(range(len(ops))):
        builder.step_back(index)
        builder.add_up(index)
    return builder.backward, builder.gradients
