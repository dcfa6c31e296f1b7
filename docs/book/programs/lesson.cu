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

// y gets every stride-th element of x.
extern "C" __global__ void strided(int stride, const float* x, float* y) {
  y[threadIdx.x] = x[threadIdx.x * stride];
}

// C = A·B for n x n matrices, with no tiles: each thread reads a row of A and a column of B.
extern "C" __global__ void naive_gemm(int n, const float* A, const float* B, float* C) {
  int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += A[row * n + k] * B[k * n + column];
  C[row * n + column] = sum;
}
