"""parallel: training one model on several machines, each with a part of every batch.

The machines, called ranks, keep equal copies of the parameters. Each works out the gradients of
its own part, and before any update they agree on the mean of those gradients.
"""

from collections.abc import Generator
from typing import Any

import mycaffe
import numpy as np
from mycaffe import Array, Net
from ranks import Receive, Send

# -- The ring all-reduce: every rank gets the sum, and none sends more than twice its array --


def pass_on(rank: int, size: int, piece: Array) -> Generator[Send | Receive, Any, Array]:
    """Send a piece to the next rank in the ring, and return the one from the rank before."""
    send, receive = Send((rank + 1) % size, piece), Receive((rank - 1) % size)
    # A send waits for its receiver. If every rank sent first, none would ever receive.
    if rank % 2 == 0:
        yield send
        received = yield receive
    else:
        received = yield receive
        yield send
    return np.asarray(received)


def all_reduce(rank: int, size: int, array: Array) -> Generator[Send | Receive, Any, Array]:
    """Return the sum of all the ranks' arrays."""
    pieces = np.array_split(array.ravel(), size)
    # Each piece goes once round the ring, and every rank adds its own share to it.
    for step in range(size - 1):
        received = yield from pass_on(rank, size, pieces[(rank - step) % size])
        index = (rank - step - 1) % size
        pieces[index] = pieces[index] + received
    # This rank now has the whole sum of piece rank + 1. The sums go round once more.
    for step in range(size - 1):
        finished = pieces[(rank + 1 - step) % size]
        pieces[(rank - step) % size] = yield from pass_on(rank, size, finished)
    return np.concatenate(pieces).reshape(array.shape)


# -- The pass: a training net for one machine becomes one for many --

# On a machine by itself, the mean over the ranks is the value that it already has.
mycaffe.RegisterOperator("AllReduce", lambda x: [x])


def data_parallel(net: Net, gradients: dict[str, str]) -> Net:
    """Return a net that averages each parameter's gradient as soon as it is complete."""
    ops = list(net.Proto().op)
    for parameter, gradient in gradients.items():
        # The update may write the gradient's blob too, so only what comes before it counts.
        update = next((i for i, op in enumerate(ops) if parameter in op.output), len(ops))
        complete = max(i for i, op in enumerate(ops[:update]) if gradient in op.output)
        ops.insert(complete + 1, mycaffe.CreateOperator("AllReduce", gradient, gradient))
    return mycaffe.NetFromOps(net.Proto().name, ops)


def run_net(rank: int, size: int, net: Net) -> Generator[Send | Receive, Any, None]:
    """Run a net once in this rank's workspace, and meet the other ranks at each AllReduce."""
    for op in net.Proto().op:
        if op.type == "AllReduce":
            total = yield from all_reduce(rank, size, mycaffe.FetchBlob(op.input[0]))
            mycaffe.FeedBlob(op.output[0], total / size)
        else:
            mycaffe.RunOperatorOnce(op)
