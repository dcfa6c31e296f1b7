// Kernels that read or find places along the middle axis of an array of (outer, length, inner).
//
// Indices are of type `Other`. One below `lowest` or past the end is never used: it sets off
// `alarm`, which the host raises as an error the next time that it waits for the GPU.
#include "common.cuh"

struct Lookup {
  int length, inner;
  int count, lowest;  // how many indices there are, and the lowest that is allowed
};

// Return the place that an index stands for, or -1 if there is none.
__device__ __forceinline__ int place(const Lookup& s, Other index, int* alarm) {
  if (index >= s.lowest && index < s.length) return index < 0 ? index + s.length : index;
  atomicAdd(alarm, 1);
  return -1;
}

// y is (outer, count, inner).
extern "C" __global__ void take(int n, Lookup s, const Other* indices, const Dtype* x, Dtype* y,
                                int* alarm) {
  GRID_STRIDE_LOOP(i, n) {
    int at = place(s, indices[i / s.inner % s.count], alarm), outer = i / s.inner / s.count;
    y[i] = at < 0 ? 0 : x[(outer * s.length + at) * s.inner + i % s.inner];
  }
}

// dx comes in holding zeros. An index may repeat, so one thread does all the adding for a column.
extern "C" __global__ void add_at(int columns, Lookup s, const Other* indices, const Dtype* dy,
                                  Dtype* dx, int* alarm) {
  GRID_STRIDE_LOOP(column, columns) {
    int outer = column / s.inner, j = column % s.inner;
    for (int k = 0; k < s.count; k++) {
      int at = place(s, indices[k], alarm), from = (outer * s.count + k) * s.inner + j;
      if (at >= 0) dx[(outer * s.length + at) * s.inner + j] += dy[from];
    }
  }
}

// The first of the largest values wins, and the first NaN beats them all, as in numpy.
extern "C" __global__ void arg_max(int n, int length, int inner, const Dtype* X, long long* y) {
  GRID_STRIDE_LOOP(i, n) {
    const Dtype* x = X + i / inner * length * inner + i % inner;
    int best = 0;
    for (int k = 1; k < length && x[best * inner] == x[best * inner]; k++)
      if (!(x[k * inner] <= x[best * inner])) best = k;
    y[i] = best;
  }
}
