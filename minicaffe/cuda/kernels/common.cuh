// What all the kernels share.
//
// A kernel is written once for every element type. `Dtype` stands for the type of the arrays that
// it is launched on, and `Other` for a second type, such as the labels'. kernel.py defines both.
#pragma once

// Threads in a block. kernel.py has the same number.
constexpr int THREADS = 256;

// Share the indices 0 .. n-1 among all the threads of the grid, however many those are.
// Neighbouring threads get neighbouring indices, so that their loads merge into a few wide ones.
#define GRID_STRIDE_LOOP(i, n) \
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += blockDim.x * gridDim.x)

// Share the indices 0 .. n-1 among the threads of one block.
#define BLOCK_STRIDE_LOOP(i, n) for (int i = threadIdx.x; i < (n); i += blockDim.x)

// Where a sliding window goes on an image.
struct Window {
  int height, width;  // of the image
  int kernel_h, kernel_w;
  int stride_h, stride_w;
  int dilation_h, dilation_w;
  int pad_top, pad_left, pad_bottom, pad_right;
};

// Add up one value from each thread of a block, and give the sum to them all. Each round halves
// the number of partial sums, so 256 values take 8 rounds, and always add up in the same order.
template <class T> __device__ __forceinline__ T block_sum(T value) {
  __shared__ T partial[THREADS];
  partial[threadIdx.x] = value;
  __syncthreads();
  for (int half = THREADS / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    __syncthreads();
  }
  T sum = partial[0];
  __syncthreads();  // a second call must not overwrite the sum before everyone has read it
  return sum;
}

// Where the i-th value of channel c is, in an array of shape (outer, channels, inner).
__device__ __forceinline__ int in_channel(int c, int i, int channels, int inner) {
  return (i / inner * channels + c) * inner + i % inner;
}
