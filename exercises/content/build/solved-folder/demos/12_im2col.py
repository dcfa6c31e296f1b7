"""Time your Conv against a loop over the outputs, on LeNet's second convolution."""

import time

import mycaffe
import numpy as np

random = np.random.default_rng(12)
x = random.normal(size=(32, 8, 12, 12)).astype(np.float32)
w = random.normal(size=(16, 8, 5, 5)).astype(np.float32)

start = time.perf_counter()
y = np.zeros((32, 16, 8, 8), np.float32)
for n, m, i, j in np.ndindex(y.shape):
    y[n, m, i, j] = np.sum(x[n, :, i : i + 5, j : j + 5] * w[m])
by_loop = time.perf_counter() - start

mycaffe.FeedBlob("x", x)
mycaffe.FeedBlob("w", w)
mycaffe.FeedBlob("b", np.zeros(16, np.float32))
conv = mycaffe.CreateOperator("Conv", ["x", "w", "b"], "y", kernel=5)
start = time.perf_counter()
for _ in range(10):
    mycaffe.RunOperatorOnce(conv)
yours = (time.perf_counter() - start) / 10

print(f"One batch takes {y.size * w[0].size:,} multiplications.\n")
for name, seconds in [("a loop", by_loop), ("your Conv", yours)]:
    bar = "#" * max(1, round(50 * seconds / max(by_loop, yours)))
    print(f"{name:10}{1000 * seconds:8.1f} ms  {bar}")
print(f"\nYours is {by_loop / yours:.0f} times as fast.")
print(f"The largest difference between the two is {np.abs(mycaffe.FetchBlob('y') - y).max():.0e}.")
