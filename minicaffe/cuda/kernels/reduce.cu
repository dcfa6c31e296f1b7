// Sums. Each thread adds up its share, and then the block adds up its threads' sums.
//
// None of these uses atomicAdd: the order of its additions would change from run to run, and so
// would the last bits of the result.
#include "common.cuh"

// Each block leaves its sum in sums[blockIdx.x].
extern "C" __global__ void dot(int n, const Dtype* x, const Dtype* y, Dtype* sums) {
  Dtype sum = 0;
  GRID_STRIDE_LOOP(i, n) sum += x[i] * y[i];
  sum = block_sum(sum);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

extern "C" __global__ void asum(int n, const Dtype* x, Dtype* sums) {
  Dtype sum = 0;
  GRID_STRIDE_LOOP(i, n) sum += fabs(x[i]);
  sum = block_sum(sum);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

// x is (outer, channels, inner). One block a channel.
extern "C" __global__ void sum_channels(int channels, int outer, int inner, const Dtype* x,
                                        Dtype* y) {
  int c = blockIdx.x;
  Dtype sum = 0;
  BLOCK_STRIDE_LOOP(i, outer * inner) sum += x[in_channel(c, i, channels, inner)];
  sum = block_sum(sum);
  if (threadIdx.x == 0) y[c] = sum;
}

// The same with one thread a channel, for channels too short to keep a block busy.
extern "C" __global__ void sum_short_channels(int channels, int outer, int inner, const Dtype* x,
                                              Dtype* y) {
  GRID_STRIDE_LOOP(c, channels) {
    Dtype sum = 0;
    for (int i = 0; i < outer * inner; i++) sum += x[in_channel(c, i, channels, inner)];
    y[c] = sum;
  }
}
