"""Four operators, with weights chosen by hand, decide whether a point is inside a diamond."""

import numpy as np

from minicaffe.blob import BlobStore
from minicaffe.errors import OperatorError
from minicaffe.op import create_operator, make_op

store = BlobStore()
points = [(x, y) for y in np.linspace(-1.2, 1.2, 15) for x in np.linspace(-2, 2, 56)]
values = {
    "points": points,
    "w1": [[1, 0], [-1, 0], [0, 1], [0, -1]],  # after Relu, these four add up to |x| + |y|
    "b1": [0, 0, 0, 0],
    "w2": [[-5, -5, -5, -5], [0, 0, 0, 0]],  # the scores for "inside" and "outside"
    "b2": [5, 0],
}
for name, value in values.items():
    store.FeedBlob(name, np.array(value, np.float32))

for op in (
    make_op("FC", ["points", "w1", "b1"], ["hidden"]),
    make_op("Relu", ["hidden"], ["hidden"]),
    make_op("FC", ["hidden", "w2", "b2"], ["scores"]),
    make_op("Softmax", ["scores"], ["probabilities"]),
):
    create_operator(op, store).Run()

print('The probability of "inside", at each point of the plane:\n')
for row in store.FetchBlob("probabilities")[:, 0].reshape(15, 56):
    print("".join(" .:-=+*#%@"[int(p * 9.99)] for p in row))

print("\nTwo mistakes, and what your schema code says to them:")
for op in (make_op("FC", ["points", "w1", "b1"], ["w1"]), make_op("Sum", ["b1", "b2"], ["b"])):
    try:
        create_operator(op, store).Run()
    except OperatorError as error:
        print(error)
