"""A gradient and an update, in calls that write only where they are told to."""

import numpy as np

from minicaffe.math_functions import caffe_axpy, caffe_cpu_axpby, caffe_cpu_dot, caffe_sub

y, target = np.array([1.0, 2.0, 4.0]), np.array([1.0, 0.0, 3.0])
difference, gradient = np.empty(3), np.full(3, np.nan)  # whatever was left in memory

caffe_sub(3, y, target, difference)
print("loss:", caffe_cpu_dot(3, difference, difference) / 2)
caffe_cpu_axpby(3, 1.0, difference, 0.0, gradient)
print("gradient:", gradient)
caffe_axpy(3, -0.5, gradient, y)
print("y, half way to the target:", y)
