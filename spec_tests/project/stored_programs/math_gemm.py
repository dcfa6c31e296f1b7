"""The same six numbers, read as a 2×3 matrix and as its transpose."""

import numpy as np

from minicaffe.math_functions import CblasNoTrans, CblasTrans, caffe_cpu_gemm

a = np.array([1.0, 2, 3, 4, 5, 6])
c = np.zeros(9)

caffe_cpu_gemm(CblasNoTrans, CblasTrans, 2, 2, 3, 1.0, a, a, 0.0, c)
print("A·Aᵀ, in the first four places:", c)
caffe_cpu_gemm(CblasTrans, CblasNoTrans, 3, 3, 2, 1.0, a, a, 0.0, c)
print("Aᵀ·A, in all nine:             ", c)
