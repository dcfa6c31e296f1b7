"""Attention for four tokens, out of five operators."""

import numpy as np

from minicaffe import core, workspace

blobs = {  # each is a stack of one matrix, with a row for each token
    "q": [[[0, 1], [1, 1], [2, 0], [0, 3]]],
    "k": [[[0, 1], [2, 0], [1, 1], [1, 0]]],
    "v": [[[0, 0], [10, 0], [0, 10], [5, 5]]],
    "mask": np.triu(np.full((1, 4, 4), -1e9), 1),
}
for name, value in blobs.items():
    workspace.FeedBlob(name, np.array(value, np.float32))

net = core.Net("attention")
net.Scale("q", "q", scale=2**-0.5)
net.BatchMatMul(["q", "k"], "match", trans_b=True)
net.Sum(["match", "mask"], "match")
net.Softmax("match", "weights", axis=2)
net.BatchMatMul(["weights", "v"], "y")
workspace.RunNetOnce(net)
print(workspace.FetchBlob("weights")[0].round(2))
print(workspace.FetchBlob("y")[0].round(1))
