"""Describe a computation as data, print it, and only then run it."""

import clothes
import mycaffe
import numpy as np

program = [
    mycaffe.CreateOperator("Scale", "shifted", "negative", scale=-1.0),
    mycaffe.CreateOperator("Sum", ["picture", "negative"], "difference"),
    mycaffe.CreateOperator("Mul", ["difference", "difference"], "edges"),
]
for op in program:
    print(f"{op.type}({', '.join(op.input)}) -> {', '.join(op.output)}")
print("\nBlobs so far:", mycaffe.Blobs(), end="\n\n")

picture = clothes.load("test")[0][2, 0]
mycaffe.FeedBlob("picture", picture)
mycaffe.FeedBlob("shifted", np.roll(picture, 2, axis=1))  # two pixels to the right
for op in program:
    mycaffe.RunOperatorOnce(op)

names = ["picture", "shifted", "edges"]
clothes.show([mycaffe.FetchBlob(name) for name in names], names)
