// Add up across threads
//
// This is a function that kernels call, for dot products, softmax and the bias gradient. Every thread
// of a block calls it with a value of its own, of type T, and every thread must get back the sum of
// them all. A block has THREADS threads, which is 256.
//
// Use a shared array of THREADS values, and add it up as a tree. In the first round 128 threads each
// add one value from the upper half to their own; then 64 do; and so on. That is 8 rounds, not 255.
//
// A kernel may call this twice in a row, with the same shared array. So a fast thread must not begin
// the second call while a slow one has yet to read the first result.
//
// Check:  python -m exercises check cuda-block-sum
// Stuck:  python -m exercises hint cuda-block-sum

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
