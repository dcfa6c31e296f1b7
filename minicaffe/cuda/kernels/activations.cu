// Activations, their gradients, and dropout. An output may be one of the inputs.
#include "common.cuh"

extern "C" __global__ void relu(int n, const Dtype* x, Dtype* y) {
  GRID_STRIDE_LOOP(i, n) y[i] = x[i] < 0 ? 0 : x[i];  // written so that a NaN passes through
}

extern "C" __global__ void relu_gradient(int n, const Dtype* y, const Dtype* dy, Dtype* dx) {
  GRID_STRIDE_LOOP(i, n) dx[i] = y[i] > 0 ? dy[i] : 0;
}

extern "C" __global__ void sigmoid(int n, const Dtype* x, Dtype* y) {
  GRID_STRIDE_LOOP(i, n) y[i] = 1 / (1 + exp(-x[i]));
}

extern "C" __global__ void sigmoid_gradient(int n, const Dtype* y, const Dtype* dy, Dtype* dx) {
  GRID_STRIDE_LOOP(i, n) dx[i] = dy[i] * y[i] * (1 - y[i]);
}

extern "C" __global__ void hyperbolic_tangent(int n, const Dtype* x, Dtype* y) {
  GRID_STRIDE_LOOP(i, n) y[i] = tanh(x[i]);
}

extern "C" __global__ void hyperbolic_tangent_gradient(int n, const Dtype* y, const Dtype* dy,
                                                       Dtype* dx) {
  GRID_STRIDE_LOOP(i, n) dx[i] = dy[i] * (1 - y[i] * y[i]);
}

// Dropout in both directions. `kept` is the share of the mask that is expected to be true.
extern "C" __global__ void apply_mask(int n, Dtype kept, const Dtype* x, const bool* mask,
                                      Dtype* y) {
  GRID_STRIDE_LOOP(i, n) y[i] = x[i] * mask[i] / kept;
}
