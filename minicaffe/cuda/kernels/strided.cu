// Kernels that read an array through strides, as numpy does to transpose or broadcast it.
#include "common.cuh"

constexpr int MAX_AXES = 8;  // operators/arithmetic.py has the same number

// A view of an array, from its last axis to its first. A stride of 0 repeats an element.
struct View {
  int axes;
  int size[MAX_AXES], stride[MAX_AXES];
};

// Where the i-th element of a view, in row-major order, is in the array.
__device__ __forceinline__ int offset(const View& view, int i) {
  int at = 0;
  for (int axis = 0; axis < MAX_AXES && axis < view.axes; axis++) {
    at += i % view.size[axis] * view.stride[axis];
    i /= view.size[axis];
  }
  return at;
}

extern "C" __global__ void gather(int n, View view, const Dtype* x, Dtype* y) {
  GRID_STRIDE_LOOP(i, n) y[i] = x[offset(view, i)];
}

// `sign` is the character +, -, * or /. All threads take the same branch, so it costs little.
extern "C" __global__ void broadcast(int n, int sign, View view_a, const Dtype* A, View view_b,
                                     const Dtype* B, Dtype* y) {
  GRID_STRIDE_LOOP(i, n) {
    Dtype a = A[offset(view_a, i)], b = B[offset(view_b, i)];
    y[i] = sign == '+' ? a + b : sign == '-' ? a - b : sign == '*' ? a * b : a / b;
  }
}
