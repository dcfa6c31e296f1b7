"""A classifier from two matrix products: which class's average picture is the nearest?"""

import numpy as np

from minicaffe.data import CLASSES, fashion_mnist
from minicaffe.math_functions import caffe_add_bias, caffe_cpu_gemm, caffe_sum_channels

(images, labels), (tests, answers) = fashion_mnist("train"), fashion_mnist("test")

# Column c of `shares` is 1/count for the images of class c, so sharesᵀ·images averages each class.
shares = np.eye(10, dtype=np.float32)[labels]
shares /= shares.sum(axis=0)
averages = np.empty((10, 28, 28), np.float32)
caffe_cpu_gemm(True, False, 10, 784, len(images), 1, shares, images, 0, averages)

shown = (1, 3, 8)
print("".join(f"{'The average ' + CLASSES[c].lower():<30}" for c in shown))
for row in range(0, 28, 2):
    strips = (averages[c, row] for c in shown)
    print("  ".join("".join(" .:-=+*#%@"[int(v * 9.99)] for v in strip) for strip in strips))

# The squared distance from an image x to an average a is |x|² - 2·x·a + |a|². The first term is the
# same for every a, so the nearest average is the one with the largest x·a - |a|²/2.
bias, scores = np.empty(10, np.float32), np.empty((len(tests), 10), np.float32)
caffe_sum_channels(1, 10, 784, -averages * averages / 2, bias)
caffe_cpu_gemm(False, True, len(tests), 10, 784, 1, tests, averages, 0, scores)
caffe_add_bias(len(tests), 10, 1, bias, scores)
print(f"\nIt gets {np.mean(scores.argmax(axis=1) == answers):.0%} of 1,000 new pictures right.")
print("Guessing would get 10%. A gemm followed by a bias is a fully connected layer.")
