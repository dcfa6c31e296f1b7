// The element-wise math functions. Each is `y[i] = f(inputs[i]...)` for i below n, and y may be
// one of the inputs. Without map.cuh's wide loads, the body of axpy would be
//
//   GRID_STRIDE_LOOP(i, n) y[i] = alpha * x[i] + y[i];
#include "map.cuh"

extern "C" __global__ void axpy(int n, Dtype alpha, const Dtype* x, Dtype* y) {
  map(n, y, [=](Dtype x, Dtype y) { return alpha * x + y; }, x, y);
}

__device__ __forceinline__ void blend(int n, Dtype alpha, const Dtype* x, Dtype beta, Dtype* y) {
  if (beta == 0)  // y is not read: 0 times a stale NaN would be NaN
    map(n, y, [=](Dtype x) { return alpha * x; }, x);
  else
    map(n, y, [=](Dtype x, Dtype y) { return alpha * x + beta * y; }, x, y);
}

extern "C" __global__ void axpby(int n, Dtype alpha, const Dtype* x, Dtype beta, Dtype* y) {
  blend(n, alpha, x, beta, y);
}

// For an alpha that is on the GPU already, such as a learning rate.
extern "C" __global__ void axpby_indirect(int n, const Other* alpha, const Dtype* x, Dtype beta,
                                          Dtype* y) {
  blend(n, *alpha, x, beta, y);
}

extern "C" __global__ void add_scalar(int n, Dtype alpha, Dtype* y) {
  map(n, y, [=](Dtype y) { return y + alpha; }, y);
}

extern "C" __global__ void add(int n, const Dtype* a, const Dtype* b, Dtype* y) {
  map(n, y, [](Dtype a, Dtype b) { return a + b; }, a, b);
}

extern "C" __global__ void subtract(int n, const Dtype* a, const Dtype* b, Dtype* y) {
  map(n, y, [](Dtype a, Dtype b) { return a - b; }, a, b);
}

extern "C" __global__ void multiply(int n, const Dtype* a, const Dtype* b, Dtype* y) {
  map(n, y, [](Dtype a, Dtype b) { return a * b; }, a, b);
}

extern "C" __global__ void divide(int n, const Dtype* a, const Dtype* b, Dtype* y) {
  map(n, y, [](Dtype a, Dtype b) { return a / b; }, a, b);
}

// Unlike fmax, this passes a NaN on, as numpy does.
extern "C" __global__ void maximum(int n, const Dtype* a, const Dtype* b, Dtype* y) {
  map(n, y, [](Dtype a, Dtype b) { return a > b || isnan(a) ? a : b; }, a, b);
}

extern "C" __global__ void exponential(int n, const Dtype* a, Dtype* y) {
  map(n, y, [](Dtype a) { return exp(a); }, a);
}

extern "C" __global__ void logarithm(int n, const Dtype* a, Dtype* y) {
  map(n, y, [](Dtype a) { return log(a); }, a);
}

extern "C" __global__ void absolute(int n, const Dtype* a, Dtype* y) {
  map(n, y, [](Dtype a) { return fabs(a); }, a);
}

extern "C" __global__ void square(int n, const Dtype* a, Dtype* y) {
  map(n, y, [](Dtype a) { return a * a; }, a);
}

extern "C" __global__ void square_root(int n, const Dtype* a, Dtype* y) {
  map(n, y, [](Dtype a) { return sqrt(a); }, a);
}

extern "C" __global__ void sign(int n, const Dtype* a, Dtype* y) {
  map(n, y, [](Dtype a) { return a > 0 ? 1 : a < 0 ? -1 : a; }, a);
}

extern "C" __global__ void power(int n, const Dtype* a, Dtype b, Dtype* y) {
  map(n, y, [=](Dtype a) { return pow(a, b); }, a);
}

// y has n elements, in the shape (outer, channels, inner).
extern "C" __global__ void add_bias(int n, int channels, int inner, const Dtype* bias, Dtype* y) {
  GRID_STRIDE_LOOP(i, n) y[i] += bias[i / inner % channels];
}
