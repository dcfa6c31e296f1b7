// map(n, y, f, a, b) is the loop `y[i] = f(a[i], b[i])`, for any number of inputs.
//
// Such a loop does so little arithmetic that it spends its time waiting for memory. A thread that
// asks for 16 bytes at once keeps four times as much on the way as one that asks for a float.
#pragma once
#include "common.cuh"

constexpr int PACK = 16 / sizeof(Dtype);

struct alignas(16) Pack {
  Dtype values[PACK];
};

template <class F, class... Packs> __device__ __forceinline__ Pack map_pack(F f, Packs... packs) {
  Pack result;
  for (int k = 0; k < PACK; k++) result.values[k] = f(packs.values[k]...);
  return result;
}

template <class F, class... Inputs>
__device__ __forceinline__ void map(int n, Dtype* y, F f, const Inputs*... inputs) {
  // A wide load needs an address that is a multiple of 16, which a slice may not have.
  bool aligned = ((size_t)y | ... | (size_t)inputs) % sizeof(Pack) == 0;
  int packs = aligned ? n / PACK : 0;
  GRID_STRIDE_LOOP(i, packs) ((Pack*)y)[i] = map_pack(f, ((const Pack*)inputs)[i]...);

  int done = packs * PACK;
  GRID_STRIDE_LOOP(i, n - done) y[done + i] = f(inputs[done + i]...);
}
