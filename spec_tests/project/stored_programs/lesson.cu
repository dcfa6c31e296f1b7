// y = alpha·x + y, with a thread for each element.
extern "C" __global__ void axpy(int n, float alpha, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = alpha * x[i] + y[i];
}

// The same, without the test.
extern "C" __global__ void overrun(int n, float alpha, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = alpha * x[i] + y[i];
}

// Every thread adds its element to y[0].
extern "C" __global__ void race(int n, float alpha, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[0] += alpha * x[i];
}

// Each element records the block and the thread that a grid-stride loop gives it to.
extern "C" __global__ void owners(int n, int* block, int* thread) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) {
    block[i] = blockIdx.x;
    thread[i] = threadIdx.x;
  }
}
