// Kernels that only move values, so Dtype may be any type of number.
#include "map.cuh"

extern "C" __global__ void set(int n, Dtype value, Dtype* y) {
  map(n, y, [=]() { return value; });
}

// If there is an alarm, a value that the cast changes sets it off.
extern "C" __global__ void cast(int n, const Other* x, Dtype* y, int* alarm) {
  GRID_STRIDE_LOOP(i, n) {
    y[i] = Dtype(x[i]);
    if (alarm && Other(y[i]) != x[i]) atomicAdd(alarm, 1);
  }
}

// Copy n values, in rows of `width`. Each row of x starts `x_pitch` after the one before it.
extern "C" __global__ void copy_rows(int n, int width, const Dtype* x, int x_pitch, Dtype* y,
                                     int y_pitch) {
  GRID_STRIDE_LOOP(i, n) {
    int row = i / width, column = i % width;
    y[row * y_pitch + column] = x[row * x_pitch + column];
  }
}
