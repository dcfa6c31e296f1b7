"""Find edges with two filters, and see how long LeNet would take at this speed."""

import time

import clothes
import mycaffe
import numpy as np

upright = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], np.float32)  # right minus left
picture = clothes.load("test")[0][1:2]
mycaffe.FeedBlob("x", picture)
mycaffe.FeedBlob("w", np.array([[upright], [upright.T]]))
mycaffe.FeedBlob("b", np.zeros(2, np.float32))

conv = mycaffe.CreateOperator("Conv", ["x", "w", "b"], "y", kernel=3, pad=1)
start = time.perf_counter()
mycaffe.RunOperatorOnce(conv)
seconds = time.perf_counter() - start

y = mycaffe.FetchBlob("y")
clothes.show([picture[0, 0], *np.abs(y[0])], ["the picture", "upright edges", "level edges"])

outputs = (8 * 24 * 24 + 16 * 8 * 8) * 4000 * 6  # two layers, 4,000 pictures and six epochs
print(f"These {y.size:,} outputs took {1000 * seconds:.1f} ms. Training LeNet needs {outputs:,}.")
print(f"That would take {seconds / y.size * outputs / 60:.1f} minutes, and more for the gradients.")
